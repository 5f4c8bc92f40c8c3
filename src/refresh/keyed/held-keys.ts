import { HELD_KEYS, type Deletion, type Hold } from '../../bookkeeping/holds.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import { countOf } from '../../postgres/count.js';
import type { Database } from '../../postgres/database.js';
import { togetherAvoiding } from '../../postgres/planner.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, type Table, named, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns, wireColumns } from '../../tables/work-tables.js';
import { deleteRows, unestimated } from '../delete-rows.js';
import type { DeleteTarget, HeldRows } from '../strategy.js';
import type { SentKeys } from './seen-keys.js';

const [held, stored] = [slotted('held'), named('stored')];

/** Counts by a hash join, whose time does not depend on a good estimate. Call it in a transaction. */
export async function countJoined(tx: Database, rows: Sql): Promise<number> {
  const [counted] = await togetherAvoiding(tx, ['nestloop'], [sql`SELECT count(*) FROM ${rows}`]);
  return counted!.rows[0]!.count as number;
}

/** Deletes the rows with these keys, and tells the side tables. `allKeys` has the key's slots. */
export async function deleteKeys(db: Database, target: DeleteTarget, allKeys: Sql, deletion: Deletion): Promise<void> {
  const { table, sideTables, mark } = target;
  // The filter is always true. It tells the planner to expect few keys, so that it looks them up and scans no table.
  const keys = sql`(SELECT * FROM ${allKeys} AS all_keys WHERE num_nulls(${slotList(table.key)}) = 0)`;
  const rows = { using: sql`${keys} AS gone`, where: sameKey(table, stored, slotted('gone')) };
  const following = sideTables.flatMap((side) => side.afterDelete?.({ keys, loadTime: deletion.loadTime, mark }) ?? []);
  await deleteRows(db, table, deletion, rows, following);
}

/** The keys of a hold, and those that implausible refreshes added, which the guard must not count. */
export class HeldKeys {
  readonly #work: WorkTable;

  constructor(
    private readonly db: Database,
    private readonly table: Table,
  ) {
    this.#work = new WorkTable(db, table, HELD_KEYS);
  }

  /** Whether a key was added by an implausible refresh. */
  wasAdded(key: ColumnRef): Sql {
    const isIt = sql`${sameKey(this.table, held, key)} AND ${unestimated(sql`held.added`)}`;
    return sql`EXISTS (SELECT FROM ${this.#work.ref} AS held WHERE ${isIt})`;
  }

  /** How many of `keys` the guard counts. */
  countForGuard(keys: Sql): Promise<number> {
    return countJoined(this.db, sql`${keys} AS lost WHERE NOT ${this.wasAdded(slotted('lost'))}`);
  }

  replace(exists: boolean, missing: Sql, added: Sql | undefined): Sql[] {
    const { table } = this;
    const work = this.#work;
    const insert = (keys: Sql, isAdded: boolean) =>
      sql`INSERT INTO ${work.ref} SELECT ${valueList(table.key, slotted('given'))}, ${isAdded}::boolean FROM ${keys} AS given`;
    const create = () => [
      ...work.create([...valueColumns(table.key), sql`added boolean NOT NULL`]),
      sql`CREATE INDEX ON ${work.ref} (${slotList(table.key)})`,
    ];
    return [
      ...(exists ? [sql`DELETE FROM ${work.ref} WHERE NOT added`] : create()),
      insert(missing, false),
      ...(added ? [insert(added, true)] : []),
    ];
  }

  /** Takes keys that a later load carries out of the hold. Call it in a transaction. */
  async release({ buffer }: SentKeys): Promise<void> {
    const { db, table } = this;
    const carried = new WorkTable(db, table, 'keys');
    const sent = slotted('carried');
    const remove = sql`DELETE FROM ${this.#work.ref} AS held USING ${carried.ref} AS carried`;
    const isHeld = unestimated(sql`NOT held.added`);
    // A collation can take two spellings for one key, and only the table's own column has it.
    const removeOtherSpellings = sql`
      ${remove}, ${table.ref} AS stored
      WHERE ${sameKey(table, stored, sent)} AND ${sameKey(table, stored, held)} AND ${isHeld}`;
    await togetherAvoiding(
      db,
      ['nestloop'],
      [
        ...carried.create(wireColumns(table.key)),
        copyInto(carried.ref, buffer.payload()),
        sql`${remove} WHERE ${sameKey(table, held, sent)} AND ${isHeld}`,
        ...(table.canonicalKey ? [] : [removeOtherSpellings]),
        carried.drop(),
      ],
    );
  }

  rowsOf({ terms }: Hold): HeldRows {
    const { db, table } = this;
    const missing = sql`(SELECT * FROM ${this.#work.ref} WHERE ${unestimated(sql`NOT added`)})`;
    const names = valueList(table.key, (column) => sql`${held(column)} AS ${column.id}`);
    return {
      count: () => countOf(db, sql`${missing} AS held`),
      lost: () => this.countForGuard(missing),
      apply: (target) => deleteKeys(db, target, missing, terms),
      identities: sql`(SELECT ${names} FROM ${missing} AS held ORDER BY ${valueList(table.key, held)} OFFSET 0)`,
    };
  }
}
