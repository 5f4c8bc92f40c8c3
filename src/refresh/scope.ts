// `refresh_scope`: the columns that say which part of a table an extract covers.
import { UsageError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { Declaration } from '../schema/declaration.js';
import { columnName } from '../schema/identifiers.js';
import { type Column, type ColumnRef, type Table, named } from '../tables/table.js';

export function checkScope({ stream, fields }: Declaration, { refreshScope }: StreamSettings): void {
  const unknown = refreshScope.find((name) => !fields.some(({ column }) => column === columnName(name)));
  if (unknown === undefined) return;
  throw new UsageError(`refresh_scope names ${unknown}, which stream ${stream} does not have`, 'Name its fields.');
}

export const scopeColumns = ({ loaded }: Table, scope: string[]) =>
  loaded.filter(({ name }) => scope.map(columnName).includes(name));

/** Whether a row's values in `scope` occur together in `extract`, which is the rest of a query over `carried`. */
export function inScope({ key }: Table, scope: Column[], side: ColumnRef, extract: Sql): Sql {
  if (scope.length === 0) return sql`true`;
  // In an array NULL equals NULL, and unlike IS NOT DISTINCT FROM that can be hashed.
  const values = (of: ColumnRef) =>
    sql.join(scope.map((column) => (key.includes(column) ? of(column) : sql`ARRAY[${of(column)}]`)));
  return sql`(${values(side)}) IN (SELECT DISTINCT ${values(named('carried'))} ${extract})`;
}
