import { createHash } from 'node:crypto';
import { type Sql, sql } from './sql.js';

const digest = (parts: string[]) =>
  createHash('sha256')
    .update(JSON.stringify(['target-scd', ...parts]))
    .digest();

const lockKey = (parts: string[]) => sql`${digest(parts).readBigInt64BE().toString()}::bigint`;

/** Held until the connection ends, so a loader that is killed leaves no lock behind. */
export const lockForSession = (...parts: string[]): Sql => sql`SELECT pg_advisory_lock(${lockKey(parts)})`;

/** Its one row says whether the lock was `taken`. It is given back if `isTooEarly` is true once it is held. */
export const tryLockForSession = (parts: string[], isTooEarly: Sql): Sql => sql`
  SELECT CASE
    WHEN NOT pg_try_advisory_lock(${lockKey(parts)}) THEN false
    WHEN ${isTooEarly} THEN NOT pg_advisory_unlock(${lockKey(parts)})
    ELSE true END AS taken`;

export const unlockForSession = (...parts: string[]): Sql => sql`SELECT pg_advisory_unlock(${lockKey(parts)})`;

export const lockForTransaction = (...parts: string[]): Sql => sql`SELECT pg_advisory_xact_lock(${lockKey(parts)})`;

/** The first half of a two-part lock key, which `pg_locks` shows as `classid`. */
export const lockClass = (...parts: string[]): number => digest(parts).readUInt32BE() >>> 1;

/** Whether another session has the lock, or a share in it. This is much cheaper than reading `pg_locks`. */
export const isSharedByOthers = (...parts: string[]): Sql =>
  sql`CASE WHEN pg_try_advisory_lock(${lockKey(parts)}) THEN NOT pg_advisory_unlock(${lockKey(parts)}) ELSE true END`;

/** Waits until no other session has the lock. */
export const passLock = (...parts: string[]): Sql =>
  sql`SELECT pg_advisory_lock(${lockKey(parts)}), pg_advisory_unlock(${lockKey(parts)})`;

/** A subquery of the processes that have the lock, or a share in it. */
export function holdersOf(...parts: string[]): Sql {
  const key = digest(parts);
  return sql`(
    SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND classid = ${key.readUInt32BE(0)}::oid AND objid = ${key.readUInt32BE(4)}::oid
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`;
}
