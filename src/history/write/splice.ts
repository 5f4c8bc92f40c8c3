import { type Sql, sql } from '../../postgres/sql.js';
import { isOmitted } from '../../merge/merge.js';
import { type ColumnRef, anyDiffers, keptValue, sameKey, slotted } from '../../tables/table.js';
import { asInstant } from '../../codecs/types.js';
import { type History, type Version, instant } from '../history.js';
import { insertVersions, runNumber } from './versions.js';

const late = slotted('late');

const updatedAtOf = ({ updatedAt }: History, side: ColumnRef) => asInstant(side(updatedAt!), updatedAt!.type);

/** A late record's values. A field that it omits is as it was in `version`, not as it is now. */
function filledFrom({ table }: History, version: Version, partial: boolean): ColumnRef {
  return (field) => {
    const index = table.loaded.indexOf(field);
    if (!partial || index < table.key.length) return late(field);
    const inherits = sql`${isOmitted('late', index)} AND ${version.from} IS NOT NULL`;
    return sql`CASE WHEN ${inherits} THEN ${keptValue(table, field, version.value(field), late(field))} ELSE ${late(field)} END`;
  };
}

/**
 * Joins, as `obstacle`, a version that makes the late record redundant or leaves it no place. The search ends on each
 * side at the nearest version whose start and `updated_at` are both on that side, so it never reads all of a long history.
 */
function joinObstacle(history: History, partial: boolean): Sql {
  const [v, older, newer] = [history.version('v'), history.version('older'), history.version('newer')];
  const [at, updated] = [updatedAtOf(history, late), updatedAtOf(history, v.value)];
  const isNear = sql`${v.from} BETWEEN coalesce(${older.from}, '-infinity') AND coalesce(${newer.from}, 'infinity')`;
  // It says nothing new if the version that stood for the row at that time has its values, wherever that one starts.
  const isCovered = sql`
    NOT ${v.isTombstone} AND ${v.to} > ${at} IS NOT FALSE AND (${v.from} < ${at} OR ${updated} < ${at})
    AND NOT ${anyDiffers(history.tracked, filledFrom(history, v, partial), v.value)}`;
  // An end with no start is a delete under `invalidate`, which a version there would hide.
  const isTaken = sql`${at} IN (${v.from}, ${v.to}, ${updated})`;
  return sql`
    LEFT JOIN ${history.lastVersion(late, sql`${v.from} < ${at} AND ${updated} < ${at}`)} AS older ON true
    LEFT JOIN ${history.firstVersion(late, sql`${v.from} > ${at} AND ${updated} > ${at}`)} AS newer ON true
    LEFT JOIN ${history.firstVersion(late, sql`${isNear} AND (${isTaken} OR ${isCovered})`)} AS obstacle ON true`;
}

/** Puts each late record in its place among its key's versions, unless that place is taken, past or pruned. */
export function spliceLateRecords(history: History, rows: Sql, mark: number, partial: boolean): Sql[] {
  const { table, column, limits } = history;
  const [v, before, following] = [history.version('v'), history.version('before'), history.version('following')];
  const at = updatedAtOf(history, late);
  const versionBefore = history.lastVersion(late, sql`${v.from} < ${at}`);
  const splitsBefore = sql`${before.to} > ${at}`;
  const isKept = limits.prunedBefore ? sql`${at} >= ${instant(limits.prunedBefore)}` : sql`true`;

  const spliced = insertVersions(
    history,
    {
      value: filledFrom(history, before, partial),
      from: at,
      to: sql`CASE WHEN ${splitsBefore} THEN ${before.to} ELSE ${following.from} END`,
      revision: sql`1`,
      openedBy: runNumber(mark),
      closedBy: sql`CASE WHEN ${splitsBefore} THEN ${before.closedBy} ELSE ${runNumber(mark)} END`,
    },
    sql`
      FROM ${rows} AS late
      JOIN ${history.firstVersion(late, sql`${v.from} > ${at}`)} AS following ON true
      JOIN ${history.firstVersion(late, sql`${v.from} > ${at} AND NOT ${v.isTombstone}`)} AS next_live ON true
      LEFT JOIN ${versionBefore} AS before ON true
      ${joinObstacle(history, partial)}
      WHERE ${isKept} AND ${history.version('obstacle').from} IS NULL`,
  );
  const split = history.version('split');
  const shortened = sql`
    UPDATE ${history.ref} AS split SET ${column.to} = ${at}, ${column.closedBy} = ${mark}
    FROM ${rows} AS late, ${versionBefore} AS before, ${history.firstVersion(late, sql`${v.from} = ${at}`)} AS spliced
    WHERE ${splitsBefore} AND ${sameKey(table, split.value, late)}
      AND ${split.from} = ${before.from} AND ${split.revision} = ${before.revision}`;
  return [spliced, shortened];
}
