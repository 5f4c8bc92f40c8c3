// Removes the versions that had ended by some time. Every answer from that time on stays the same.
import { saveHistoryLimits } from '../../bookkeeping/history.js';
import { UsageError } from '../../common/errors.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { label } from '../../tables/names.js';
import { type History, instant } from '../history.js';
import { StampLog } from '../undo/stamp-log.js';
import { REFUSE_HIDDEN_ROWS } from '../../tables/row-security.js';

interface PrunePlan {
  before: string;
  counts: { versions_removed: number; versions_kept: number };
  /** The highest mark on a version that goes. */
  highestMark: number;
}

const hadEnded = ({ column }: History, before: string): Sql => sql`${column.closedAt} <= ${instant(before)}`;

/** The caller holds the table's lock until it has pruned. */
export async function planPrune(db: Database, history: History, before: string): Promise<PrunePlan> {
  const { ref, column, table } = history;
  const clock = await db.query<{ ahead: boolean }>(sql`SELECT ${instant(before)} > now() AS ahead`);
  if (clock.rows[0]!.ahead) {
    throw new UsageError(
      `That time is in the future, so loads of ${label(table)} would go on to write before it`,
      'Give --before a time that has passed.',
    );
  }
  const goes = hadEnded(history, before);
  const { rows } = await db.query<{ total: number; going: number; highest: number }>(sql`
    SELECT count(*) AS total, count(*) FILTER (WHERE ${goes}) AS going,
      coalesce(max(greatest(${column.openedBy}, ${column.closedBy})) FILTER (WHERE ${goes}), 0) AS highest
    FROM ${ref}`);
  const { total, going, highest } = rows[0]!;
  return { before, counts: { versions_removed: going, versions_kept: total - going }, highestMark: highest };
}

/** Gives the statements. There are none if an earlier prune has already done all of it. */
export async function pruneHistory(tx: Transaction, history: History, plan: PrunePlan, mark: number): Promise<Sql[]> {
  const { before, counts, highestMark } = plan;
  const { prunedBefore = '', prunedMark = 0 } = history.limits;
  if (before <= prunedBefore && counts.versions_removed === 0) return [];
  const stamps = new StampLog(tx, history);
  return [
    REFUSE_HIDDEN_ROWS,
    sql`DELETE FROM ${history.ref} WHERE ${hadEnded(history, before)}`,
    // No earlier run can be undone any more.
    ...((await stamps.exists()) ? [sql`DELETE FROM ${stamps.work.ref}`] : []),
    saveHistoryLimits(tx, history.table.id, {
      prunedBefore: before > prunedBefore ? before : prunedBefore,
      prunedMark: Math.max(prunedMark, highestMark),
      lastRewrite: { by: 'prune', mark },
    }),
  ];
}

/** The prune limit as a user would write it. */
export const shownLimit = (prunedBefore: string): string => prunedBefore.replace(/\.0+Z$/, 'Z');

/** Throws if the history no longer knows how the table stood at `time`. */
export function checkNotPruned({ table, limits: { prunedBefore } }: History, time: string): void {
  if (!prunedBefore || time >= prunedBefore) return;
  const limit = shownLimit(prunedBefore);
  throw new UsageError(`The history of ${label(table)} was pruned before ${limit}`, 'Give that time or a later one.');
}

/** Throws if versions that the run with this mark wrote or replaced may be gone. */
export function checkMarkNotPruned({ table, limits: { prunedBefore, prunedMark = 0 } }: History, mark: number): void {
  if (!prunedBefore || mark > prunedMark) return;
  throw new UsageError(
    `The history of ${label(table)} was pruned before ${shownLimit(prunedBefore)}, and may have lost versions of that run`,
    'Name a later run, or compare two times from then on.',
  );
}
