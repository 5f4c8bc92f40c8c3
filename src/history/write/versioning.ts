// What each record does to its key's history, as expressions for the merge's plan.
import { type Sql, sql } from '../../postgres/sql.js';
import type { Versioning } from '../../merge/merge.js';
import type { Round } from '../../merge/stage.js';
import { type ColumnRef, anyDiffers, named, slotted } from '../../tables/table.js';
import { asInstant } from '../../codecs/types.js';
import { type History, instant, revisionAfter } from '../history.js';
import { storedStamp } from '../undo/stamp-log.js';
import type { MovedKeys } from './moved-keys.js';
import { spliceLateRecords } from './splice.js';
import { openVersions, recordDeletes } from './versions.js';

export interface Writer {
  loadTime: string;
  mark: number;
}

/** A record's time is not believed if it is further ahead than this. It would hold back every later change of its key. */
const LEEWAY_MILLIS = 24 * 60 * 60 * 1000;

export const latestPlausibleTime = (loadTime: string) =>
  `${new Date(Date.parse(loadTime) + LEEWAY_MILLIS).toISOString().slice(0, -1)}${loadTime.slice(-4)}`;

/** `time`, or the load time if it is too far ahead. */
export const plausibleTime = (time: Sql, loadTime: string): Sql =>
  sql`CASE WHEN ${time} > ${instant(latestPlausibleTime(loadTime))} THEN ${instant(loadTime)} ELSE ${time} END`;

const [staged, stored] = [slotted('staged'), named('stored')];

interface VersioningOptions {
  /** No record is late, and each change is at the load time. */
  lastWord: boolean;
  /** Undefined if this run stored every row. */
  moved: MovedKeys | undefined;
}

export function versioning(history: History, { loadTime }: Writer, { lastWord, moved }: VersioningOptions): Versioning {
  const { table, updatedAt } = history;
  const goesByUpdatedAt = updatedAt !== undefined && !lastWord;
  const last = history.version('last');
  const [now, limit] = [instant(loadTime), instant(latestPlausibleTime(loadTime))];
  const hasRow = sql`${stored(table.key[0]!)} IS NOT NULL`;
  const hasVersion = sql`${last.from} IS NOT NULL`;
  const isLive = sql`(${hasVersion} AND ${last.isLive})`;
  const latest = sql`greatest(${last.from}, ${last.closedAt})`;
  const updated = (side: ColumnRef) => asInstant(side(updatedAt!), updatedAt!.type);
  const storedUpdate = () => sql`CASE WHEN ${hasRow} THEN ${updated(stored)} ELSE ${updated(last.value)} END`;

  const changeTime = () => {
    if (!goesByUpdatedAt) return now;
    const sent = updated(staged);
    // Under `ignore`, and once a prune has removed the key's versions, only the row knows of a delete.
    const deletedAt = sql`CASE WHEN ${isLive} OR NOT ${hasVersion} THEN ${storedStamp(table)} ELSE ${latest} END`;
    const repeatsEarlierRun = moved
      ? sql`(${sent} = ${storedUpdate()} AND NOT ${moved.has(table, staged)})`
      : sql`false`;
    return sql`
      CASE WHEN ${sent} IS NULL OR ${sent} > ${limit} OR ${sent} <= ${deletedAt} OR ${repeatsEarlierRun}
           THEN ${now} ELSE ${sent} END`;
  };
  const deleteTime = plausibleTime(staged(table.deletedAt), loadTime);
  const at = sql`greatest(${history.beforeOpenEnd(sql`coalesce(${deleteTime}, ${changeTime()})`)}, ${latest})`;
  const moves = (value: ColumnRef) =>
    updatedAt ? sql`${updated(value)} IS DISTINCT FROM ${storedUpdate()}` : sql`false`;
  const opens = (value: ColumnRef) => sql`(NOT ${isLive} OR ${anyDiffers(history.tracked, value, last.value)})`;

  return {
    join: sql`LEFT JOIN ${history.lastVersion(staged)} AS last ON true`,
    lastValue: (column) => (table.data.includes(column) ? last.value(column) : undefined),
    wasRemoved: sql`(${hasVersion} AND NOT ${last.isLive})`,
    isLate: goesByUpdatedAt
      ? sql`(${updated(staged)} < ${storedUpdate()} AND ${storedUpdate()} <= ${limit})`
      : sql`false`,
    isBehind: opens,
    planColumns: (value) => [
      { name: 'opens', type: 'boolean', value: opens(value) },
      { name: 'moves', type: 'boolean', value: moves(value) },
      { name: 'at', type: 'timestamptz', value: at },
      { name: 'stamp_before', type: 'timestamptz', value: storedStamp(table) },
      { name: 'revision', type: 'integer', value: revisionAfter(last, at) },
    ],
  };
}

/** Carries out a round's plan. A delete that brings values first opens a version for them. */
export function writeVersions(history: History, { mark }: Writer, { planned }: Round, partial: boolean): Sql[] {
  const where = (condition: Sql) => sql`(SELECT * FROM ${planned} AS planned WHERE ${condition})`;
  return [
    ...openVersions(history, where(sql`opens AND action <> 'late'`), mark),
    ...recordDeletes(history, where(sql`action = 'deleted'`), mark),
    ...(history.updatedAt ? spliceLateRecords(history, where(sql`action = 'late'`), mark, partial) : []),
  ];
}
