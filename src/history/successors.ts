import { type Sql, sql } from '../postgres/sql.js';
import { nameList } from '../tables/table.js';
import type { History, Version } from './history.js';

/** Every version, with the start of its key's next one as `_sdc_next_from`. */
export function withSuccessors({ ref, table, column }: History): Sql {
  const inOrder = sql`PARTITION BY ${nameList(table.key)} ORDER BY ${column.from}, ${column.revision}`;
  return sql`(SELECT *, lead(${column.from}) OVER (${inOrder}) AS _sdc_next_from FROM ${ref})`;
}

/** For a row of `withSuccessors`: it is closed, and no version starts when it ends. */
export const precedesGap = ({ isOpen, to }: Version) =>
  sql`(NOT ${isOpen} AND (_sdc_next_from IS NULL OR _sdc_next_from > ${to}))`;
