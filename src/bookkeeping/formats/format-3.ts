import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';

/** Takes the bookkeeping from format 2 to format 3, which knows how stream maps computed each table's fields. */
export const toFormat3 = ({ meta }: Database): Sql[] => [
  sql`ALTER TABLE ${meta('tables')} ADD COLUMN formulas jsonb NOT NULL DEFAULT '[]'`,
];
