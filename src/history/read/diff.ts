// The queries behind `diff`. Each form finds a key's version before and its version after; the rest is shared.
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, anyDiffers, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { type History, instant, versionsMarked } from '../history.js';
import { wasLiveAt } from './queries.js';

/** For after FROM: a row for each key that may differ, with its versions as `before` and `after`. */
export interface Comparison {
  source: Sql;
  hasBefore: Sql;
  hasAfter: Sql;
}

/** With no `to`, up to now. */
export function betweenTimes(history: History, from: string, to: string | undefined): Comparison {
  const [v, before, after] = [history.version('v'), history.version('before'), history.version('after')];
  const [first, second] = [instant(from), to === undefined ? sql`now()` : instant(to)];
  const liveOnlyAt = (time: Sql, other: Sql) =>
    sql`(SELECT * FROM ${history.ref} AS v WHERE ${wasLiveAt(v, time)} AND NOT ${wasLiveAt(v, other)})`;
  return {
    source: sql`
      ${liveOnlyAt(first, second)} AS before
      FULL JOIN ${liveOnlyAt(second, first)} AS after ON ${sameKey(history.table, before.value, after.value)}`,
    hasBefore: sql`(${before.from} IS NOT NULL)`,
    hasAfter: sql`(${after.from} IS NOT NULL)`,
  };
}

/** Each key's current row before and after the run that wrote `marks`. A late record changes neither. */
export function acrossMarks(history: History, marks: number[]): Comparison {
  const key = slotList(history.table.key);
  const written = slotted('written');
  const v = history.version('v');
  /** Joins, as `alias`, the last version that there was once `mark` had written. */
  const stateAfter = (alias: string, mark: Sql) => {
    const [version, ended] = [history.version(alias), history.version(`${alias}_end`)];
    const join = sql`LEFT JOIN ${history.lastVersion(written, sql`coalesce(${v.openedBy}, 0) <= ${mark}`)} AS ${sql.raw(alias)} ON true`;
    if (history.mode !== 'invalidate') return { join, isLive: sql`(${version.isTombstone} IS FALSE)` };
    // A late record can split the version afterwards, and then the last piece has the end that the delete wrote.
    const hasEnd = sql`(${v.from}, ${v.revision}) >= (${version.from}, ${version.revision}) AND ${v.closedBy} <= ${mark}`;
    return {
      join: sql`${join} LEFT JOIN ${history.firstVersion(written, hasEnd)} AS ${sql.raw(`${alias}_end`)} ON true`,
      isLive: sql`(${version.from} IS NOT NULL AND ${ended.from} IS NULL)`,
    };
  };
  const [before, after] = [
    stateAfter('before', sql`written.first_mark - 1`),
    stateAfter('after', sql`written.last_mark`),
  ];
  return {
    source: sql`
      (SELECT ${key}, min(mark) AS first_mark, max(mark) AS last_mark
       FROM ${versionsMarked(history, marks)} AS marked GROUP BY ${key}) AS written
      ${before.join} ${after.join}`,
    hasBefore: before.isLive,
    hasAfter: after.isLive,
  };
}

/** What a row of a comparison says: its `event`, the names of the `changed` columns, and whether it `differs` at all. */
function describe(history: History, { hasBefore, hasAfter }: Comparison) {
  const { data, key } = history.table;
  const [before, after] = [history.version('before').value, history.version('after').value];
  const others = data.slice(key.length);
  const names = others.map((column) => sql`CASE WHEN ${anyDiffers([column], before, after)} THEN ${column.name} END`);
  return {
    event: sql`CASE WHEN NOT ${hasAfter} THEN 'deleted' WHEN NOT ${hasBefore} THEN 'inserted' ELSE 'updated' END`,
    changed: sql`CASE WHEN ${hasBefore} AND ${hasAfter} THEN array_remove(ARRAY[${sql.join(names)}]::text[], NULL) END`,
    differs: sql`(${hasBefore} <> ${hasAfter} OR ${hasBefore} AND ${anyDiffers(others, before, after)})`,
  };
}

/** Send it before `diffQuery`. For a cursor, Postgres would else sort both versions whole, which can be too wide. */
export const PLAN_FOR_ALL_ROWS = sql`SET LOCAL cursor_tuple_fraction = 1`;

/**
 * In key order, the one version of an insert or a delete and the two of an update. After the data columns come the event
 * and a JSON list of the columns that an update changed. Two versions in one row could be wider than Postgres allows.
 */
export function diffQuery(history: History, comparison: Comparison): Sql {
  const { data, key } = history.table;
  const { source, hasBefore, hasAfter } = comparison;
  const { event, changed, differs } = describe(history, comparison);
  const [before, after] = [history.version('before').value, history.version('after').value];
  const shown: ColumnRef = (column) => sql`CASE WHEN side.is_after THEN ${after(column)} ELSE ${before(column)} END`;
  return sql`
    SELECT ${sql.join(data.map((column) => sql`${shown(column)} AS ${column.id}`))},
      ${event} AS _sdc_event, to_jsonb(${changed}) AS _sdc_changed
    FROM ${source}, (VALUES (false), (true)) AS side (is_after)
    WHERE ${differs} AND CASE WHEN side.is_after THEN ${hasAfter} ELSE ${hasBefore} END
    ORDER BY ${valueList(key, shown)}, side.is_after`;
}

/** How many rows had each event, and then how many of the updates changed each column. */
export function summaryQuery(history: History, comparison: Comparison): Sql {
  const { event, changed, differs } = describe(history, comparison);
  const names = history.table.data.map(({ name }) => name);
  return sql`
    SELECT event, name AS "column", count(*) AS rows
    FROM (SELECT ${event} AS event, ${changed} AS changed FROM ${comparison.source} WHERE ${differs}) AS difference,
      unnest(array_prepend(NULL, changed)) AS name
    GROUP BY event, name
    ORDER BY array_position(ARRAY['inserted', 'updated', 'deleted'], event), array_position(${names}::text[], name) NULLS FIRST`;
}
