// What a load learns about a table's keys: which now belong to an erased person, and which no longer do.
import {
  type HashedKey,
  type InheritedBlock,
  deleteInheritedBlocks,
  deleteOrphanedBlocks,
  insertInheritedBlocks,
  whichStillStand,
} from '../../bookkeeping/blocks.js';
import { requestSweep } from '../../bookkeeping/erasure-rules.js';
import type { NewerRows } from '../../merge/overlap.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type Column, type ColumnRef, type Table, named, sameKey, valueList } from '../../tables/table.js';
import type { Link } from '../rules.js';
import type { Blocklist } from './blocklist.js';
import { type TypedValues, stageTexts, textsOf } from './typed-keys.js';

/** Beyond this many, the keys are let go, and the sweep finds them by their hashes. */
const MAX_KEYS_KEPT = 100_000;

/** A table as it is open now. */
interface LinkedTable {
  table: Table;
  links: Link[];
  /** The column of `history.updated_at`. */
  orderedBy: Column | undefined;
}

/** A record that named an erased parent. */
interface Arrival {
  block: InheritedBlock;
  list: Blocklist;
  /** Its key and its `orderedBy`. They are only ever in memory. */
  values: TypedValues;
}

/** What the records of one batch changed about the table's blocks. Both are committed before the next STATE goes out. */
export interface BlockChanges {
  /** Call it before the rows are written. A row's fingerprint would keep its record from ever lifting the block. */
  saveReleased(): Promise<void>;
  /** Call it after the rows are written. `newer` are the rows that other runs wrote after this extract began. */
  saveInherited(newer: NewerRows | undefined): Promise<void>;
}

const stored = named('stored');

/** When a stored row counts as later than an arrival, of which it needs these `columns`. */
interface Lateness {
  columns: Column[];
  among?: Sql;
  isLater?: (arrival: ColumnRef) => Sql;
}

/** The arrivals whose stored row is later, and names a parent through `link`. */
async function findOvertaken(tx: Transaction, table: Table, link: Link, arrivals: Arrival[], lateness: Lateness) {
  const { columns, among = sql`true`, isLater } = lateness;
  const known = arrivals.flatMap((arrival) => {
    const texts = arrival.block.link === link.id && textsOf(arrival.values, columns);
    return texts ? { arrival, texts } : [];
  });
  if (known.length === 0) return [];
  const lists = known.map(({ texts }) => texts);
  const given = stageTexts(tx, table, columns, lists);
  // Citus joins a table on its coordinator only with rows that it has fetched first.
  const overtaken = sql`
    WITH stored AS MATERIALIZED (
      SELECT * FROM ${table.ref} AS stored
      WHERE (${valueList(table.key, stored)}) IN (SELECT ${valueList(table.key, given.value)} FROM ${given.from}) AND ${among})
    SELECT given.position FROM ${given.from} JOIN stored ON ${sameKey(table, stored, given.value)}
    WHERE ${isLater?.(given.value) ?? sql`true`} AND (${valueList(link.columns, stored)}) IS NOT NULL`;
  const results = await tx.together([...given.fill, overtaken, given.drop]);
  return results.at(-2)!.rows.map(({ position }) => known[position as number]!.arrival);
}

/** Those that are older than a stored row which names someone else. That row has moved on, and is not the person's. */
async function findLate(tx: Transaction, linked: LinkedTable, arrivals: Arrival[], newer: NewerRows | undefined) {
  const { table, links, orderedBy } = linked;
  const ways: Lateness[] = newer ? [{ columns: table.key, among: newer.includesRow(table, stored) }] : [];
  if (orderedBy) {
    const isLater = (arrival: ColumnRef) => sql`${stored(orderedBy)} > ${arrival(orderedBy)}`;
    ways.push({ columns: [...new Set([...table.key, orderedBy])], isLater });
  }
  const late: Arrival[][] = [];
  for (const link of links) for (const way of ways) late.push(await findOvertaken(tx, table, link, arrivals, way));
  return new Set(late.flat());
}

export class Arrivals {
  /** By the key's hash. */
  #untaken = new Map<string, Arrival[]>();
  #released: HashedKey[] = [];
  /** For each block that is not yet saved, how many of its arrivals are yet to be judged. It goes if all are late. */
  readonly #inDoubt = new WeakMap<InheritedBlock, number>();
  #saved: Arrival[] | undefined = [];
  /** The sweeps that those have asked for. */
  readonly #sweeps = new Set<number>();

  constructor(public linked: LinkedTable) {}

  isInDoubt(block: InheritedBlock): boolean {
    return this.#inDoubt.has(block);
  }

  noteInherited(arrival: Arrival): void {
    const { block } = arrival;
    if (!this.#untaken.has(block.hash)) this.#untaken.set(block.hash, []);
    this.#untaken.get(block.hash)!.push(arrival);
    this.#inDoubt.set(block, (this.#inDoubt.get(block) ?? 0) + 1);
  }

  noteReleased(key: HashedKey): void {
    this.#untaken.delete(key.hash);
    this.#released.push(key);
  }

  /** Hands over what was noted, as its batch is handed over. The next batch is read while that one is written. */
  take(db: Database): BlockChanges {
    const [arrivals, released] = [[...this.#untaken.values()].flat(), this.#released];
    [this.#untaken, this.#released] = [new Map<string, Arrival[]>(), []];
    return {
      async saveReleased() {
        if (released.length === 0) return;
        await db.transaction((tx) => tx.commitWith([deleteInheritedBlocks(tx, released), deleteOrphanedBlocks(tx)]));
      },
      saveInherited: (newer) => this.#save(db, arrivals, newer),
    };
  }

  /**
   * By link, the keys that `sweeps` are for, each as a JSON list of texts. Undefined unless all of them are known. It
   * leaves out those whose block has gone since, as when a row or its parent has moved on to someone else.
   */
  async keysFor(tx: Transaction, sweeps: number[], table: Table): Promise<Map<string, string[]> | undefined> {
    const saved = this.#saved;
    if (!saved || !sweeps.every((id) => this.#sweeps.has(id))) return undefined;
    const blocks = saved.map(({ block }) => block);
    const standing = await whichStillStand(tx, blocks);
    if (standing.length < saved.length) await tx.query(deleteOrphanedBlocks(tx));
    const byLink = new Map<string, string[]>();
    for (const { block, values } of standing.map((index) => saved[index]!)) {
      const texts = textsOf(values, table.key);
      if (!texts) return undefined;
      if (!byLink.has(block.link)) byLink.set(block.link, []);
      byLink.get(block.link)!.push(texts);
    }
    return byLink;
  }

  async #save(db: Database, arrivals: Arrival[], newer: NewerRows | undefined): Promise<void> {
    if (arrivals.length === 0) return;
    const late = await db.transaction(async (tx) => {
      const late = await findLate(tx, this.linked, arrivals, newer);
      const blocks = arrivals.filter((arrival) => !late.has(arrival)).map(({ block }) => block);
      if (blocks.length === 0) return late;
      const [, sweep] = await tx.commitWith([
        insertInheritedBlocks(tx, blocks),
        requestSweep(tx, this.linked.table.id),
      ]);
      this.#sweeps.add(sweep!.rows[0]!.id as number);
      return late;
    });
    for (const arrival of arrivals) {
      const { block, list } = arrival;
      const unjudged = this.#inDoubt.get(block);
      if (!late.has(arrival)) {
        this.#inDoubt.delete(block);
        this.#saved?.push(arrival);
      } else if (unjudged !== undefined) {
        this.#inDoubt.set(block, unjudged - 1);
        if (unjudged === 1) list.disinherit(block);
      }
    }
    if (this.#saved && this.#saved.length > MAX_KEYS_KEPT) this.#saved = undefined;
  }
}
