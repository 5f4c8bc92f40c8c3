import { UsageError } from '../common/errors.js';
import type { CatalogColumn } from '../postgres/catalog.js';
import { type Sql, sql } from '../postgres/sql.js';
import { readLiteral } from '../tables/literal.js';
import { columnName, label } from '../tables/names.js';
import type { Table } from '../tables/table.js';

export interface Condition {
  column: string;
  operator: '=' | '<' | '>';
  value: string;
  /** It was given as `--key`. */
  isKey: boolean;
}

/** A column and what its value must be. */
export interface ColumnFilter {
  column: CatalogColumn;
  equals: Sql[];
  test(value: Sql): Sql;
}

export function findNamed(table: Table, columns: CatalogColumn[], name: string): CatalogColumn {
  const column = columns.find((candidate) => candidate.name === columnName(name));
  if (column) return column;
  // The name is not quoted back: with its `=` misplaced, it could be the very value that is to be erased.
  const names = columns.map((candidate) => candidate.name).join(', ');
  throw new UsageError(`A column that was named is not in table ${label(table)}`, `Its columns are ${names}.`);
}

/** A column must equal any of its values, and lie within all of its bounds. */
export function readFilter(table: Table, columns: CatalogColumn[], conditions: Condition[]): ColumnFilter[] {
  const named = conditions.map((condition) => ({ ...condition, found: findNamed(table, columns, condition.column) }));
  const stray = named.find(({ isKey, found }) => isKey && !table.key.some(({ name }) => name === found.name));
  if (stray) {
    const key = table.key.map(({ name }) => name).join(', ');
    throw new UsageError(
      `Column ${stray.found.name} is not in the key (${key}) of ${label(table)}`,
      'Use --where for it.',
    );
  }
  return [...new Set(named.map(({ found }) => found))].map((column) => {
    const own = named.filter(({ found }) => found === column);
    const literal = ({ value }: Condition) => readLiteral(column, value).sql;
    const equals = own.filter(({ operator }) => operator === '=').map(literal);
    const bounds = own.filter(({ operator }) => operator !== '=').map((c) => sql`${sql.raw(c.operator)} ${literal(c)}`);
    const test = (value: Sql) =>
      sql.and(
        [...(equals.length > 0 ? [sql`IN (${sql.join(equals)})`] : []), ...bounds].map((tail) => sql`${value} ${tail}`),
      );
    return { column, equals, test };
  });
}

/** Whether a row under `alias` matches. */
export const matches = (filter: ColumnFilter[], alias: string) =>
  sql.and(filter.map((part) => part.test(sql`${sql.raw(alias)}.${sql.id(part.column.name)}`)));

/** The keys that the conditions spell out in full, whether or not any row has them, as a query. */
export function spelledKeys({ key }: Table, conditions: Condition[], filter: ColumnFilter[]): Sql | undefined {
  const onlyKeys = conditions.every(({ isKey, operator }) => isKey && operator === '=');
  if (!onlyKeys || filter.length !== key.length) return undefined;
  const parts = key.map(({ name, slot }) => {
    const { equals } = filter.find(({ column }) => column.name === name)!;
    return sql`(VALUES ${sql.join(equals.map((value) => sql`(${value})`))}) AS ${sql.raw(`given_${slot} (${slot})`)}`;
  });
  return sql`SELECT * FROM ${sql.join(parts)}`;
}
