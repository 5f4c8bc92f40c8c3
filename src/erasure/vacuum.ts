// A deleted row's bytes stay in the table's files, and its values in the planner's samples, until both are rewritten.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../postgres/database.js';
import { SqlState, describeError, isDatabaseError } from '../postgres/errors.js';
import { type Sql, sql } from '../postgres/sql.js';

const CATALOGS = ['pg_statistic', 'pg_statistic_ext_data'].map((name) => sql.id('pg_catalog', name));
const PATIENCE_MILLIS = 3000;
const POLL_MILLIS = 100;

/** What could still see the rows that `transaction` deleted. Postgres copies such rows into a table's new file. */
async function readersOf({ session }: Database, transaction: string): Promise<string[]> {
  const isOlder = (xid: Sql) => sql`age(${xid}) >= age(${transaction}::xid)`;
  const { rows } = await session.query<{ reader: string }>(sql`
    SELECT 'an open transaction (process ' || pid || ')' AS reader FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND (${isOlder(sql`backend_xid`)}
           OR ${isOlder(sql`backend_xmin`)} AND (datname IS NULL OR datname = current_database()))
    UNION ALL
    SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE ${isOlder(sql`xmin`)}
    UNION ALL
    SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts WHERE ${isOlder(sql`transaction`)}`);
  return rows.map(({ reader }) => reader);
}

/** On a busy server some short transaction is always open, so those get a moment to end. */
async function waitForReaders(db: Database, transaction: string): Promise<string[]> {
  for (let waited = 0; ; waited += POLL_MILLIS) {
    const readers = await readersOf(db, transaction);
    if (readers.length === 0 || waited >= PATIENCE_MILLIS) return readers;
    await sleep(POLL_MILLIS);
  }
}

/** The table and its partitions. */
const treeOf = (table: Sql) =>
  sql`SELECT ${table.inlined()}::regclass::oid UNION SELECT relid FROM pg_partition_tree(${table.inlined()})`;

/** Gives the reason if the table was not rewritten. */
async function rewrite({ session }: Database, table: Sql): Promise<string | undefined> {
  const files = async () => {
    const query = sql`SELECT pg_relation_filenode(oid)::bigint AS file FROM (${treeOf(table)}) AS tree (oid)`;
    return (await session.query<{ file: number | null }>(query)).rows.flatMap(({ file }) => file ?? []);
  };
  const before = await files();
  try {
    await session.script([sql`VACUUM FULL ${table}`]);
  } catch (error) {
    if (!isDatabaseError(error)) throw error;
    return error.code === SqlState.LockNotAvailable ? 'an open transaction holds a lock on it' : describeError(error);
  }
  // Without the right to, VACUUM only warns.
  return (await files()).some((file) => before.includes(file)) ? 'this role does not own it' : undefined;
}

/** ANALYZE leaves the statistics of a table or partition that is now empty as they were. Gives those that stay. */
async function resample({ session }: Database, table: Sql): Promise<string[]> {
  await session.script([sql`ANALYZE ${table}`]);
  const { rows } = await session.query<{ oid: number; name: string }>(sql`
    SELECT c.oid::bigint, c.oid::regclass::text AS name FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE c.oid IN (${treeOf(table)}) AND c.reltuples <= 0
      AND EXISTS (SELECT FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname)`);
  if (rows.length === 0) return [];
  const emptied = sql`${rows.map(({ oid }) => oid)}::oid[]`;
  try {
    await session.script([
      sql`
        DELETE FROM pg_statistic WHERE starelid = ANY (${emptied})
          OR starelid IN (SELECT indexrelid FROM pg_index WHERE indrelid = ANY (${emptied}))`,
      sql`DELETE FROM pg_statistic_ext_data WHERE stxoid IN (SELECT oid FROM pg_statistic_ext WHERE stxrelid = ANY (${emptied}))`,
    ]);
    return [];
  } catch (error) {
    if (!isDatabaseError(error, SqlState.InsufficientPrivilege)) throw error;
    return rows.map(({ name }) => name);
  }
}

/** Takes what `transaction` deleted out of the files of `tables`, and says what it could not. */
export async function vacuumAway(db: Database, tables: Sql[], transaction: string): Promise<string[]> {
  const left: string[] = [];
  const readers = await waitForReaders(db, transaction);
  if (readers.length > 0) return [`all of them, because ${readers.join(' and ')} could still read the erased rows`];
  for (const table of tables) {
    const why = await rewrite(db, table);
    if (why) left.push(`those in ${table.inlined()}, because ${why}`);
    for (const name of why ? [] : await resample(db, table)) {
      left.push(`the planner's samples of ${name}, which is now empty, because only a superuser can delete them`);
    }
  }
  const { rows } = await db.session.query<{ now: string }>(sql`SELECT (txid_current() % 4294967296)::text AS now`);
  const laterReaders = await waitForReaders(db, rows[0]!.now);
  if (laterReaders.length > 0)
    left.push(`old planner samples, because ${laterReaders.join(' and ')} could still read them`);
  for (const catalog of CATALOGS) {
    const why = await rewrite(db, catalog);
    if (why) left.push(`old planner samples in ${catalog.inlined()}, because ${why}`);
  }
  if (db.hasCitus)
    left.push("old planner samples on Citus's workers, where VACUUM FULL pg_statistic must be run on each");
  return left;
}
