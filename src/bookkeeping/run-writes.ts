// What the run log says of the tables that one run wrote, for `diff --run` and `undo`.
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { RunCommand } from './run-command.js';
import { connectedRuns, STARTED_AT, instantText } from './runs.js';

interface LoggedTable {
  id: number;
  schema: string;
  name: string;
}

export interface LoggedRun {
  number: number;
  command: RunCommand;
  isRunning: boolean;
  /** True for a run of format 1, for which the log does not say what it wrote. */
  predatesLog: boolean;
}

/** One run's work on one table. */
export interface LoggedWrite {
  /** What it put on the table's history, in rising order. */
  marks: number[];
  /** What its rows may have in `_sdc_sync_started_at`, as digits. */
  syncTimes: string[];
  /** The times with which its full refreshes stamped rows, and the same for the table's other runs. */
  refreshTimes: string[];
  otherRefreshTimes: string[];
}

/** What became of one table after a run had it. */
export interface LaterRuns {
  /** The latest of the later loads that are not undone. */
  laterLoad: number | null;
  /** Whether one of those may have added rows. */
  laterAddedRows: boolean;
  /** The latest `undo` that was asked to take back at least as much of the run. */
  undoneBy: number | null;
}

const isOfTable = ({ schema, name }: LoggedTable) => sql`schema_name = ${schema} AND table_name = ${name}`;

export async function findLoggedRun(db: Database, number: number): Promise<LoggedRun | undefined> {
  const { rows } = await db.query<LoggedRun>(sql`
    SELECT run AS number, command, finished_at IS NULL AND run IN (${connectedRuns(db)}) AS "isRunning",
      predates_log AS "predatesLog"
    FROM ${db.meta('runs')} WHERE run = ${number}`);
  return rows[0];
}

/** A condition on `_scd.tables` for those that the run wrote or, where the log does not say, may have written. */
export function wasWrittenBy({ meta }: Database, number: number, run: LoggedRun | undefined): Sql {
  if (!run || run.predatesLog) return sql`last_mark >= ${number}`;
  return sql`(schema_name, table_name) IN (SELECT schema_name, table_name FROM ${meta('run_tables')} WHERE run = ${number})`;
}

/** A run that the log has no marks for is taken to have used its own number. */
export async function readWrite(db: Database, number: number, table: LoggedTable): Promise<LoggedWrite> {
  const [runs, runTables] = [db.meta('runs'), db.meta('run_tables')];
  const refreshTimes = (which: Sql) => sql`ARRAY(
    SELECT ${instantText(sql`at`)} FROM ${runTables}, unnest(refresh_times) AS at WHERE ${isOfTable(table)} AND ${which}
    UNION
    SELECT ${instantText(sql`load_time`)} FROM ${runs} WHERE predates_log AND ${which})`;
  const { rows } = await db.query<LoggedWrite>(sql`
    SELECT
      coalesce((SELECT nullif(marks, '{}') FROM ${runTables} WHERE ${isOfTable(table)} AND run = ${number}), ARRAY[${number}::integer]) AS marks,
      ARRAY(
        SELECT ${STARTED_AT}::text FROM ${runs} WHERE run = ${number}
        UNION SELECT unnest(sync_times)::text FROM ${runTables} WHERE ${isOfTable(table)} AND run = ${number}) AS "syncTimes",
      ${refreshTimes(sql`run = ${number}`)} AS "refreshTimes", ${refreshTimes(sql`run <> ${number}`)} AS "otherRefreshTimes"`);
  return rows[0]!;
}

export async function readLaterRuns(
  db: Database,
  { number, deletesOnly }: { number: number; deletesOnly: boolean },
  table: LoggedTable,
  { marks }: LoggedWrite,
): Promise<LaterRuns> {
  const isLaterLoad = sql`
    command = 'load' AND NOT undone AND run <> ${number} AND marks[cardinality(marks)] > ${marks[0]!}`;
  const isUndo = sql`
    command = 'undo' AND details @> ${JSON.stringify({ undone_run: number })}::jsonb
    AND (${deletesOnly}::boolean OR NOT details @> '{"deletes_only": true}')`;
  const { rows } = await db.query<LaterRuns>(sql`
    SELECT max(run) FILTER (WHERE ${isLaterLoad}) AS "laterLoad",
      count(*) FILTER (WHERE ${isLaterLoad} AND inserted IS DISTINCT FROM 0) > 0 AS "laterAddedRows",
      max(run) FILTER (WHERE ${isUndo}) AS "undoneBy"
    FROM ${db.meta('run_tables')} JOIN ${db.meta('runs')} USING (run) WHERE ${isOfTable(table)}`);
  return rows[0]!;
}

/** The `finalize` that applied the deletes which the run held in this table, unless it was undone. */
export async function findFinalizeOf(db: Database, number: number, table: LoggedTable): Promise<number | undefined> {
  // A table has one hold at most, which the next refresh replaces.
  const { rows } = await db.query<{ run: number; refresh: string | null; applies: boolean }>(sql`
    SELECT run, refresh, command = 'finalize' AND refresh_times <> '{}' AS applies
    FROM ${db.meta('run_tables')} JOIN ${db.meta('runs')} USING (run)
    WHERE ${isOfTable(table)} AND run >= ${number}
      AND (command = 'load' AND refresh IN ('held', 'applied') OR refresh_times <> '{}')
    ORDER BY run LIMIT 2`);
  const [own, next] = rows;
  return own?.run === number && own.refresh === 'held' && next?.applies ? next.run : undefined;
}

/** For the transaction in which a load or a `finalize` stamps the rows that a full refresh lacked. */
export const logRefreshTime = (
  { meta }: Database,
  run: number,
  { schema, name }: LoggedTable,
  time: string,
): Sql => sql`
  INSERT INTO ${meta('run_tables')} AS logged (run, schema_name, table_name, refresh_times)
  VALUES (${run}, ${schema}, ${name}, ARRAY[${time}::timestamptz])
  ON CONFLICT (run, schema_name, table_name) DO UPDATE SET refresh_times = logged.refresh_times || excluded.refresh_times`;

/** For a load that gives its rows another `_sdc_sync_started_at` than its own start. */
export const logSyncTime = ({ meta }: Database, run: number, table: LoggedTable, time: number): Sql =>
  sql`UPDATE ${meta('run_tables')} SET sync_times = sync_times || ${time}::bigint WHERE ${isOfTable(table)} AND run = ${run}`;

export const logStampsCleared = ({ meta }: Database, run: number, table: LoggedTable): Sql =>
  sql`UPDATE ${meta('run_tables')} SET refresh_times = '{}' WHERE ${isOfTable(table)} AND run = ${run}`;

/** Sets the table's last full refresh back to the latest that no undo has named. Send it after the undo is logged. */
export function rewindLastRefresh({ meta }: Database, run: number, table: LoggedTable): Sql {
  const applied = sql`
    ${meta('run_tables')} AS logged JOIN ${meta('runs')} USING (run) WHERE ${isOfTable(table)} AND refresh = 'applied'`;
  const stands = sql`
    NOT EXISTS (
      SELECT FROM ${meta('run_tables')}
      WHERE ${isOfTable(table)} AND details @> jsonb_build_object('undone_run', logged.run))`;
  return sql`
    UPDATE ${meta('tables')} SET last_refresh_at = (
      SELECT coalesce(refresh_times[cardinality(refresh_times)], load_time) FROM ${applied} AND ${stands}
      ORDER BY run DESC LIMIT 1)
    WHERE id = ${table.id} AND EXISTS (SELECT FROM ${applied} AND run = ${run})
      AND NOT EXISTS (SELECT FROM ${applied} AND run > ${run} AND ${stands})`;
}

/** For a run of which nothing is left in the table. Its load time then no longer keeps earlier extracts out. */
export function logUndone({ meta }: Database, run: number, table: LoggedTable): Sql[] {
  const latestLeft = sql`
    SELECT coalesce(max(load_time), '0001-01-01 00:00+00') FROM ${meta('run_tables')} JOIN ${meta('runs')} USING (run)
    WHERE ${isOfTable(table)} AND command = 'load' AND NOT undone`;
  const isLatestLeft = sql`
    NOT EXISTS (
      SELECT FROM ${meta('run_tables')} JOIN ${meta('runs')} USING (run)
      WHERE ${isOfTable(table)} AND command = 'load' AND NOT undone AND run > ${run})`;
  return [
    sql`UPDATE ${meta('run_tables')} SET undone = true WHERE ${isOfTable(table)} AND run = ${run}`,
    sql`
      UPDATE ${meta('tables')} SET last_load_time = least(last_load_time, (${latestLeft}))
      WHERE id = ${table.id} AND ${isLatestLeft}`,
  ];
}
