// `_scd.recent_writes`: what each run wrote to each table, and when. A load whose command started earlier may have read
// its source earlier too, and must not undo the write. Every write is noted, as that load may not have connected yet.
import { countOf } from '../postgres/count.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { Run } from './runs.js';

/** `hash` is that of a key in `rows`, which is all that follows FROM. One array could not hold the largest delete. */
export const noteKeysWritten = ({ meta }: Database, tableId: number, run: number, hash: Sql, rows: Sql) => sql`
  INSERT INTO ${meta('recent_writes')} (table_id, run, key_hashes)
  SELECT ${tableId}::integer, ${run}::integer, array_agg(hash) FROM (SELECT ${hash} AS hash FROM ${rows}) AS hashed
  GROUP BY hash & 7`;

/** A note with no hashes stands for every row that the table has. Send it in the transaction that added the rows. */
export const noteRowsWritten = ({ meta }: Database, tableId: number, run: number) =>
  sql`INSERT INTO ${meta('recent_writes')} (table_id, run) VALUES (${tableId}, ${run})`;

/** `hashes` is a query of each key's `former` hash and its `current` one. A key that has no row is forgotten. */
export const rehashKeysWritten = ({ meta }: Database, tableId: number, hashes: Sql) => sql`
  WITH hashes AS MATERIALIZED (${hashes}),
    notes AS (
      DELETE FROM ${meta('recent_writes')} WHERE table_id = ${tableId} AND key_hashes IS NOT NULL
      RETURNING run, written_at, key_hashes)
  INSERT INTO ${meta('recent_writes')} (table_id, run, written_at, key_hashes)
  SELECT ${tableId}::integer, run, written_at, array_agg(hashes.current)
  FROM (SELECT run, written_at, unnest(key_hashes) AS former FROM notes) AS noted JOIN hashes USING (former)
  GROUP BY run, written_at`;

/** For keys whose hashes are no longer known. Each note then stands for every row. */
export const widenKeysWritten = ({ meta }: Database, tableId: number) =>
  sql`UPDATE ${meta('recent_writes')} SET key_hashes = NULL WHERE table_id = ${tableId} AND key_hashes IS NOT NULL`;

/** For a table that was dropped. */
export const forgetWrites = ({ meta }: Database, tableId: number) =>
  sql`DELETE FROM ${meta('recent_writes')} WHERE table_id = ${tableId}`;

/** For a run that was undone. */
export const forgetWritesOf = ({ meta }: Database, tableId: number, run: number) =>
  sql`DELETE FROM ${meta('recent_writes')} WHERE table_id = ${tableId} AND run = ${run}`;

/**
 * A WITH clause whose `found` has each `hash` in the table's notes that the query `hashes` gives, with its time. Citus
 * joins a table on its coordinator only with rows that it has fetched first.
 */
const findNoted = ({ meta }: Database, tableId: number, hashes: Sql) => sql`
  WITH given AS MATERIALIZED (${hashes}), found AS (
    SELECT * FROM (
      SELECT written_at, unnest(key_hashes) AS hash FROM ${meta('recent_writes')} WHERE table_id = ${tableId}) AS noted
    WHERE hash IN (TABLE given))`;

/** The keys are blocked, so no older extract can write them either. */
export const forgetKeysWritten = (db: Database, tableId: number, hashes: Sql) => sql`
  ${findNoted(db, tableId, hashes)}
  UPDATE ${db.meta('recent_writes')} AS notes
  SET key_hashes = ARRAY(SELECT unnest(key_hashes) EXCEPT SELECT unnest(erased.hashes))
  FROM (SELECT written_at, array_agg(hash) AS hashes FROM found GROUP BY written_at) AS erased
  WHERE table_id = ${tableId} AND notes.written_at = erased.written_at AND key_hashes IS NOT NULL`;

export const countKeysWritten = (db: Database, tableId: number, hashes: Sql) =>
  countOf(db, sql`(${findNoted(db, tableId, hashes)} TABLE found) AS found`);

/** A note whose time is still to come is from a clock that has since been set back. */
const notesSince = ({ meta }: Database, tableId: number, run: Run) => sql`
  ${meta('recent_writes')}
  WHERE table_id = ${tableId} AND run <> ${run.number}
    AND written_at BETWEEN to_timestamp(${run.commandStartedAt} / 1000.0) AND statement_timestamp()`;

export interface WrittenSince {
  /** Null if no other run has written the table since. */
  allRows: boolean | null;
}

/** A query for one `WrittenSince`. */
export const writtenSince = (db: Database, tableId: number, run: Run) =>
  sql`SELECT bool_or(key_hashes IS NULL) AS "allRows" FROM ${notesSince(db, tableId, run)}`;

/** A subquery of the hashes of the keys that other runs have written since the command of `run` started. */
export const hashesWrittenSince = (db: Database, tableId: number, run: Run) =>
  sql`(SELECT unnest(key_hashes) FROM ${notesSince(db, tableId, run)})`;

/** Whether the row under `alias` is from the first of those writes, or a later one. Citus's nodes count theirs apart. */
export const isWrittenSince = (db: Database, tableId: number, run: Run, alias: string) =>
  sql`age(${sql.raw(alias)}.xmin) <= (SELECT max(age(xmin)) FROM ${notesSince(db, tableId, run)})`;
