import type { Database } from '../postgres/database.js';
import { instantText } from '../postgres/runs.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type TableEntry, lockEntry } from '../tables/registry.js';
import { type ErasureCounts, type ErasureRequest, TableErasure } from './erase-table.js';
import { vacuumAway } from './vacuum.js';

export interface Receipt {
  id: number;
  erased_at: string;
  action: 'erase' | 'redact' | 'lift';
  reason: string | null;
  tables: ErasureCounts[];
}

/** Shorter ones are too likely to be in a reason by chance, as 17 is in "Article 17". */
const MIN_MASKED_LENGTH = 4;

/** A number is masked only where it is not a part of a longer one. */
function withoutValues(reason: string, { conditions }: ErasureRequest): string {
  const patterns = conditions
    .filter(({ operator, value }) => operator === '=' && value.length >= MIN_MASKED_LENGTH)
    .map(({ value }) => value)
    .filter((value) => reason.toLowerCase().includes(value.toLowerCase()))
    .sort((a, b) => b.length - a.length)
    .map((value) => (/\D/.test(value) ? value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') : `(?<!\\d)${value}(?!\\d)`));
  return patterns.length > 0 ? reason.replace(new RegExp(patterns.join('|'), 'giu'), '[erased]') : reason;
}

/** An erasure from one or more tables, whose writer locks it holds until the connection ends. */
export class Erasure {
  /** The transaction that did it. */
  #transaction: string | undefined;

  private constructor(
    readonly db: Database,
    readonly request: ErasureRequest,
    readonly tables: TableErasure[],
  ) {}

  static async prepare(db: Database, entries: TableEntry[], request: ErasureRequest): Promise<Erasure> {
    const tables = [];
    // In one order, so that two erasures cannot wait for each other.
    for (const entry of [...new Map(entries.map((entry) => [entry.id, entry])).values()].sort((a, b) => a.id - b.id)) {
      tables.push(await TableErasure.prepare(db, await lockEntry(db, entry), request));
    }
    return new Erasure(db, request, tables);
  }

  get action(): Receipt['action'] {
    return this.request.lift ? 'lift' : this.request.set.length > 0 ? 'redact' : 'erase';
  }

  count(): Promise<ErasureCounts[]> {
    const { session } = this.db;
    return session.transaction(async () => {
      session.defer(sql`SAVEPOINT unchanged`);
      const counts = await this.#run(true);
      session.defer(sql`ROLLBACK TO unchanged`);
      return counts;
    });
  }

  /** Gives the number of its receipt. */
  apply(reason: string | undefined): Promise<number> {
    const { session, meta } = this.db;
    return session.transaction(async () => {
      const counts = await this.#run(false);
      const { rows } = await session.query<{ id: number; transaction: string }>(sql`
        INSERT INTO ${meta('erasures')} (action, reason, tables)
        VALUES (${this.action}, ${reason === undefined ? null : withoutValues(reason, this.request)}, ${JSON.stringify(counts)})
        RETURNING id, xmin::text AS transaction`);
      this.#transaction = rows[0]!.transaction;
      return rows[0]!.id;
    });
  }

  /** After `apply`. Says what it could not remove. */
  async vacuum(): Promise<string[]> {
    const relations: Sql[] = [];
    for (const table of this.tables) relations.push(...(await table.relations()));
    return vacuumAway(this.db, [...relations, this.db.meta('rejects'), this.db.meta('tables')], this.#transaction!);
  }

  async #run(onlyCount: boolean): Promise<ErasureCounts[]> {
    const counts = [];
    for (const table of this.tables) counts.push(await table.run(onlyCount));
    return counts;
  }
}

export async function readReceipts({ session, meta, hasBookkeeping }: Database): Promise<Receipt[]> {
  if (!hasBookkeeping) return [];
  const time = instantText(sql`erased_at`);
  return (
    await session.query<Receipt>(
      sql`SELECT id, ${time} AS erased_at, action, reason, tables FROM ${meta('erasures')} ORDER BY id`,
    )
  ).rows;
}
