import { saveHistoryEntry, saveHistoryLimits } from '../bookkeeping/history.js';
import type { Run } from '../bookkeeping/runs.js';
import { UsageError } from '../common/errors.js';
import type { HardDeletes } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { label } from '../tables/names.js';
import { type TableEntry, takeMark } from '../bookkeeping/registry.js';
import { named, sameKey } from '../tables/table.js';
import { lockEntry } from '../tables/writer-lock.js';
import { withRollback } from '../postgres/rollback.js';
import { type History, findTableAndHistory, follows, revisionAfter } from './history.js';
import { precedesGap, withSuccessors } from './successors.js';
import { storedStamp } from './undo/stamp-log.js';
import { type Writer, plausibleTime } from './write/versioning.js';
import { insertVersions } from './write/versions.js';

interface Migration {
  from: HardDeletes;
  to: HardDeletes;
  tombstones_added: number;
  tombstones_removed: number;
  versions_closed: number;
  versions_reopened: number;
}

type Step = [counts: Exclude<keyof Migration, 'from' | 'to'>, statement: Sql];

function closeDeletedKeys(history: History, { loadTime, mark }: Writer): Step {
  const { table, column } = history;
  const [v, stored] = [history.version('v'), named('stored')];
  const deletedAt = history.beforeOpenEnd(plausibleTime(storedStamp(table), loadTime));
  return [
    'versions_closed',
    sql`
      UPDATE ${history.ref} AS v SET ${column.to} = greatest(${deletedAt}, ${v.from}), ${column.closedBy} = ${mark}
      FROM ${table.ref} AS stored
      WHERE ${sameKey(table, v.value, stored)} AND ${v.isOpen} AND ${stored(table.deletedAt)} IS NOT NULL`,
  ];
}

/** A tombstone takes the run of the delete that it stands for, so that a feed does not deliver that twice. */
function fillGaps(history: History): Step {
  const v = history.version('v');
  const to = sql`coalesce(v._sdc_next_from, ${history.openEnd})`;
  const tombstone = { ...v, from: v.to, to, isTombstone: true, revision: revisionAfter(v, v.to), openedBy: v.closedBy };
  const source = sql`FROM ${withSuccessors(history)} AS v WHERE ${precedesGap(v)}`;
  return ['tombstones_added', insertVersions(history, { ...tombstone, closedBy: undefined }, source)];
}

function reopenLastVersions(history: History): Step {
  const { table, column } = history;
  const [v, later] = [history.version('v'), history.version('later')];
  return [
    'versions_reopened',
    sql`
      UPDATE ${history.ref} AS v SET ${column.to} = ${history.openEnd}, ${column.closedBy} = NULL
      WHERE NOT ${v.isOpen} AND NOT EXISTS (
        SELECT FROM ${history.ref} AS later
        WHERE ${sameKey(table, later.value, v.value)} AND ${follows(later, v)})`,
  ];
}

function stepsFor(history: History, to: HardDeletes, writer: Writer): Step[] {
  const removeTombstones: Step = [
    'tombstones_removed',
    sql`DELETE FROM ${history.ref} WHERE ${history.column.isTombstone}`,
  ];
  if (history.mode === to) return [];
  // Every conversion goes by way of `invalidate`.
  const leave = { new_record: [removeTombstones], invalidate: [], ignore: [closeDeletedKeys(history, writer)] };
  const enter = { new_record: [fillGaps(history)], invalidate: [], ignore: [reopenLastVersions(history)] };
  return [...leave[history.mode], ...enter[to]];
}

/** Converts a history to another way of recording deletes, in one transaction. A dry run rolls that back. */
export async function migrateHistory(db: Database, unlocked: TableEntry, to: HardDeletes, dryRun: boolean, run?: Run) {
  const entry = await lockEntry(db, unlocked);
  const { history, relation } = await findTableAndHistory(db, entry);
  if (!history || !relation) {
    throw new UsageError(`Table ${label(entry)} is gone or has no history`, 'Load it with load_method scd2 first.');
  }
  const counts = { tombstones_added: 0, tombstones_removed: 0, versions_closed: 0, versions_reopened: 0 };
  const convert = async (tx: Database) => {
    const mark = await takeMark(tx, entry.id, run);
    const steps = stepsFor(history, to, { loadTime: entry.lastLoadTime, mark });
    for (const [what, statement] of steps) counts[what] = (await tx.together([statement]))[0]!.count;
    await tx.together([
      saveHistoryEntry(tx, entry.id, { ...history.entry, hardDeletes: to }),
      ...(steps.length > 0 ? [saveHistoryLimits(tx, entry.id, { lastRewrite: { by: 'migrate', mark } })] : []),
    ]);
  };
  await (dryRun ? withRollback(db, convert) : db.transaction(convert));
  return { from: history.mode, to, ...counts } satisfies Migration;
}
