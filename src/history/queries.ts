// The queries behind `history`, `as-of` and `changes`.
import { UsageError } from '../common/errors.js';
import type { Database } from '../postgres/database.js';
import { connectedRuns } from '../postgres/runs.js';
import { type Sql, sql } from '../postgres/sql.js';
import { fitName } from '../tables/names.js';
import { nameList, valueList } from '../tables/table.js';
import { type History, instant, revisionAfter } from './history.js';
import { precedesGap, withSuccessors } from './successors.js';

/** One key's versions: the data columns, then start, end, whether it is a tombstone, and revision. */
export function timelineQuery({ ref, table, column, entry }: History, key: Sql[]): Sql {
  return sql`
    SELECT ${nameList(table.data)}, ${column.from}, ${column.closedAt} AS ${sql.id(entry.columnNames.validTo)},
      ${column.isTombstone}, ${column.revision}
    FROM ${ref} WHERE ${sql.and(table.key.map(({ id }, i) => sql`${id} = ${key[i]!}`))}
    ORDER BY ${column.from}, ${column.revision}`;
}

export function asOfQuery({ ref, table, column }: History, time: string): Sql {
  return sql`
    SELECT ${nameList(table.data)} FROM ${ref}
    WHERE ${column.from} <= ${instant(time)} AND (${column.isOpen} OR ${column.to} > ${instant(time)})
      AND NOT ${column.isTombstone}
    ORDER BY ${nameList(table.key)}`;
}

export interface Feed {
  timeField: string;
  deletedField: string;
  /** Only what runs after the first, up to the second, wrote. */
  runs?: [after: number, through: number];
}

/** The last field of a row is true for a delete, and otherwise NULL. */
export function changesQuery(history: History, { timeField, deletedField, runs }: Feed): Sql {
  const { table } = history;
  const flags = { '--time-field': timeField, '--deleted-field': deletedField };
  for (const [flag, field] of Object.entries(flags)) {
    if (table.data.some(({ name }) => name === field) || timeField === deletedField || fitName(field) !== field) {
      throw new UsageError(
        `The feed's field ${field} is taken by a column, or is not a name`,
        `Choose another with ${flag}.`,
      );
    }
  }
  const v = history.version('v');
  const data = valueList(table.data, v.value);
  const inRuns = (run: Sql) =>
    runs ? sql`coalesce(${run}, 0) BETWEEN ${runs[0] === 0 ? 0 : runs[0] + 1} AND ${runs[1]}` : sql`true`;
  const entries = [
    sql`
      SELECT ${data}, ${v.from} AS _sdc_at, ${v.revision} AS _sdc_order, nullif(${v.isTombstone}, false) AS _sdc_gone
      FROM ${history.ref} AS v WHERE ${inRuns(v.openedBy)}`,
  ];
  if (history.mode === 'invalidate') {
    entries.push(sql`
      SELECT ${data}, ${v.to}, ${revisionAfter(v, v.to)}, true
      FROM ${withSuccessors(history)} AS v WHERE ${precedesGap(v)} AND ${inRuns(v.closedBy)}`);
  }
  return sql`
    SELECT ${data}, v._sdc_at AS ${sql.id(timeField)}, v._sdc_gone AS ${sql.id(deletedField)}
    FROM (${sql.join(entries, ' UNION ALL ')}) AS v
    ORDER BY v._sdc_at, v._sdc_order, ${valueList(table.key, v.value)}`;
}

/** The highest run whose every change to the table is committed. Ask before the snapshot that reads them is taken. */
export async function settledRun(db: Database, tableId: number): Promise<number> {
  const { rows } = await db.session.query<{ run: number }>(sql`
    SELECT CASE WHEN last_run IN (${connectedRuns(db)}) THEN last_mark - 1 ELSE last_mark END AS run
    FROM ${db.meta('tables')} WHERE id = ${tableId}`);
  return rows[0]!.run;
}
