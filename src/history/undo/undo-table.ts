// One table's part in an undo: whether the run can be taken back there, and the steps that do it.
import { forgetWritesOf } from '../../bookkeeping/recent-writes.js';
import type { TableEntry } from '../../bookkeeping/registry.js';
import {
  type LaterRuns,
  type LoggedRun,
  type LoggedWrite,
  logStampsCleared,
  logUndone,
  readLaterRuns,
  readWrite,
} from '../../bookkeeping/run-writes.js';
import { UsageError } from '../../common/errors.js';
import { countOf } from '../../postgres/count.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { lockForChange } from '../../postgres/short-tries.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { label } from '../../tables/names.js';
import type { Table } from '../../tables/table.js';
import { type History, findTableAndHistory, versionsMarked } from '../history.js';
import { missingKeyIndexes } from '../write/indexes.js';
import { Corrections } from './corrections.js';
import { StampLog } from './stamp-log.js';
import { clearStamps } from './stamps-only.js';
import { type UndoCounts, noCounts, undoMark } from './undo-mark.js';
import { UndoContext } from './undo-context.js';

export interface UndoRequest {
  number: number;
  /** Undefined if the log does not have the run. */
  logged: LoggedRun | undefined;
  deletesOnly: boolean;
}

export interface TableUndo extends UndoRequest {
  entry: TableEntry;
  table: Table;
  history: History | undefined;
  write: LoggedWrite;
  laterRuns: LaterRuns;
  /** Those that a first load was killed before making. Without them, each key would cost a scan of the history. */
  missingIndexes: Sql[];
}

const cannotUndo = (number: number, why: string) =>
  new UsageError(
    `Run ${number} cannot be undone, because ${why}`,
    'Load a good extract instead. To undo the run in its other tables, name them with --table.',
  );

async function checkReach(db: Database, history: History, { number, logged }: UndoRequest, firstMark: number) {
  const table = label(history.table);
  const rewrite = history.limits.lastRewrite;
  if (rewrite && firstMark <= rewrite.mark) {
    const why =
      rewrite.by === 'stored-rows'
        ? `the history of ${table} was made from its stored rows in that run or a later one`
        : `it precedes the last ${rewrite.by} of ${table}`;
    throw cannotUndo(number, why);
  }
  if (logged?.predatesLog === false) return;
  // Format 1 did not record whether a history began from stored rows, all of which an undo would remove.
  const earlier = sql`SELECT 1 FROM ${history.ref} WHERE ${history.column.openedBy} < ${firstMark} LIMIT 1`;
  if ((await db.query(earlier)).count === 0) throw cannotUndo(number, `it began the history of ${table}`);
}

/** Where the log does not say which tables a run wrote, the tables themselves must. */
async function showsRun(db: Database, history: History, { marks, refreshTimes }: LoggedWrite): Promise<boolean> {
  if (history.mode === 'ignore' && refreshTimes.length > 0) {
    if ((await countOf(db, new StampLog(db, history).rowsStampedAt(refreshTimes[0]!))) > 0) return true;
  }
  return (await db.query(sql`SELECT 1 FROM ${versionsMarked(history, marks)} AS marked LIMIT 1`)).count > 0;
}

/** Undefined if the run has left nothing to take back here. The caller holds the table's lock. */
export async function planUndo(db: Database, entry: TableEntry, request: UndoRequest): Promise<TableUndo | undefined> {
  const { table, relation, history, historyRelation } = await findTableAndHistory(db, entry);
  if (!table) return undefined;
  const write = await readWrite(db, request.number, entry);
  if (request.logged?.predatesLog !== false) {
    // Format 1 stamped every older copy of a row with no key, so clearing the stamps would double the rows.
    if (table.appended || (history && !(await showsRun(db, history, write)))) return undefined;
  }
  if (!relation) throw cannotUndo(request.number, `table ${label(entry)} is gone`);
  if (history) await checkReach(db, history, request, write.marks[0]!);
  const laterRuns = await readLaterRuns(db, request, entry, write);
  const missingIndexes = history ? missingKeyIndexes(history, historyRelation!.indexes) : [];
  return { ...request, entry, table, history, write, laterRuns, missingIndexes };
}

async function undoVersions(tx: Transaction, plan: TableUndo, history: History, ownMark: number): Promise<UndoCounts> {
  const { write, logged, deletesOnly, missingIndexes } = plan;
  if (missingIndexes.length > 0) await lockForChange(tx, [history.ref], label(history.name));
  const stamps = new StampLog(tx, history);
  const lacksNotes = logged?.predatesLog && history.mode === 'ignore';
  const stampTimes = lacksNotes ? write.refreshTimes.filter((time) => !write.otherRefreshTimes.includes(time)) : [];
  await tx.together([
    ...missingIndexes,
    ...(await stamps.createIfMissing()),
    ...(await new Corrections(tx, history).createIfMissing()),
    ...stampTimes.map((time) => stamps.noteStampedAt(time, plan.number)),
  ]);
  const counts = noCounts();
  for (const undone of write.marks.toReversed()) {
    const found = await undoMark(tx, new UndoContext(tx, history, { undone, own: ownMark }), deletesOnly);
    for (const name of Object.keys(counts) as (keyof UndoCounts)[]) counts[name] += found[name];
  }
  return counts;
}

/** `ownMark` is the undo's mark on the table. */
export async function undoTable(tx: Transaction, plan: TableUndo, ownMark: number): Promise<UndoCounts> {
  const { number, entry, table, history, write, laterRuns, deletesOnly } = plan;
  const counts = history
    ? await undoVersions(tx, plan, history, ownMark)
    : { ...noCounts(), ...(await clearStamps(tx, table, write, laterRuns)) };
  const [reverts, isComplete] = [history !== undefined && !deletesOnly, counts.skipped === 0];
  await tx.together([
    // A refresh that is connected meanwhile would otherwise leave the run's keys alone, as newer than its extract.
    ...(reverts ? [forgetWritesOf(tx, entry.id, number)] : []),
    ...(isComplete ? [logStampsCleared(tx, number, entry)] : []),
    ...(isComplete && reverts ? logUndone(tx, number, entry) : []),
  ]);
  return counts;
}
