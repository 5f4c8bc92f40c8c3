import type { Settings } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import { isDataError } from '../postgres/errors.js';
import { lockClass, lockForTransaction, shareLockForSession } from '../postgres/locks.js';
import { type Sql, sql } from '../postgres/sql.js';

const DAYS_KEPT = 90;

/** `load` is also what the command `run` does. */
export type RunCommand = 'load' | 'finalize' | 'migrate' | 'undo' | 'prune' | 'import-history' | 'erase';

export interface Run {
  number: number;
  /** In the form of `toInstant`. */
  loadTime: string;
  /** The database's clock, in milliseconds. */
  startedAt: number;
  /** The same clock now, or a little before. */
  now: () => number;
  /** The ids of the tables that other loads added rows to while its tap could read, and it was not yet connected. */
  overtakenIn?: Set<number>;
}

/** A timestamptz in the form of `toInstant`. */
export const instantText = (time: Sql) => sql`to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;

/** The database's clock, as `Run` has it. */
export const CLOCK_MILLIS = sql`(extract(epoch FROM clock_timestamp()) * 1000)::bigint`;

export const nextRunNumber = ({ meta }: Database) => sql`nextval(${meta('run_numbers').inlined()})::integer`;

/** The numbers of the runs that are connected now. Each holds a lock that its end, however it comes, lets go. */
export const connectedRuns = ({ metadataSchema }: Database) => sql`
  SELECT objid::integer FROM pg_locks
  WHERE locktype = 'advisory' AND objsubid = 2 AND classid = ${lockClass('run', metadataSchema)}
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/** Whether the row under `alias` was written after the run began. Each of Citus's nodes counts its own transactions. */
export const isWrittenAfterStart = ({ meta }: Database, { number }: Run, alias: string) =>
  sql`age(${sql.raw(alias)}.xmin) < (SELECT age(xmin) FROM ${meta('runs')} WHERE run = ${number})`;

/** Every connected load has a share in this lock. */
export const loadsLock = ({ metadataSchema }: Database) => ['loads', metadataSchema];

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

export function startRun(db: Database, { pipeline, effectiveAt }: Settings, command: RunCommand): Promise<Run> {
  const { meta, metadataSchema } = db;
  return db.transaction(async (tx) => {
    const results = await tx.commitWith([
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
          (extract(epoch FROM started_at) * 1000)::bigint AS "startedAt",
          pg_advisory_lock(${lockClass('run', metadataSchema)}, run)`,
      forgetOldRuns(db),
      ...(command === 'load' ? [shareLockForSession(...loadsLock(db))] : []),
      sql`SELECT ${CLOCK_MILLIS} AS now`,
    ]);
    const { number, loadTime, startedAt } = results[1]!.rows[0] as unknown as Run;
    const offset = (results.at(-1)!.rows[0]!.now as number) - performance.now();
    return { number, loadTime, startedAt, now: () => Math.floor(offset + performance.now()) };
  });
}

/** A note of a write is of use only to a run that began before it. */
const forgetOldWrites = (db: Database, run: Run) => sql`
  DELETE FROM ${db.meta('recent_writes')} WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM ${db.meta('recent_writes')}
    WHERE written_at < (
      SELECT least(now(), min(started_at)) FROM ${db.meta('runs')}
      WHERE run <> ${run.number} AND run IN (${connectedRuns(db)}))
    FOR UPDATE SKIP LOCKED))`;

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
      ...(db.folderLock?.isAwaited() ? [] : [forgetOldWrites(db, run)]),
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
