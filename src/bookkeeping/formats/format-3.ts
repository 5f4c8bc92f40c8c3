import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';

/** Takes the bookkeeping from format 2 to format 3. */
export const toFormat3 = ({ meta }: Database): Sql[] => [
  // How stream maps computed each table's fields.
  sql`ALTER TABLE ${meta('tables')} ADD COLUMN formulas jsonb NOT NULL DEFAULT '[]'`,

  // Each stream asks whether its name is that of a history. With a scan, a load would grow with the square of its streams.
  sql`CREATE INDEX tables_history_idx ON ${meta('tables')} (schema_name, (history ->> 'table'))`,
];
