// The queries behind `history` and `as-of`.
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, anyDiffers, nameList, valueList } from '../../tables/table.js';
import { type History, type Version, follows, instant } from '../history.js';

const hasKey = ({ table }: History, side: ColumnRef, key: Sql[]) =>
  sql.and(table.key.map((part, i) => sql`${side(part)} = ${key[i]!}`));

export async function hasVersions(db: Database, history: History, key: Sql[]): Promise<boolean> {
  const { ref, column } = history;
  return (await db.query(sql`SELECT 1 FROM ${ref} WHERE ${hasKey(history, column.value, key)} LIMIT 1`)).count > 0;
}

/**
 * One key's versions. After the data columns come its start, its end, whether it is a tombstone, its revision, the
 * event that opened it, and a JSON list of the columns in which it differs from the version before.
 */
export function timelineQuery(history: History, key: Sql[]): Sql {
  const { ref, table, entry } = history;
  const [shown, before] = [history.version('shown'), history.version('before')];
  const changed = table.data
    .slice(table.key.length)
    .map((column) => sql`CASE WHEN ${anyDiffers([column], shown.value, before.value)} THEN ${column.name} END`);
  return sql`
    SELECT ${valueList(table.data, shown.value)}, ${shown.from},
      ${shown.closedAt} AS ${sql.id(entry.columnNames.validTo)}, ${shown.isTombstone}, ${shown.revision},
      CASE WHEN ${shown.isTombstone} THEN 'deleted'
           WHEN ${before.from} IS NULL THEN 'inserted'
           WHEN ${before.isTombstone} OR ${before.to} < ${shown.from} THEN 'returned'
           ELSE 'updated' END AS _sdc_event,
      to_jsonb(array_remove(ARRAY[${sql.join(changed)}]::text[], NULL)) AS _sdc_changed
    FROM ${ref} AS shown
    LEFT JOIN ${history.lastVersion(shown.value, follows(shown, history.version('v')))} AS before ON true
    WHERE ${hasKey(history, shown.value, key)}
    ORDER BY ${shown.from}, ${shown.revision}`;
}

/** Whether the version stood for a live row at that time. */
export const wasLiveAt = ({ from, to, isOpen, isTombstone }: Version, time: Sql): Sql =>
  sql`(${from} <= ${time} AND (${isOpen} OR ${to} > ${time}) AND NOT ${isTombstone})`;

export const asOfQuery = ({ ref, table, column }: History, time: string): Sql =>
  sql`SELECT ${nameList(table.data)} FROM ${ref} WHERE ${wasLiveAt(column, instant(time))} ORDER BY ${nameList(table.key)}`;
