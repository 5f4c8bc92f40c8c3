// What a database holds, read with plain SQL.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { STREAMS } from './source.js';

/** Temporary tables are the server's to remove: with their session, or by autovacuum after a crash. */
const RELATIONS = `
  SELECT nspname || '.' || relname AS name, relkind FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
  WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND nspname !~ '^pg_(toast|temp)' ORDER BY 1`;

/** For each stream, its table's rows. A table that is not there has none. */
export async function storedRows(lab, database) {
  const relations = await lab.query(database, RELATIONS);
  const columns = STREAMS.map(({ name }) => {
    const exists = relations.some((relation) => relation.name === `public.${name}`);
    return `coalesce(${exists ? `(SELECT json_agg(t) FROM ${name} AS t)` : 'NULL'}, '[]'::json) AS ${name}`;
  });
  return Object.values((await lab.query(database, `SELECT ${columns.join()}`))[0]);
}

/** By name, a digest of the rows of each loaded table and of its history. */
export async function digests(lab, database) {
  const relations = await lab.query(database, RELATIONS);
  const loaded = relations.filter(({ name, relkind }) => relkind === 'r' && name.startsWith('public.'));
  const columns = loaded.map(({ name }) => {
    // A revision only orders versions. Its value depends on the number of the run.
    const order = name.endsWith('__history') ? 'id, _sdc_valid_from, _sdc_revision' : 'id';
    const row = `ROW(id, region, note, amount, updated_at, ${name.endsWith('__history') ? HISTORY : '_sdc_deleted_at'})`;
    return `(SELECT count(*) || ' rows, ' || md5(string_agg(${row}::text, '' ORDER BY ${order})) FROM ${name}) AS "${name}"`;
  });
  return (await lab.query(database, `SELECT ${columns.join()}`))[0];
}

/** The `digests`, and how many tables or indexes there are of every other name. */
export async function snapshot(lab, database) {
  const counts = {};
  // A crash makes a sequence skip, so a table's id, which ends the names of its work tables, can differ.
  const names = (await lab.query(database, RELATIONS)).map(({ name }) => name.replace(/_\d+(?=_|$)/, '_N'));
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return { ...counts, ...(await digests(lab, database)) };
}

const HISTORY = '_sdc_valid_from, _sdc_valid_to, _sdc_is_deleted';
const SESSIONS_END_WITHIN_MILLIS = 20_000;

/** The server takes a moment to notice that a client is gone. Until then, a COMMIT that it has can still succeed. */
export async function lingeringSessions(lab) {
  const lingering = `
    SELECT 'session ' || pid AS name FROM pg_stat_activity WHERE usename = 'loader'
    UNION ALL SELECT 'lock of ' || pid FROM pg_locks WHERE locktype = 'advisory'`;
  const deadline = performance.now() + SESSIONS_END_WITHIN_MILLIS;
  for (;;) {
    const found = await lab.query('postgres', lingering);
    if (found.length === 0 || performance.now() > deadline) return found.map(({ name }) => name);
    await sleep(20);
  }
}

const DURABLE = 'fingerprints|held|lastwords|stamps|corrections';

/** Files and work tables that should have gone with their run. */
export async function leftovers(lab, database, temporaryTables) {
  const relations = (await lab.query(database, RELATIONS)).filter(({ relkind }) => relkind === 'r');
  // A role with no temporary tables keeps the keys of a run in unlogged ones, which the next run drops.
  const lasting = temporaryTables ? new RegExp(`_(${DURABLE})_`) : new RegExp(`_(${DURABLE}|seen|tally|late|moved)_`);
  const work = relations.map(({ name }) => name).filter((name) => name.startsWith('_scd.scd_') && !lasting.test(name));
  return [...work, ...readdirSync(lab.workFolder)];
}
