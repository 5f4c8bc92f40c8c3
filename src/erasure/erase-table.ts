// One table's part in an erasure, once the search has found what is the person's.
import { insertInheritedBlocks, insertOwnBlocks } from '../bookkeeping/blocks.js';
import type { ErasureCounts } from '../bookkeeping/receipt.js';
import { takeMark } from '../bookkeeping/registry.js';
import type { Run } from '../bookkeeping/runs.js';
import type { Settings } from '../config/types.js';
import type { ErasedKeys } from '../merge/side-table.js';
import { findColumn } from '../postgres/catalog.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { countOf } from '../postgres/count.js';
import type { Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { KeyEncoder } from '../rows/key-encoder.js';
import { label } from '../tables/names.js';
import { type ColumnRef, named, sameKey, valueList } from '../tables/table.js';
import { type KeyHasher, currentHasher, hashesOver, readHashers } from './blocks/key-hasher.js';
import { asRecords, collect } from './blocks/stored-values.js';
import { changeRows, dropLeftovers } from './change-rows.js';
import type { Member } from './family.js';
import { type Reason, isText } from './reason.js';
import { type Assignment, Replacements, assignmentsOnErase } from './replacements.js';
import type { Link } from './rules.js';
import { OWNED, SHARED, type Selection } from './search/selection.js';
import type { Store } from './stores.js';

export type ErasureSettings = Pick<Settings, 'erasureSecret' | 'forStream'>;

/** What overwrites the person's rows in a table: `set`, or else its `on_erase`. Undefined if they are removed. */
export function replacementsFor(
  member: Member,
  set: Assignment[],
  settings: ErasureSettings,
): Replacements | undefined {
  const assignments = set.length > 0 ? set : assignmentsOnErase(member.rules);
  return assignments.length > 0
    ? new Replacements(member, assignments, settings.forStream(member.entry.stream))
    : undefined;
}

export class TableErasure {
  readonly #tx: Transaction;
  readonly member: Member;
  readonly counts: ErasureCounts;
  /** The person's rows, as conditions on `stored`. */
  private readonly parts: { store: Store; where: Sql }[];

  private constructor(
    readonly selection: Selection,
    readonly replacements: Replacements | undefined,
    private readonly rejectIds: number[],
  ) {
    const { tx, member, keyCount } = selection;
    [this.#tx, this.member] = [tx, member];
    this.counts = {
      table: label(member.entry),
      keys: keyCount,
      rows: 0,
      versions: 0,
      rejects: rejectIds.length,
      action: replacements ? 'redact' : 'erase',
      parent: member.reachedFrom ? label(member.reachedFrom) : null,
    };
    this.parts = member.stores
      .filter((store) => this.#lostColumns(store).length > 0)
      .flatMap((store) =>
        selection.conditionsFor(store, replacements !== undefined).map((where) => ({ store, where })),
      );
  }

  static async plan(selection: Selection, replacements: Replacements | undefined): Promise<TableErasure> {
    const erasure = new TableErasure(selection, replacements, await selection.rejectIds());
    for (const { store, where } of erasure.parts) {
      erasure.counts[store.counts] += await countOf(selection.tx, sql`${store.ref} AS stored WHERE ${where}`);
    }
    return erasure;
  }

  /** How many of the rows and versions are still to be removed, or still have a value to be replaced. */
  async countUnchanged(): Promise<{ rows: number; versions: number }> {
    const { replacements, counts } = this;
    if (!replacements) return { rows: counts.rows, versions: counts.versions };
    const left = { rows: 0, versions: 0 };
    for (const { store, where } of this.parts) {
      const remains = replacements.remainIn(store.relation);
      left[store.counts] += await countOf(this.#tx, sql`${store.ref} AS stored WHERE ${where} AND ${remains}`);
    }
    return left;
  }

  /** Has `reason` mask whatever it quotes of the values that are about to go. */
  async mask(reason: Reason): Promise<void> {
    for (const { store, where } of this.parts) {
      const telling = this.#lostColumns(store).filter(
        (column) => isText(column) || this.member.entry.key.includes(column.name),
      );
      await reason.lookForStored(this.#tx, telling, sql`${store.ref} AS stored WHERE ${where}`);
    }
  }

  /** Blocks the keys that the filter found. `reachesChildren` is false if only some columns are redacted. */
  async blockFoundKeys(hasher: KeyHasher, receipt: number, reachesChildren: boolean): Promise<void> {
    const { key } = this.member.table;
    const found = this.selection.keys({ ...OWNED, through: 'filter' });
    const block = { redaction: this.replacements?.values, reachesChildren, receipt };
    for await (const keys of asRecords(this.#tx, key, found, hashesOver([hasher], key))) {
      await this.#tx.query(insertOwnBlocks(this.#tx, keys, block));
    }
  }

  /** Blocks the keys that were found through `link`. Each block remembers its parent's, and is lifted with it. */
  async blockChildKeys(hasher: KeyHasher, link: Link, secret: string | undefined): Promise<void> {
    const { selection } = this;
    const columns = [...new Set([...this.member.table.key, ...link.columns])];
    const ownHashes = hashesOver([hasher], columns);
    const parentHashes = hashesOver(await readHashers(this.#tx, link.parent, secret), columns, link.placeOf);
    for (const { ref, value } of selection.sources) {
      const pairs = sql`
        SELECT DISTINCT ${valueList(columns, value)} FROM ${ref} AS stored
        WHERE ${selection.isAmong({ ...OWNED, through: link }, value)} AND ${selection.parentKeys.areNamedBy(link, value)}`;
      const pages = asRecords(this.#tx, columns, pairs, (values) =>
        ownHashes(values).flatMap((key) => parentHashes(values).map((parent) => ({ ...key, parent, link: link.id }))),
      );
      for await (const blocks of pages) await this.#tx.query(insertInheritedBlocks(this.#tx, blocks));
    }
  }

  /** Removes or overwrites the rows, in the table, its history and its side tables. */
  async change(run: Run | undefined): Promise<void> {
    const { selection, member, replacements } = this;
    const tx = this.#tx;
    const history = member.stores.find(({ versions }) => versions);
    if (history && selection.sharesKeys && !member.isGone) await tx.together(this.#updateStaleVersions(history));
    for (const { store, where } of this.parts) await changeRows(tx, store, where, replacements);

    const isOwned = (row: ColumnRef) => selection.isAmong(OWNED, row);
    const isShared = (row: ColumnRef) => selection.isAmong(SHARED, row);
    const erased: ErasedKeys[] = [
      {
        includes: selection.keyCount ? isOwned : undefined,
        keys: selection.keyCount ? sql`(${selection.keys(OWNED)})` : undefined,
        includesHash: await this.#erasedHashes(),
        redacted: replacements !== undefined,
        tableIsGone: member.isGone,
        rejectIds: this.rejectIds,
      },
    ];
    if (selection.sharesKeys) {
      if (history && !replacements) {
        const mark = await takeMark(tx, member.entry.id, run);
        await tx.together(history.versions!.closeGaps({ includes: isShared, lostRow: isOwned, mark }));
      }
      erased.unshift({
        includes: isShared,
        keys: undefined,
        includesHash: () => false,
        redacted: true,
        tableIsGone: false,
        rejectIds: [],
      });
    }
    const statements = erased.flatMap((keys) => member.sideTables.flatMap((side) => side.afterErase?.(keys) ?? []));
    await tx.together([...statements, ...(await dropLeftovers(tx, member))]);
  }

  #lostColumns({ relation }: Store) {
    return relation.columns.filter(({ name }) => this.replacements?.changes(name) ?? true);
  }

  /** If history does not track the link, the live version of someone else's row can still name the person. */
  #updateStaleVersions(history: Store): Sql[] {
    const { selection } = this;
    const { table, links } = this.member;
    const columns = table.data.filter(
      (column) => !table.key.includes(column) && findColumn(history.relation, column.name),
    );
    if (columns.length === 0) return [];
    const update = sql`
      UPDATE ${history.ref} AS stored SET ${sql.join(columns.map(({ id }) => sql`${id} = kept.${id}`))}
      FROM ${table.ref} AS kept
      WHERE ${sameKey(table, history.value, named('kept'))} AND ${history.versions!.isLive('stored')}
        AND ${selection.isAmong(SHARED, history.value)} AND NOT ${selection.isAmong(OWNED, history.value)}
        AND ${sql.or(links.map((link) => selection.parentKeys.areNamedBy(link, history.value)))}`;
    return [update];
  }

  async #erasedHashes(): Promise<ErasedKeys['includesHash']> {
    const { keys, rows } = this.counts;
    // What is remembered of a table with no key is a hash of some whole row.
    if (keys === null) return () => rows > 0;
    if (keys === 0 || this.replacements) return () => false;
    return (await this.ownedHashes()) ?? (() => true);
  }

  /** A key's hash depends on the tap's spelling and the column's type. Undefined where those are not known. */
  async ownedHashes(): Promise<ErasedKeys['includesHash'] | undefined> {
    const { table, isGone } = this.member;
    if (isGone || !table.canonicalKey) return undefined;
    const [encoder, out] = [new KeyEncoder(table.key), new CopyBuffer()];
    const pages = asRecords(this.#tx, table.key, this.selection.keys(OWNED), (values) => {
      out.length = 0;
      return [encoder.tryWriteRow(values, out)];
    });
    const hashes = new Set(await collect(pages));
    return (hash) => hashes.has(hash);
  }
}

interface Terms {
  secret: string | undefined;
  /** False if only some columns are redacted. */
  reachesChildren: boolean;
  /** A sweep has neither. */
  receipt?: number;
  run?: Run;
}

/** Blocks every key that was found, and then changes those tables whose IDs are in `order`. */
export async function carryOut(
  tables: TableErasure[],
  order: number[],
  { secret, receipt, run, reachesChildren }: Terms,
): Promise<void> {
  const hashers = new Map<TableErasure, KeyHasher>();
  for (const table of tables) {
    const { tx, keyCount } = table.selection;
    // A child gets a hasher even with no key found, which tells its own children that blocks may come.
    if (keyCount === null || (keyCount === 0 && table.member.links.length === 0)) continue;
    hashers.set(table, await currentHasher(tx, table.member.table, secret));
  }
  for (const [table, hasher] of hashers) {
    if (receipt !== undefined) await table.blockFoundKeys(hasher, receipt, reachesChildren);
    for (const link of table.member.links) await table.blockChildKeys(hasher, link, secret);
  }
  for (const id of order) await tables.find(({ member }) => member.entry.id === id)!.change(run);
}
