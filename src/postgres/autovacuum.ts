// For a new table that gets its indexes once it is filled. Autovacuum has nothing to remove from it, and the statement
// that makes an index would wait a second for it to yield.
import { type Sql, sql } from './sql.js';

export const pauseAutovacuum = (table: Sql): Sql => sql`ALTER TABLE ${table} SET (autovacuum_enabled = off)`;

export const resumeAutovacuum = (table: Sql): Sql => sql`ALTER TABLE ${table} RESET (autovacuum_enabled)`;
