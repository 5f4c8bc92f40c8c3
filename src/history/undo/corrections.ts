// A reader of the feed may already have entries that an undo takes back. For each of those the undo notes the key and the
// time, and the feed then gives that reader the key's state at that time. No value is kept here, so a redaction
// of history also covers these entries. An import does the same for a version whose start it moves back.
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, slotList, slotted, valueList } from '../../tables/table.js';
import { type History, instant } from '../history.js';
import { NoteTable } from './note-table.js';

export const CORRECTIONS = { role: 'corrections', lifetime: 'durable' } as const;

/** The mark that is taken back, and the mark of the undo. */
export interface UndoMarks {
  undone: number;
  own: number;
}

const correction = slotted('correction');

/** A correction follows every other entry of its time. */
const LAST_REVISION = 2 ** 31 - 1;

export class Corrections extends NoteTable {
  readonly ownColumns = { mark: 'integer', undone_mark: 'integer', at: 'timestamptz' };

  constructor(db: Database, history: History) {
    super(db, history, CORRECTIONS);
  }

  create(): Sql[] {
    const { key } = this.history.table;
    const primaryKey = sql`PRIMARY KEY (mark, undone_mark, ${slotList(key)}, at)`;
    return this.work.create([...this.columns(), primaryKey]);
  }

  /** `source` is the rest of the query, from FROM on. */
  add({ own, undone }: { own: number; undone: number | Sql }, key: ColumnRef, at: Sql, source: Sql): Sql {
    return sql`
      INSERT INTO ${this.work.ref}
      SELECT ${valueList(this.history.table.key, key)}, ${own}::integer, ${undone}::integer, ${at} ${source}
      ON CONFLICT DO NOTHING`;
  }

  /** Call it last. A reader that keeps only each key's last entry needs the corrections to end in the current state. */
  endWithCurrentState(marks: UndoMarks): Sql {
    const key = slotList(this.history.table.key);
    const last = this.history.version('last');
    const latest = sql`greatest(${last.from}, ${last.closedAt})`;
    const source = sql`
      FROM (
        SELECT ${key}, max(at) AS at FROM ${this.work.ref}
        WHERE mark = ${marks.own} AND undone_mark = ${marks.undone} GROUP BY ${key}
      ) AS correction, ${this.history.lastVersion(correction)} AS last
      WHERE ${latest} > correction.at`;
    return this.add(marks, correction, latest, source);
  }

  /** The feed's entries for a reader who had read up to the mark `after`, and now reads up to `upTo`. */
  entries(after: number, upTo: number): Sql {
    const { history } = this;
    const { table, limits } = history;
    const [v, then] = [history.version('v'), history.version('standing')];
    const key = slotList(table.key);
    // A pruned version would read as a delete.
    const at = limits.prunedBefore ? sql`greatest(at, ${instant(limits.prunedBefore)})` : sql`at`;
    const value: ColumnRef = (column) =>
      table.key.includes(column) ? sql`coalesce(${then.value(column)}, ${correction(column)})` : then.value(column);
    const isLive = sql`NOT ${then.isTombstone} AND (${then.isOpen} OR ${then.to} > correction.at)`;
    return sql`
      SELECT ${valueList(table.data, value)}, correction.at, ${LAST_REVISION}::integer, nullif((${isLive}) IS NOT TRUE, false)
      FROM (
        SELECT DISTINCT ${key}, ${at} AS at FROM ${this.work.ref}
        WHERE mark > ${after} AND mark <= ${upTo} AND undone_mark <= ${after}
      ) AS correction
      LEFT JOIN ${history.lastVersion(correction, sql`${v.from} <= correction.at`)} AS standing ON true`;
  }
}
