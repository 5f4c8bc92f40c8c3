import { DatabaseFailure } from '../common/errors.js';
import type { Settings } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import { isDataError } from '../postgres/errors.js';
import { lockClass, lockForTransaction } from '../postgres/locks.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { RunCommand } from './run-command.js';

const DAYS_KEPT = 90;
/** How long notes of writes wait for a load that has started and is not yet connected. */
const HOURS_TO_CONNECT = 24;
const HOUR_MILLIS = 60 * 60 * 1000;

export interface Run {
  number: number;
  /** In the form of `toInstant`. */
  loadTime: string;
  /** The database's clock, in milliseconds. */
  startedAt: number;
  /** When its command started, by the same clock. A tap in a pipe may have read from then on. */
  commandStartedAt: number;
}

/** A timestamptz in the form of `toInstant`. */
export const instantText = (time: Sql) => sql`to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;

/** The `startedAt` of a row of `runs`. */
export const STARTED_AT = sql`(extract(epoch FROM started_at) * 1000)::bigint`;

export const nextRunNumber = ({ meta }: Database) => sql`nextval(${meta('run_numbers').inlined()})::integer`;

/** The numbers of the runs that are connected now. Each holds a lock that its end, however it comes, lets go. */
export const connectedRuns = ({ metadataSchema }: Database) => sql`
  SELECT objid::integer FROM pg_locks
  WHERE locktype = 'advisory' AND objsubid = 2 AND classid = ${lockClass('run', metadataSchema)}
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/** Keeps the runs that something still names: a hold, and each table's last load and last good one. */
function forgetOldRuns(db: Database): Sql {
  const [runs, holds, runTables] = [db.meta('runs'), db.meta('holds'), db.meta('run_tables')];
  // Without a pipeline's latest run, `finalize` would take an earlier one, which no one confirmed, for the latest.
  const latestWhereHeld = sql`
    SELECT max(run) FROM ${runs}
    WHERE command = 'load' AND pipeline IN (SELECT pipeline FROM ${runs} JOIN ${holds} USING (run))
    GROUP BY pipeline`;
  const isLastGoodLoad = sql`
    SELECT FROM ${runTables} AS kept
    WHERE kept.run = old.run AND old.command = 'load' AND kept.result = 'done' AND NOT EXISTS (
      SELECT FROM ${runTables} AS later JOIN ${runs} USING (run)
      WHERE (later.schema_name, later.table_name) = (kept.schema_name, kept.table_name)
        AND run > kept.run AND command = 'load' AND later.result = 'done')`;
  return sql`
    WITH forgotten AS (
      DELETE FROM ${runs} WHERE run IN (
        SELECT run FROM ${runs} AS old
        WHERE started_at < now() - make_interval(days => ${DAYS_KEPT})
          AND run <> ALL (ARRAY(
            SELECT run FROM ${holds} UNION SELECT last_run FROM ${db.meta('tables')}
            UNION ${connectedRuns(db)} UNION ${latestWhereHeld}))
          AND NOT EXISTS (${isLastGoodLoad})
        FOR UPDATE SKIP LOCKED)
      RETURNING run)
    DELETE FROM ${runTables} WHERE run = ANY (ARRAY(SELECT run FROM forgotten))`;
}

/** `startUpMillis` is how long ago the command started. */
export async function startRun(db: Database, settings: Settings, command: RunCommand, startUpMillis = 0): Promise<Run> {
  if (startUpMillis > HOURS_TO_CONNECT * HOUR_MILLIS) {
    throw new DatabaseFailure(
      `This load took over ${HOURS_TO_CONNECT} hours to connect, and could undo what other jobs wrote meanwhile`,
      'Run it again.',
    );
  }
  const { pipeline, effectiveAt } = settings;
  const { meta, metadataSchema } = db;
  return db.transaction(async (tx) => {
    const [, started] = await tx.commitWith([
      // Of two runs that start together, the later one then sees the other.
      lockForTransaction('pipeline', metadataSchema, pipeline),
      sql`
        INSERT INTO ${meta('runs')} (run, command, pipeline, load_time, overlapped)
        VALUES (
          ${nextRunNumber(db)}, ${command}, ${pipeline}, coalesce(${effectiveAt ?? null}::timestamptz, clock_timestamp()),
          EXISTS (
            SELECT FROM ${meta('runs')}
            WHERE command = 'load' AND pipeline = ${pipeline} AND finished_at IS NULL AND run IN (${connectedRuns(db)})))
        RETURNING run AS number, ${instantText(sql`load_time`)} AS "loadTime",
          ${STARTED_AT} AS "startedAt",
          pg_advisory_lock(${lockClass('run', metadataSchema)}, run)`,
      forgetOldRuns(db),
    ]);
    const { number, loadTime, startedAt } = started!.rows[0] as unknown as Run;
    return { number, loadTime, startedAt, commandStartedAt: startedAt - Math.floor(startUpMillis) };
  });
}

/** A note of a write is of use only to a load whose command started before it. */
const forgetOldWrites = (db: Database, run: Run, among = sql`true`) => sql`
  DELETE FROM ${db.meta('recent_writes')} WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM ${db.meta('recent_writes')}
    WHERE ${among} AND written_at < (
      SELECT least(now(), min(started_at)) - make_interval(hours => ${HOURS_TO_CONNECT}) FROM ${db.meta('runs')}
      WHERE run <> ${run.number} AND run IN (${connectedRuns(db)}))
    FOR UPDATE SKIP LOCKED))`;

/** For a load that goes on, perhaps for days, and still needs the notes of others. It costs nothing on its first day. */
export const forgetOwnOldWrites = (db: Database, run: Run) =>
  forgetOldWrites(
    db,
    run,
    sql`
      run = ${run.number} AND (
        SELECT started_at < now() - make_interval(hours => ${HOURS_TO_CONNECT}) FROM ${db.meta('runs')} WHERE run = ${run.number})`,
  );

export interface RunEnding {
  exitCode: number;
  /** It must hold no record's value or key. */
  error?: string;
}

/** `alongside` is stored with the ending, in the same round trip. */
export async function finishRun(db: Database, run: Run, { exitCode, error }: RunEnding, alongside: Sql[] = []) {
  const store = (text: string | undefined) =>
    db.together([
      ...alongside,
      sql`
        UPDATE ${db.meta('runs')} SET finished_at = now(), exit_code = ${exitCode}, error = ${text ?? null}
        WHERE run = ${run.number}`,
      forgetOldWrites(db, run),
    ]);
  await store(error?.replaceAll('\0', '?')).catch((refusal: unknown) => {
    // The error may name a stream or a field that the database's encoding cannot hold.
    if (error === undefined || !isDataError(refusal)) throw refusal;
    return store(error.replace(/[^ -~]/gu, '?'));
  });
}

/** The pipeline's latest load, or the load with that number. */
export async function findRun({ query, meta, hasBookkeeping }: Database, pipeline: string, number?: number) {
  if (!hasBookkeeping) return undefined;
  const { rows } = await query<{ run: number; overlapped: boolean }>(sql`
    SELECT run, overlapped FROM ${meta('runs')}
    WHERE command = 'load' AND ${number === undefined ? sql`pipeline = ${pipeline}` : sql`run = ${number}`}
    ORDER BY run DESC LIMIT 1`);
  return rows[0];
}
