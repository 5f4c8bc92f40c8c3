// `_scd.run_tables`: what each run did to each table. Users read it through the view `run_log`.
import { ExitCode, TargetError } from '../common/errors.js';
import type { Settings } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import { explain } from '../postgres/errors.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { RunCommand } from './run-command.js';
import { type Run, type RunEnding, finishRun, startRun } from './runs.js';

const LOG_COUNTS = [
  'records',
  'inserted',
  'updated',
  'unchanged',
  'returned',
  'deleted',
  'late',
  'rejected',
  'erased',
  'redacted',
  'held',
] as const;

interface LoggedTable {
  schema: string;
  name: string;
}

/** The `details` of an `undo`. They alone are read again: by a later `undo`, and for the terminal. */
export interface UndoDetails {
  undone_run: number;
  deletes_only?: true;
  restored: number;
  mended: number;
  skipped: number;
}

export const isUndoDetails = (details: object | null): details is UndoDetails =>
  details !== null && 'undone_run' in details;

/** What a run did to one table. A count that is left out is 0. Nothing here may hold a record's value or key. */
export interface TableOutcome extends Partial<Record<(typeof LOG_COUNTS)[number], number>> {
  /** The default is `done`. With null, the table fares as its run does. */
  result?: 'done' | 'failed' | 'cut short' | null;
  refresh?: string;
  why?: string;
  schemaChanges?: string[];
  /** What else the command has to say, such as `{ versions_removed: 3 }`. */
  details?: object;
}

/** One statement for any number of tables. It replaces what the run has logged of them so far. */
export function logTables({ meta }: Database, run: Run, outcomes: [LoggedTable, TableOutcome][]): Sql {
  const rows = outcomes.map(([{ schema, name }, outcome]) => {
    const { result = 'done', refresh = null, why = null, schemaChanges = [], details } = outcome;
    const counts = sql.join(LOG_COUNTS.map((count) => sql`${outcome[count] ?? 0}`));
    return sql`(
      ${run.number}, ${schema}, ${name}, ${result}, ${result ? sql`clock_timestamp()` : null}, ${counts},
      ${refresh}, ${why}, ${schemaChanges}, ${details ? JSON.stringify(details) : null})`;
  });
  const columns = ['result', 'ended_at', ...LOG_COUNTS, 'refresh', 'why', 'schema_changes', 'details'];
  return sql`
    INSERT INTO ${meta('run_tables')} (run, schema_name, table_name, ${sql.join(columns.map((name) => sql.id(name)))})
    VALUES ${sql.join(rows)}
    ON CONFLICT (run, schema_name, table_name) DO UPDATE
    SET ${sql.join(columns.map((name) => sql`${sql.id(name)} = excluded.${sql.id(name)}`))}`;
}

/** Send it in the transaction that does the work, so that the log says what was committed. */
export const logTable = (db: Database, run: Run, table: LoggedTable, outcome: TableOutcome): Sql =>
  logTables(db, run, [[table, outcome]]);

/** How a run that threw `thrown` ended. Only our own messages are known to hold no record's value. */
export function endingOf(thrown: unknown): RunEnding {
  const error = explain(thrown);
  if (error instanceof TargetError) return { exitCode: error.exitCode, error: error.message };
  return { exitCode: ExitCode.Failure, error: "It was stopped, or failed unexpectedly. See the run's own log." };
}

/**
 * Makes `work` a run of its own, for a command other than a load. The `tables` that it is known to write are `failed`
 * if it throws before it has logged them, and `cut short` if it is killed. Call it outside any transaction.
 */
export async function loggedRun<T>(
  db: Database,
  settings: Settings,
  command: RunCommand,
  tables: LoggedTable[],
  work: (run: Run) => Promise<T>,
): Promise<T> {
  const run = await startRun(db, settings, command);
  let result: T;
  try {
    if (tables.length > 0)
      await db.together([
        logTables(
          db,
          run,
          tables.map((table) => [table, { result: null }]),
        ),
      ]);
    result = await work(run);
  } catch (thrown) {
    // The first failure is the one to report, and it may be that the database is gone.
    await finishRun(db, run, endingOf(thrown)).catch(() => undefined);
    throw thrown;
  }
  await finishRun(db, run, { exitCode: ExitCode.Done });
  return result;
}

/** The rows of the view `run_log`, newest first. `table` is `schema.name`. */
export const runLogQuery = ({ meta }: Database, table: string | undefined, limit: number | undefined): Sql => sql`
  SELECT * FROM ${meta('run_log')} ${table === undefined ? sql.empty : sql`WHERE "table" = ${table}`}
  ORDER BY run DESC, "table" LIMIT ${limit ?? null}`;
