import { type Sql, sql } from '../../postgres/sql.js';
import type { Column, ColumnRef } from '../../tables/table.js';

/** One spelling for each value: 1.0 and 1.00 are the same number, and the order of an object's members is no matter. */
function canonical({ type }: Column, value: Sql): Sql {
  if (type === 'json') return sql`${value}::jsonb`;
  const stored = sql`${value}::${sql.raw(type)}`;
  return type === 'numeric' ? sql`trim_scale(${stored})` : stored;
}

/** A hash of the values, which is the same for a staged record and for the row that it would become. */
export function digestOf(columns: Column[], side: ColumnRef): Sql {
  const values = sql.join(columns.map((column) => canonical(column, side(column))));
  return sql`sha256(convert_to(ROW(${values})::text, getdatabaseencoding()))`;
}
