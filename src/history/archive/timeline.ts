// Turns a key's old versions into those that we would have written, up to where our own begin. Each step is a subquery
// of the next, and all go through a key's versions in the same order.
import { type Sql, sql } from '../../postgres/sql.js';
import { type Column, type ColumnRef, anyDiffers, nameList, named, sameKey, valueList } from '../../tables/table.js';
import { type History, instant } from '../history.js';
import { inOldOrder } from './old-versions.js';

/** What `importedTimelineQuery` selects after the columns. */
export const TIMELINE_COLUMNS = sql`
  _sdc_start timestamptz, _sdc_end timestamptz, _sdc_gone boolean, _sdc_revision integer, _sdc_joins_ours boolean`;

/** The old versions that start before their key's first of ours. They get its start, and whether they equal it. */
function beforeOurs(history: History, versions: Sql, differsFromOurs: (old: ColumnRef, ours: ColumnRef) => Sql): Sql {
  const { table, column, mode, limits } = history;
  const [old, ours] = [named('old'), history.version('ours')];
  const key = nameList(table.key);
  const stored = named('stored');
  // A row with no version was deleted before the prune limit.
  const [joinRow, isUnknown] = limits.prunedBefore
    ? [sql`LEFT JOIN ${table.ref} AS stored ON ${sameKey(table, old, stored)}`, sql`${stored(table.key[0]!)} IS NULL`]
    : [sql.empty, sql`true`];
  return sql`
    SELECT old.*, ${ours.from} AS _sdc_seam, ${ours.isTombstone} AS _sdc_ours_gone,
      NOT ${differsFromOurs(old, ours.value)} AS _sdc_equals_ours
    FROM ${versions} AS old
    LEFT JOIN (SELECT DISTINCT ON (${key}) * FROM ${history.ref} ORDER BY ${key}, ${column.from}, ${column.revision}) AS ours
      ON ${sameKey(table, old, ours.value)}
    ${joinRow}
    WHERE coalesce(old._sdc_start < ${ours.from}, ${isUnknown}) AND ${mode === 'ignore' ? sql`NOT old._sdc_gone` : sql`true`}`;
}

/** An event for each version's start, and a delete for each end at which nothing starts. Other ends play no part. */
function events(history: History, versions: Sql, columns: Column[]): Sql {
  const nextStart = sql`coalesce(lead(_sdc_start) OVER old_order, _sdc_seam, 'infinity')`;
  // Also under `ignore`, the time of an erased person's version reads as deleted.
  const end = history.mode === 'ignore' ? sql`_sdc_replaced_at` : sql`least(_sdc_end, _sdc_replaced_at)`;
  return sql`
    SELECT ${nameList(columns)}, _sdc_seam, _sdc_ours_gone, _sdc_equals_ours,
      CASE WHEN _sdc_is_end = 1 THEN ${end} ELSE _sdc_start END AS _sdc_at,
      _sdc_gone OR _sdc_is_end = 1 AS _sdc_gone, 2 * _sdc_place + _sdc_is_end AS _sdc_order
    FROM (
      SELECT *, generate_series(0, _sdc_ends_in_delete::integer) AS _sdc_is_end
      FROM (
        SELECT *, row_number() OVER old_order AS _sdc_place, (${end} < ${nextStart}) IS TRUE AS _sdc_ends_in_delete
        FROM (${versions}) AS version WINDOW old_order AS (${inOldOrder(history.table)})
      ) AS placed
    ) AS event`;
}

/**
 * The versions to import from the work table `versions`, with `columns` and then `TIMELINE_COLUMNS`. One that
 * `_sdc_joins_ours` equals its key's first version of ours, and ends where that starts. `added` are not yet in the history.
 */
export function importedTimelineQuery(history: History, versions: Sql, columns: Column[], added: Column[]): Sql {
  const { table, tracked, mode, limits } = history;
  const key = nameList(table.key);
  const compared = columns.filter((column) => tracked.includes(column) || !table.data.includes(column));
  const differsFromOurs = (old: ColumnRef, ours: ColumnRef) =>
    anyDiffers(compared, old, (column) =>
      added.includes(column) ? sql`(NULL::${sql.raw(column.type)})` : ours(column),
    );
  const inOrder = sql`WINDOW in_order AS (PARTITION BY ${key} ORDER BY _sdc_order)`;
  const previous: ColumnRef = ({ id }) => sql`(lag(${id}) OVER in_order)`;

  const changes = sql`
    SELECT *, _sdc_gone IS DISTINCT FROM lag(_sdc_gone) OVER in_order
      OR NOT _sdc_gone AND ${anyDiffers(compared, named('event'), previous)} AS _sdc_is_change
    FROM (${events(history, beforeOurs(history, versions, differsFromOurs), columns)}) AS event ${inOrder}`;
  const spans = sql`
    SELECT *, lead(_sdc_at) OVER in_order AS _sdc_next_at FROM (${changes}) AS change WHERE _sdc_is_change ${inOrder}`;

  const limit = instant(limits.prunedBefore ?? '-infinity');
  const [start, end] = [sql`greatest(_sdc_at, ${limit})`, sql`coalesce(_sdc_next_at, _sdc_seam)`];
  return sql`
    SELECT ${valueList(columns, named('span'))}, ${start}, ${end}, _sdc_gone,
      (row_number() OVER (PARTITION BY ${key}, ${start} ORDER BY _sdc_order))::integer,
      (_sdc_next_at IS NULL AND _sdc_gone = _sdc_ours_gone AND (_sdc_gone OR _sdc_equals_ours)) IS TRUE
    FROM (${spans}) AS span
    WHERE (${end} <= ${limit}) IS NOT TRUE AND ${mode === 'new_record' ? sql`true` : sql`NOT _sdc_gone`}`;
}
