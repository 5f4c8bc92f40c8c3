// Statistics from when a table was nearly empty make the planner expect one row in it, however much it has grown.
// It then reads a whole batch once for each stored row, and the time grows with the square of the rows.
import { type Sql, sql } from '../postgres/sql.js';
import { isOnCitus } from '../tables/distribution.js';
import type { Table } from '../tables/table.js';
import { type SideTable, versionsAmong } from './side-table.js';

/** Statistics that count fewer rows than this are not trusted, unless the table and the batch are both small. */
const FEW_ROWS = 100;
const FEW_BYTES = 64 * 1024;
const SMALL_BATCH_ROWS = 500;

/**
 * Wraps statements that join `batchRows` keys with a table and its side tables. If any of those has such statistics,
 * they run with hash joins, whose time does not depend on an estimate. Citus's workers would not get the setting.
 */
export function hashJoinsIfStale(table: Table, sideTables: readonly SideTable[], batchRows: number) {
  if (isOnCitus(table)) return { before: [], after: [] };
  const oidOf = (ref: Sql) => sql`${ref.inlined()}::regclass`;
  const history = versionsAmong(sideTables)?.ref;
  const tables = [
    table.ref,
    ...(history ? [history] : []),
    ...sideTables.flatMap((side) => side.joinedTable?.() ?? []),
  ];
  // A history's index of open versions can be nearly empty while the history is not. So can its indexes of runs, but
  // they are not unique, and no merge reads them.
  const partialIndexes = history
    ? sql` || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ${oidOf(history)} AND indisunique AND indpred IS NOT NULL)`
    : sql.empty;
  const isLarge = batchRows > SMALL_BATCH_ROWS ? sql`true` : sql`pg_relation_size(oid) > ${FEW_BYTES}`;
  return {
    before: [
      sql`
        SELECT set_config('enable_nestloop', 'off', true) FROM pg_class
        WHERE oid = ANY (ARRAY[${sql.join(tables.map(oidOf))}]::oid[]${partialIndexes})
          AND relpages > 0 AND reltuples < ${FEW_ROWS} AND ${isLarge}`,
    ],
    after: [sql`SET LOCAL enable_nestloop TO DEFAULT`],
  };
}
