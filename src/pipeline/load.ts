import { ExitCode, InputError } from '../common/errors.js';
import { type Log, silentLog } from '../common/log.js';
import type { Settings } from '../config/types.js';
import { withDatabase } from '../bookkeeping/open.js';
import { startRun } from '../bookkeeping/runs.js';
import { RunFingerprints } from '../fingerprints/run-fingerprints.js';
import { RunStates } from '../refresh/proof/run-states.js';
import { forgetOldRejects } from '../bookkeeping/rejects.js';
import type { FindStoredTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { Committer } from './committer.js';
import { RunContext } from './context.js';
import { dryRunLog, withDryRun } from './dry-run.js';
import { type Input, InputFailed, chunksOf } from './input.js';
import { orThrow, inGroups } from './groups/in-groups.js';
import { Judging } from './judging.js';
import { ReadAhead } from './groups/read-ahead.js';
import { TablesAhead } from './groups/tables-ahead.js';
import { Router } from './router.js';
import { Routes } from './routes.js';
import { findStoredTable } from './side-tables.js';
import type { Summary } from './summary.js';

export interface LoadOptions {
  /** Gets each STATE value, as JSON, once every record before it is committed. The load waits for it. */
  onState?: (state: string) => void | Promise<void>;
  /** Gets, at the start, a function that gives the counts so far. It still works after a failure. */
  onStart?: (progress: () => Summary) => void;
  log?: Log;
  /** Only count what would change, on temporary copies of the tables. No STATE is passed on. */
  dryRun?: boolean;
  /** Stops the load. What was read is committed, nothing more is deleted, and `load` throws the signal's reason. */
  signal?: AbortSignal;
  /**
   * Give this if the input throws unless the tap succeeded, so that its end confirms a full refresh, as under `run`.
   * Once `interrupted` is true, nothing that the tap still sends confirms one. `state` is the JSON that the tap was
   * started with: a stream that has a bookmark in it is no full refresh, even if the tap does not echo it.
   */
  tap?: { interrupted(): boolean; state?: string };
  /** @internal When the tap may have begun to read, by `performance.now()`, if that is not the time of this call. */
  startedAt?: number | 'once connected';
}

/** @internal Loads Singer messages as one run. */
export async function loadWith(input: Input, settings: Settings, options: LoadOptions): Promise<Summary> {
  const { log: given = silentLog, dryRun, startedAt = performance.now() } = options;
  const log = dryRun ? dryRunLog(given) : given;
  const loadInto = async (db: Database, settings: Settings, routes: Routes, findStored: FindStoredTable) => {
    await forgetOldRejects(db);
    const fingerprints = await RunFingerprints.open(db, settings.shortcuts);
    const startUpMillis = startedAt === 'once connected' ? 0 : performance.now() - startedAt;
    const run = await startRun(db, settings, 'load', startUpMillis);
    const context = new RunContext(db, run, settings, log, fingerprints);
    return loadRun(context, routes, findStored, input, options).finally(() => context.second?.close());
  };
  if (dryRun) {
    return withDryRun(settings, log, async (db, onCopies, findCopy) =>
      loadInto(db, onCopies, await Routes.of(onCopies, log), findCopy),
    );
  }
  const routes = await Routes.of(settings, log);
  return withDatabase(settings, { log, access: 'load' }, (db) => loadInto(db, settings, routes, findStoredTable));
}

async function loadRun(
  context: RunContext,
  routes: Routes,
  findStored: FindStoredTable,
  input: Input,
  { onState, onStart, signal, tap, dryRun = false }: LoadOptions,
): Promise<Summary> {
  const { db, run } = context;
  const states = new RunStates(tap?.state);
  const failed = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  const fail = (error: Error) => {
    failed.abort(error);
  };
  void db.lost.then(fail);

  let state: string | undefined;
  const emit = async (value: string) => {
    if (dryRun) return;
    await onState?.(value);
    state = value;
  };
  const judging = new Judging(context, () => stop.aborted || (tap?.interrupted() ?? false));
  const committer = new Committer(emit, fail, context.lockstep, judging);
  const chunks = new ReadAhead(chunksOf(input, stop));
  const router = new Router(context, committer, routes, states, judging, new TablesAhead(context, chunks), stop);
  const summarize = (): Summary => {
    const streams = [...router.streams.values()];
    const stoppedByGuard = streams.some((stream) => stream.stoppedByGuard);
    return { run: run.number, streams: streams.map(({ summary }) => ({ ...summary })), state, stoppedByGuard, dryRun };
  };
  const close = async () => {
    await committer.stop();
    await orThrow(
      inGroups(
        context.lockstep,
        [...router.streams.values()],
        (stream) => stream.canShare,
        (stream) => stream.close(),
      ),
    );
    await sweepErased(context, router, findStored);
  };

  try {
    onStart?.(summarize);
    for await (const chunk of chunks) await router.read(chunk);
    await router.read(undefined);
    await router.finish(tap !== undefined);
    stop.throwIfAborted();
  } catch (thrown) {
    const error = await salvage(router, thrown);
    // A chunk that was asked for ahead of its turn may still be awaited.
    failed.abort(error);
    // The first failure is the one to report, and it may be that the database is gone.
    await close().catch(() => undefined);
    await context.loadLog.fail(error).catch(() => undefined);
    throw error;
  }
  const summary = summarize();
  await close().catch(async (error: unknown) => {
    await context.loadLog.fail(error).catch(() => undefined);
    throw error;
  });
  await context.loadLog.finish(summary.stoppedByGuard ? ExitCode.Guard : ExitCode.Done);
  return summary;
}

/** The tables are let go first. Of two loads that end together, the later one then finds them all free. */
async function sweepErased(
  { blocks, locks }: RunContext,
  { streams }: Router,
  findStored: FindStoredTable,
): Promise<void> {
  if (!blocks.isInUse) return;
  await locks.releaseEarly();
  for (const stream of streams.values()) await stream.release();
  await blocks.sweep(findStored);
}

/** Commits what was read before a failure, and gives the error to report. Only a stream that had closed is judged. */
async function salvage(router: Router, error: unknown): Promise<unknown> {
  try {
    if (error instanceof InputFailed) {
      // A tap that dies can leave half a line, which is only a symptom.
      await router.read(undefined).catch((cut: unknown) => {
        if (!(cut instanceof InputError)) throw cut;
      });
    }
    await router.committer.commitThen();
  } catch (earlier) {
    return earlier;
  }
  return error instanceof InputFailed ? error.cause : error;
}
