import { sql } from '../../src/postgres/sql.js';
import { hasServer, openSession, testIf } from './database.js';
import { unlessCitus } from './distribution.js';

async function hasIcu() {
  const session = await openSession();
  const icu = sql`SELECT FROM pg_collation WHERE collprovider = 'i' LIMIT 1`;
  return (await session.query(icu).finally(() => session.close())).count > 0;
}

export const CREATE_CASELESS = `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`;

/** For tests of that collation. Citus distributes by no column that has it. */
export const caselessTest = unlessCitus(testIf(hasServer && (await hasIcu()), 'a server built with ICU'));
