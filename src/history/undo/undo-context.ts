// The keys that one run changed. Every step of an undo starts from them, so none reads more of the history than it must.
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, type Table, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import { type History, type Version, versionsMarked } from '../history.js';
import { Corrections, type UndoMarks } from './corrections.js';
import { readyToJoin } from './lookups.js';
import { StampLog } from './stamp-log.js';

export const touched = slotted('touched');

/** What the steps of undoing one mark on one history share. */
export class UndoContext {
  readonly stamps: StampLog;
  readonly corrections: Corrections;
  /**
   * A row for each key. `since` is the start of the version before the first that the run wrote. With `is_reverted`,
   * all that the run did to the key is taken back; without, only its deletes are.
   */
  readonly keys: WorkTable;

  constructor(
    readonly db: Database,
    readonly history: History,
    readonly marks: UndoMarks,
  ) {
    this.stamps = new StampLog(db, history);
    this.corrections = new Corrections(db, history);
    this.keys = new WorkTable(db, history.table, 'keys');
  }

  /** Fills `keys`. A key that a later run has changed is not reverted. */
  findKeys(deletesOnly: boolean): Sql[] {
    const { history, keys, stamps, marks } = this;
    const { key } = history.table;
    const [v, before, later] = [history.version('v'), history.version('before'), history.version('later')];
    const written = slotted('written');
    const since = sql`coalesce(${before.from}, written.at)`;
    const isLater = sql`${v.from} >= ${since} AND greatest(${v.openedBy}, ${v.closedBy}) > ${marks.undone}`;
    // In the other modes, every delete and return shows in the versions.
    const hasLaterNote = history.mode === 'ignore' ? sql`later_note.mark IS NOT NULL` : sql`false`;
    const fill = sql`
      INSERT INTO ${keys.ref}
      SELECT ${valueList(key, written)}, ${since}, NOT ${deletesOnly}::boolean AND ${later.from} IS NULL AND NOT ${hasLaterNote}
      FROM (
        SELECT ${slotList(key)}, min(at) AS at FROM (
          SELECT ${slotList(key)}, at FROM ${versionsMarked(history, [marks.undone])} AS marked
          UNION ALL
          SELECT ${slotList(key)}, 'infinity' FROM ${stamps.work.ref} WHERE mark = ${marks.undone}
        ) AS changes GROUP BY ${slotList(key)}
      ) AS written
      LEFT JOIN ${history.lastVersion(written, sql`${v.from} < written.at`)} AS before ON true
      LEFT JOIN ${history.lastVersion(written, isLater)} AS later ON true
      LEFT JOIN ${stamps.noteAfter(written, marks.undone)} AS later_note ON true`;
    const columns = [...valueColumns(key), sql`since timestamptz`, sql`is_reverted boolean`];
    return [...keys.create(columns), fill, ...readyToJoin(keys, history.table)];
  }

  /** For after FROM: the keys that meet `which`, as `touched`, with their versions that meet `where`, as `version`. */
  versionsOf(which: Sql, where: (version: Version) => Sql): Sql {
    const { history } = this;
    const v = history.version('v');
    // The order keeps Postgres from turning the lookups into a scan of the history.
    return sql`
      (SELECT * FROM ${this.keys.ref} WHERE ${which}) AS touched,
      LATERAL (
        SELECT * FROM ${history.ref} AS v
        WHERE ${sameKey(history.table, v.value, touched)} AND ${v.from} >= touched.since AND ${where(v)}
        ORDER BY ${v.from}
      ) AS version`;
  }

  /** Whether the version under `alias` is the one with that key, start and revision. */
  isVersion(alias: string, key: ColumnRef, from: Sql, revision: Sql): Sql {
    const version = this.history.version(alias);
    const hasKey = sameKey(this.history.table, version.value, key);
    return sql`${hasKey} AND ${version.from} = ${from} AND ${version.revision} = ${revision}`;
  }
}

/** A delete record for an unknown key leaves a row with nothing but that key. There is no row to bring back. */
export function holdsOnlyKey({ key, data }: Table, row: ColumnRef): Sql {
  const others = data.slice(key.length);
  return others.length > 0 ? sql.and(others.map((column) => sql`${row(column)} IS NULL`)) : sql`false`;
}
