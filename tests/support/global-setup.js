import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from './postgres.js';
import { findPostgres, findProgram } from './programs.js';

const SETTINGS = {
  fsync: 'off',
  full_page_writes: 'off',
  max_wal_size: '256MB',
  // Awkward on purpose: no result may depend on them.
  TimeZone: 'Asia/Kathmandu',
  DateStyle: 'SQL, DMY',
};

/** Provides the shared test database, and names it to the workers in variables that environment.js and database.ts read. */
export default async function setUp() {
  const givenUrl = process.env.TEST_CITUS_URL || process.env.TEST_DATABASE_URL;
  if (givenUrl) {
    process.env.SCD_TEST_URL = givenUrl;
  } else if (findPostgres()) {
    const server = await startPostgres({ settings: SETTINGS });
    process.env.SCD_TEST_SERVER = server.url;
    globalThis.removeTestDatabase = server.stop;
  } else {
    await prepareEmbedded();
    return;
  }
  const missing = ['openssl', 'pgbouncer'].filter((name) => !findProgram(name));
  if (!findPostgres()) missing.push("PostgreSQL's server programs");
  if (missing.length > 0) say(`Not found: ${missing.join(', ')}. The tests that need them cannot run.`);
}

async function prepareEmbedded() {
  const problem = 'No PostgreSQL server programs were found, and TEST_DATABASE_URL is not set';
  if (process.env.REQUIRE_SERVER === '1') throw new Error(`${problem}, but REQUIRE_SERVER=1.`);
  say(`${problem}. Running on embedded PGlite, and skipping the tests that need a server.`);

  const folder = mkdtempSync(join(tmpdir(), 'scd-'));
  process.env.SCD_TEST_FOLDER = folder;
  globalThis.removeTestDatabase = () => rmSync(folder, { recursive: true, force: true });
  // A first start takes seconds, so it is done once, and each worker copies the result.
  mkdirSync(join(folder, 'template'));
  const { PGlite } = await import('@electric-sql/pglite');
  await (await PGlite.create(join(folder, 'template', 'target-scd-data'))).close();
}

function say(text) {
  process.stderr.write(`\n${text}\n`);
}
