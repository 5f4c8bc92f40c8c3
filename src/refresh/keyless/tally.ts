import { HELD_KEYS } from '../../bookkeeping/holds.js';
import type { RefreshMemory } from '../../bookkeeping/refresh-memory.js';
import { type Staged, forTable } from '../../merge/stage.js';
import type { Database } from '../../postgres/database.js';
import { togetherAvoiding } from '../../postgres/planner.js';
import { type Sql, sql } from '../../postgres/sql.js';
import type { Batch } from '../../rows/batch.js';
import { type Column, type ColumnRef, type Table, nameList, named, slotted, valueList } from '../../tables/table.js';
import { WorkTable } from '../../tables/work-tables.js';
import { isLive } from '../delete-rows.js';
import { scopeColumns } from '../scope.js';
import type { MissingRows } from '../strategy.js';
import { digestOf } from './digest.js';
import { deleteSurplus, holdSurplus } from './surplus.js';

const [stored, staged] = [named('stored'), slotted('staged')];

/**
 * Matches the records of a refresh with the rows of a table that has no key. For each set of values it counts the live
 * rows that were `stored` when the refresh began, and the records that it has `carried` since. Those of the rows that are
 * `newer` than the extract are never missing.
 */
export class Tally {
  readonly #work: WorkTable;
  /** The sum of both counts, by which an unlogged table is known to have survived. */
  #total = 0;

  constructor(
    private readonly db: Database,
    private table: Table,
    private readonly scope: string[],
  ) {
    this.#work = new WorkTable(db, table, 'tally');
  }

  /** Counts the rows, as `stored`. The statements `alongside` go in the same round trip. */
  async begin(tx: Database, isNewer: Sql, alongside: Sql[]): Promise<void> {
    const { table } = this;
    const columns = [
      'digest bytea PRIMARY KEY',
      'scope bytea',
      'stored bigint',
      'newer bigint',
      'carried bigint',
      'sample jsonb',
    ];
    const results = await tx.together([
      ...alongside,
      ...this.#work.create(columns.map(sql.raw)),
      sql`
        INSERT INTO ${this.#work.ref} SELECT ${this.#digests(stored)}, count(*), count(*) FILTER (WHERE ${isNewer}), 0
        FROM ${table.ref} AS stored WHERE ${isLive(table)} GROUP BY 1, 2`,
      this.#totalQuery,
    ]);
    this.#total = results.at(-1)!.rows[0]!.total as number;
  }

  /**
   * Inserts the staged records that match no row, and says how many. Those that do are taken out of the table's hold.
   * A delete record is always inserted.
   */
  async append(tx: Database, { stage, columns, fill }: Staged, hasHold: boolean): Promise<number> {
    const { table } = this;
    const { ref } = this.#work;
    const isDelete = sql`${staged(table.deletedAt)} IS NOT NULL`;
    const digest = digestOf(table.loaded, staged);
    const results = await tx.together([
      ...fill,
      sql`
        INSERT INTO ${table.ref} (${nameList(columns)}) OVERRIDING SYSTEM VALUE
        SELECT ${valueList(columns, forTable(table, 'staged'))}
        FROM (
          SELECT *, row_number() OVER (PARTITION BY digest, is_delete ORDER BY ordinal) AS nth
          FROM (SELECT *, ${digest} AS digest, ${isDelete} AS is_delete FROM ${stage.ref} AS staged) AS hashed
        ) AS staged
        LEFT JOIN ${ref} AS tally USING (digest)
        WHERE is_delete OR nth > coalesce(tally.stored - tally.carried, 0)
        ORDER BY ordinal`,
      sql`
        INSERT INTO ${ref} AS tally SELECT ${this.#digests(staged)}, 0, 0, count(*)
        FROM ${stage.ref} AS staged WHERE NOT ${isDelete} GROUP BY 1, 2
        ON CONFLICT (digest) DO UPDATE SET carried = tally.carried + excluded.carried`,
    ]);
    const held = new WorkTable(tx, table, HELD_KEYS);
    const release = sql`DELETE FROM ${held.ref} AS held USING ${stage.ref} AS staged WHERE held.digest = ${digest}`;
    if (hasHold) await togetherAvoiding(tx, ['nestloop'], [release]);
    return results[fill.length]!.count;
  }

  /** Call it once the transaction of an `append` has committed. */
  noteCommitted({ rows }: Batch): void {
    this.#total += rows.filter((row) => !row.isDelete).length;
  }

  /** Call it before the table's columns change, which changes every digest. It keeps one row's values for each. */
  async keepSamples(): Promise<void> {
    const { table } = this;
    const values = valueList(table.loaded, (column) => sql`${stored(column)} AS ${column.id}`);
    const update = sql`
      UPDATE ${this.#work.ref} AS tally SET sample = (SELECT to_jsonb(fields.*) FROM (SELECT ${values}) AS fields)
      FROM ${table.ref} AS stored WHERE tally.digest = ${digestOf(table.loaded, stored)}`;
    await this.db.transaction((tx) => togetherAvoiding(tx, ['nestloop'], [update]));
  }

  /** Call it after `keepSamples`, with the table as it has become. */
  async follow(table: Table): Promise<void> {
    this.table = table;
    const { ref } = this.#work;
    const fields = valueList(table.loaded, ({ id, codec }) => sql`${id} ${sql.raw(codec.valueType)}`);
    const [, total] = await this.db.together([
      sql`
        WITH old AS (DELETE FROM ${ref} RETURNING *)
        INSERT INTO ${ref} SELECT ${this.#digests(named('fields'))}, sum(old.stored), sum(old.newer), sum(old.carried)
        FROM old, jsonb_to_record(old.sample) AS fields (${fields}) WHERE old.sample IS NOT NULL GROUP BY 1, 2`,
      this.#totalQuery,
    ]);
    this.#total = total!.rows[0]!.total as number;
  }

  /**
   * For an extract that was no refresh after all: each record that matched a row was one more row of those values.
   * `metadata` gives the value of each metadata column. Says how many rows it added.
   */
  async addMatchedRecords(tx: Database, metadata: Map<Column, Sql>): Promise<number> {
    const { table } = this;
    const insert = sql`
      INSERT INTO ${table.ref} (${nameList([...table.loaded, ...metadata.keys()])}) OVERRIDING SYSTEM VALUE
      SELECT ${sql.join([...table.loaded.map(({ slot }) => sql.raw(slot)), ...metadata.values()])}
      FROM (
        SELECT DISTINCT ON (tally.digest) least(tally.stored, tally.carried) AS records,
          ${valueList(table.loaded, (column) => sql`${stored(column)} AS ${sql.raw(column.slot)}`)}
        FROM ${table.ref} AS stored JOIN ${this.#work.ref} AS tally ON tally.digest = ${digestOf(table.loaded, stored)}
        WHERE tally.stored > 0 AND tally.carried > 0
      ) AS matched, generate_series(1, records)`;
    return (await tx.query(insert)).count;
  }

  /** Whether each set of values in the scope was carried as often as it is stored. Newer rows need not be. */
  async isEven(): Promise<boolean> {
    const uneven = sql`${this.#work.ref} WHERE carried NOT BETWEEN stored - newer AND stored AND ${this.#isCovered}`;
    const search = sql`SELECT 1 FROM ${uneven} LIMIT 1`;
    const [found] = await this.db.transaction((tx) => togetherAvoiding(tx, ['nestloop'], [search]));
    return found!.rows.length === 0;
  }

  /** Undefined if the counts were lost, as when one of Citus's nodes crashes. */
  async findMissing(tx: Database, unapplied: RefreshMemory['unapplied']): Promise<MissingRows | undefined> {
    const { table } = this;
    const { ref } = this.#work;
    const surplus = sql`(
      SELECT digest, stored - newer - carried AS missing, newer + carried AS kept FROM ${ref}
      WHERE stored > newer + carried AND ${table.isDistributed ? sql`carried = 0` : sql`true`} AND ${this.#isCovered})`;
    const [all, lacking] = await togetherAvoiding(
      tx,
      ['nestloop'],
      [
        sql`
          SELECT coalesce(sum(stored), 0)::bigint AS stored, coalesce(sum(carried), 0)::bigint AS carried,
            coalesce(sum(greatest(carried - stored, 0)), 0)::bigint AS added
          FROM ${ref}`,
        sql`SELECT coalesce(sum(missing), 0)::bigint AS count FROM ${surplus} AS surplus`,
      ],
    );
    const counts = all!.rows[0] as { stored: number; carried: number; added: number };
    if (counts.stored + counts.carried !== this.#total) return undefined;
    const count = lacking!.rows[0]!.count as number;
    // A changed row is one missing and one added, so the guard weighs the drop in live rows. Refreshes that were not
    // applied left both forms of each changed row, and the source had no more rows than the largest of them sent.
    const live = Math.max(counts.stored - unapplied.added, Math.min(unapplied.records, counts.stored));
    const lost = count - counts.added - (counts.stored - live);
    return {
      count,
      lost,
      live,
      terms: { keyless: { lost } },
      anyAbove: () => Promise.resolve(true),
      apply: (deletion) => deleteSurplus(tx, table, surplus, count, deletion),
      hold: () => holdSurplus(tx, table, surplus),
      cleanUp: [],
    };
  }

  drop(): Sql[] {
    return [this.#work.drop()];
  }

  /** Whether a row of the tally is in the scope of the extract. */
  get #isCovered(): Sql {
    return this.scope.length > 0 ? sql`scope IN (SELECT scope FROM ${this.#work.ref} WHERE carried > 0)` : sql`true`;
  }

  get #totalQuery(): Sql {
    return sql`SELECT coalesce(sum(stored + carried), 0)::bigint AS total FROM ${this.#work.ref}`;
  }

  /** Of all the values, and of those in the scope. */
  #digests(side: ColumnRef): Sql {
    const scope = scopeColumns(this.table, this.scope);
    return sql`${digestOf(this.table.loaded, side)}, ${scope.length > 0 ? digestOf(scope, side) : sql`NULL::bytea`}`;
  }
}
