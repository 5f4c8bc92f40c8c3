import type { Database } from './database.js';
import { type Sql, sql } from './sql.js';

/** `rows` is all that follows FROM. */
export async function countOf(db: Database, rows: Sql): Promise<number> {
  return (await db.together([sql`SELECT count(*) FROM ${rows}`]))[0]!.rows[0]!.count as number;
}
