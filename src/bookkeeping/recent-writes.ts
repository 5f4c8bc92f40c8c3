// `_scd.recent_writes`: which keys a run wrote while some other load was connected. That load may have read its source
// earlier, and must not undo the write. A note lasts only as long as a load that began before it.
import { countOf } from '../postgres/count.js';
import type { Database } from '../postgres/database.js';
import { holdersOf, isSharedByOthers } from '../postgres/locks.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Run, loadsLock } from './runs.js';

function otherLoadIsConnected(db: Database): Sql {
  if (db.folderLock?.isAwaited()) return sql`true`;
  if (db.firstPid !== undefined) return sql`${db.firstPid} <> ANY ${holdersOf(...loadsLock(db))}`;
  // The one-row table keeps the question on Citus's coordinator, where the lock is.
  return sql`EXISTS (SELECT 1 FROM ${db.meta('format')} WHERE ${isSharedByOthers(...loadsLock(db))})`;
}

/** `hash` is that of a key in `rows`, which is all that follows FROM. */
export const noteKeysWritten = (db: Database, tableId: number, run: number, hash: Sql, rows: Sql) => sql`
  INSERT INTO ${db.meta('recent_writes')} (table_id, run, key_hash)
  SELECT ${tableId}::integer, ${run}::integer, ${hash} FROM ${rows} WHERE ${otherLoadIsConnected(db)}`;

/** A note with no hash stands for every row that the table has. */
export const noteRowsWritten = (db: Database, tableId: number, run: number) => sql`
  INSERT INTO ${db.meta('recent_writes')} (table_id, run)
  SELECT ${tableId}::integer, ${run}::integer WHERE ${otherLoadIsConnected(db)}`;

/** `hashes` is a query of each key's `former` hash and its `current` one. */
export const rehashKeysWritten = ({ meta }: Database, tableId: number, hashes: Sql) => sql`
  WITH hashes AS MATERIALIZED (${hashes})
  UPDATE ${meta('recent_writes')} SET key_hash = hashes.current FROM hashes
  WHERE table_id = ${tableId} AND key_hash = hashes.former`;

/** For a run that was undone. */
export const forgetWritesOf = ({ meta }: Database, tableId: number, run: number) =>
  sql`DELETE FROM ${meta('recent_writes')} WHERE table_id = ${tableId} AND run = ${run}`;

const notesOf = ({ meta }: Database, tableId: number, hashes: Sql) =>
  sql`${meta('recent_writes')} WHERE table_id = ${tableId} AND key_hash IN (${hashes})`;

/** `hashes` is a query. The keys are blocked, so no older extract can write them either. */
export const forgetKeysWritten = (db: Database, tableId: number, hashes: Sql) =>
  sql`DELETE FROM ${notesOf(db, tableId, hashes)}`;

export const countKeysWritten = (db: Database, tableId: number, hashes: Sql) =>
  countOf(db, notesOf(db, tableId, hashes));

const notesSince = ({ meta, folderLock }: Database, tableId: number, run: Run) => sql`
  ${meta('recent_writes')}
  WHERE table_id = ${tableId} AND run <> ${run.number}
    AND written_at > to_timestamp(${folderLock?.askedAt ?? run.startedAt} / 1000.0)`;

export interface WrittenSince {
  /** Null if no other run has written the table since. */
  allRows: boolean | null;
}

/** A query for one `WrittenSince`. */
export const writtenSince = (db: Database, tableId: number, run: Run) =>
  sql`SELECT bool_or(key_hash IS NULL) AS "allRows" FROM ${notesSince(db, tableId, run)}`;

/** A subquery of the hashes of the keys that other runs have written since `run` began. */
export const hashesWrittenSince = (db: Database, tableId: number, run: Run) =>
  sql`(SELECT key_hash FROM ${notesSince(db, tableId, run)} AND key_hash IS NOT NULL)`;
