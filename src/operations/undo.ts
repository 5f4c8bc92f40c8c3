import { highestMark } from '../bookkeeping/history.js';
import { type TableEntry, readEntries, takeMark } from '../bookkeeping/registry.js';
import { type UndoDetails, logTable, loggedRun } from '../bookkeeping/run-log.js';
import { findFinalizeOf, findLoggedRun, rewindLastRefresh, wasWrittenBy } from '../bookkeeping/run-writes.js';
import type { Run } from '../bookkeeping/runs.js';
import { counted } from '../common/counted.js';
import { UsageError } from '../common/errors.js';
import { mayBeAddedAgain } from '../history/undo/stamps-only.js';
import { type TableUndo, type UndoRequest, planUndo, undoTable } from '../history/undo/undo-table.js';
import { SIDE_KINDS } from '../pipeline/side-tables.js';
import type { Database, Transaction } from '../postgres/database.js';
import { forgetRun } from '../refresh/holds.js';
import { label } from '../tables/names.js';
import { readyForWriting } from '../tables/upkeep.js';
import { lockEntry } from '../tables/writer-lock.js';
import { withRollback } from '../postgres/rollback.js';
import { REFUSE_HIDDEN_ROWS } from '../tables/row-security.js';
import { mayProceed } from './shared/confirm.js';
import { type Connected, connected } from './shared/connect.js';
import { readRunNumber } from './shared/run-numbers.js';
import type { Config, Confirmable, Options } from './shared/types.js';

export interface UndoOptions extends Options, Confirmable<Undone[]> {
  /** The number of a load or a `finalize`. */
  run: number;
  /** Take back only the run's deletes. */
  deletesOnly?: boolean;
  /** Only in these tables. The default is every table that the run wrote. */
  tables?: string[];
}

/** What an undo does in one table. */
export interface Undone {
  table: string;
  /** Rows that get their old values back. */
  reverted: number;
  /** Rows that the run deleted, and that are live again. */
  restored: number;
  /** Rows that the run added. */
  removed: number;
  /** Rows that the run brought back, and that are deleted again. */
  deleted: number;
  /** Versions of those rows and of late records, which leave the history. */
  versions: number;
  /** Deletes that leave the history, of rows that had already returned. */
  mended: number;
  /** Keys that stay as they are, because a later run has changed them. */
  skipped: number;
}

async function readRequest(db: Database, number: number, deletesOnly: boolean): Promise<UndoRequest> {
  const seeRuns = 'See target-scd runs.';
  if (!db.hasBookkeeping || number > (await highestMark(db)))
    throw new UsageError(`There is no run ${number}`, seeRuns);
  const logged = await findLoggedRun(db, number);
  if (!logged && !deletesOnly) {
    throw new UsageError(`Run ${number} is not in the log`, 'Only its deletes can be taken back, with --deletes-only.');
  }
  if (logged && logged.command !== 'load' && logged.command !== 'finalize') {
    throw new UsageError(
      `Run ${number} is of ${logged.command}, and undo takes back only a load or a finalize`,
      seeRuns,
    );
  }
  if (logged?.isRunning) throw new UsageError(`Run ${number} is still in progress`, 'Stop it, or wait for it to end.');
  return { number, logged, deletesOnly };
}

async function findTables({ db, findTable }: Connected, { number, logged }: UndoRequest, names: string[] | undefined) {
  const written = await readEntries(db, wasWrittenBy(db, number, logged));
  if (!names) return written;
  const named = new Map<number, TableEntry>();
  for (const name of names) {
    const entry = await findTable(name);
    if (!written.some(({ id }) => id === entry.id)) {
      throw new UsageError(`Run ${number} did not write ${label(entry)}`, 'See target-scd runs.');
    }
    named.set(entry.id, entry);
  }
  return [...named.values()];
}

/** Locks the tables in one order, so that two commands cannot wait for each other. */
async function lockAndPlan(db: Database, entries: TableEntry[], request: UndoRequest): Promise<TableUndo[]> {
  const plans = [];
  for (const entry of entries.toSorted((a, b) => a.id - b.id)) {
    const plan = await planUndo(db, await lockEntry(db, entry), request);
    if (plan) plans.push(plan);
  }
  // A tap as a rule sends a parent before its children, so this order suits users' foreign keys.
  return plans.reverse();
}

/** With no `run`, it only counts, and the caller rolls it back. */
async function undoTables(tx: Transaction, plans: TableUndo[], run?: Run): Promise<Undone[]> {
  await tx.query(REFUSE_HIDDEN_ROWS);
  const undone = [];
  for (const plan of plans) {
    const { entry, table, history, number, deletesOnly } = plan;
    const mark = run ? await takeMark(tx, entry.id, run) : entry.lastMark + 1;
    await readyForWriting(tx, table, SIDE_KINDS, history !== undefined);
    const counts = await undoTable(tx, plan, mark);
    undone.push({ table: label(entry), ...counts });
    if (!run) continue;
    const { reverted: updated, restored: returned, removed, deleted } = counts;
    const details: UndoDetails = { undone_run: number, ...(deletesOnly && { deletes_only: true }), ...counts };
    const outcome = { updated, returned, deleted: removed + deleted, details };
    await tx.together([
      ...(await forgetRun(tx, entry, number)),
      logTable(tx, run, entry, outcome),
      rewindLastRefresh(tx, number, entry),
    ]);
  }
  return undone.toSorted((a, b) => a.table.localeCompare(b.table));
}

function whySkipped({ table, history, laterRuns }: TableUndo): string {
  if (history) return 'a later run has changed';
  return mayBeAddedAgain(table, laterRuns)
    ? 'a later run may have added again'
    : 'another run with the same load time may have stamped';
}

async function warnOfLimits(db: Database, plan: TableUndo, counts: Undone): Promise<void> {
  const { log } = db;
  const { number, entry, history, laterRuns, deletesOnly } = plan;
  const { table, reverted, removed, deleted, skipped } = counts;
  if (!history) {
    const limit = `Table ${table} has no history, so undo can only clear the run's stamps`;
    log[deletesOnly ? 'info' : 'warn']({ table }, `${limit}. Rows that it added, changed or removed stay so.`);
  }
  const finalize = await findFinalizeOf(db, number, entry);
  if (finalize !== undefined) {
    const applied = `Run ${finalize} applied the deletes of ${table} that run ${number} held`;
    log.warn({ table }, `${applied}. To take them back, undo ${finalize} too.`);
  }
  if (laterRuns.laterLoad !== null && reverted + removed + deleted > 0) {
    const since = `Run ${laterRuns.laterLoad} has loaded ${table} since, and rows that it sent unchanged are taken back too`;
    log.warn({ table }, `${since}. Run a full refresh afterwards, or use --deletes-only.`);
  }
  if (skipped > 0) {
    const what = counted(skipped, plan.table.appended ? 'row' : 'key');
    log.warn({ table, skipped }, `Skipping ${what} of ${table}, which ${whySkipped(plan)}.`);
  }
}

const changesNothing = ({ reverted, restored, removed, deleted, versions, mended }: Undone) =>
  reverted + restored + removed + deleted + versions + mended === 0;

/** Takes a load or a `finalize` back, in one transaction, and leaves its tables as if it had never been. */
export async function undo(config: Config, options: UndoOptions): Promise<Undone[]> {
  const number = readRunNumber(options.run);
  return connected(config, options, async (context) => {
    const { db, settings } = context;
    const request = await readRequest(db, number, options.deletesOnly ?? false);
    const plans = await lockAndPlan(db, await findTables(context, request, options.tables), request);
    if (plans.length === 0) {
      db.log.info({}, `Run ${number} has left nothing that can be taken back.`);
      return [];
    }
    const preview = await withRollback(db, (tx) => undoTables(tx, plans));
    if (preview.every(changesNothing) && plans.every(({ laterRuns }) => laterRuns.undoneBy !== null)) {
      await options.onPreview?.(preview);
      db.log.info({}, `Run ${plans[0]!.laterRuns.undoneBy!} has already taken back run ${number}, so nothing changed.`);
      return preview;
    }
    for (const plan of plans) {
      await warnOfLimits(
        db,
        plan,
        preview.find(({ table }) => table === label(plan.entry))!,
      );
    }
    if (!(await mayProceed(options, preview))) return preview;

    const entries = plans.map(({ entry }) => entry);
    return loggedRun(db, settings, 'undo', entries, async (run) => {
      const undone = await db.transaction((tx) => undoTables(tx, plans, run));
      const onlyDeletes = request.deletesOnly || plans.every(({ history }) => !history);
      db.log.info(
        { run: run.number },
        `Took back ${onlyDeletes ? 'the deletes of ' : ''}run ${number}. ` +
          'If its tap is incremental, reset the state to what it was before that run, or the tap will not send those rows again.',
      );
      return undone;
    });
  });
}
