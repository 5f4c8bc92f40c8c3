// For a new table that gets its indexes once it is filled. Autovacuum has nothing to remove from it, and the statement
// that makes an index would wait a second for it to yield.
import { type Sql, sql } from './sql.js';

/** Postgres keeps the spelling, which tells our setting from a user's `off` or `false`. */
const PAUSED = 'autovacuum_enabled=n';

export const pauseAutovacuum = (table: Sql): Sql => sql`ALTER TABLE ${table} SET (${sql.raw(PAUSED)})`;

export const resumeAutovacuum = (table: Sql): Sql => sql`ALTER TABLE ${table} RESET (autovacuum_enabled)`;

/** For a row of pg_class. */
export const IS_AUTOVACUUM_PAUSED = sql`coalesce(${PAUSED} = ANY (reloptions), false)`;
