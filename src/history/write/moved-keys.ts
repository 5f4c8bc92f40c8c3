// A change that repeats the `updated_at` of an earlier run starts at the load time, and one that repeats this run's
// does not. Neither the row nor its versions say which run stored that value, so a run notes the keys that it moves.
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import type { Round } from '../../merge/stage.js';
import { type ColumnRef, type Table, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';

/** The keys whose `updated_at` this run has changed. */
export class MovedKeys {
  readonly work: WorkTable;

  constructor(db: Database, table: Table) {
    this.work = new WorkTable(db, table, 'moved');
  }

  create({ key }: Table): Sql[] {
    return this.work.create([...valueColumns(key), sql`PRIMARY KEY (${slotList(key)})`]);
  }

  /** Not EXISTS, for which the planner may read all the keys in every round. */
  has(table: Table, key: ColumnRef): Sql {
    return sql`((SELECT true FROM ${this.work.ref} AS moved WHERE ${sameKey(table, slotted('moved'), key)}) IS TRUE)`;
  }

  note({ key }: Table, { planned }: Round): Sql {
    return sql`
      INSERT INTO ${this.work.ref}
      SELECT ${valueList(key, slotted('planned'))} FROM ${planned} AS planned WHERE moves AND action <> 'late'
      ON CONFLICT DO NOTHING`;
  }
}
