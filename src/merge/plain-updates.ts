// When a whole table changes, every record updates a live row. Such a batch needs no plan.
import type { Transaction } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { type Table, anyDiffers, named, sameKey, slotted } from '../tables/table.js';
import type { MergeResult } from './merge.js';
import type { SideTable } from './side-table.js';
import { hashJoinsIfStale } from './stale-statistics.js';
import { type Staged, forTable, rowsOfRound } from './stage.js';

/** Some record was no update. The transaction must be rolled back, and the batch merged. */
export class NotAllUpdates extends Error {}

const [staged, stored] = [slotted('staged'), named('stored')];

/** For a batch of records that are whole, are no deletes and each have their own key, in a table with no history. */
export async function mergeAsUpdates(
  tx: Transaction,
  table: Table,
  source: Staged,
  sideTables: readonly SideTable[],
): Promise<MergeResult> {
  const { stage, columns, fill, count } = source;
  const value = forTable(table, 'staged');
  const assignments = columns.slice(table.key.length).map((column) => sql`${column.id} = ${value(column)}`);
  const rows = sql`(
    SELECT *, 'updated' AS action, true AS existed, NULL::xid AS stored_xmin 
    FROM ${rowsOfRound(stage.ref, sql`1`)} AS round)`;
  // A CASE has no statistics. Those from when few rows were live would have the planner read the stage for each.
  const isLive = sql`CASE WHEN ${stored(table.deletedAt)} IS NULL THEN true END`;
  const planner = hashJoinsIfStale(table, sideTables, count);
  const results = await tx.together([
    ...fill,
    ...planner.before,
    sql`
      UPDATE ${table.ref} AS stored SET ${sql.join(assignments)} FROM ${rows} AS staged
      WHERE ${sameKey(table, stored, staged)} AND ${isLive}
        AND ${anyDiffers(table.loaded.slice(table.key.length), staged, stored)}`,
  ]);
  if (results.at(-1)!.count !== count) throw new NotAllUpdates();

  const round = { planned: rows, decided: rows, source };
  const rest = [];
  for (const side of sideTables) {
    rest.push(...((await side.afterUpdates?.(tx, round)) ?? side.afterMerge?.(round) ?? []));
  }
  return { counts: new Map([['updated', count]]), rest: [...rest, ...planner.after, stage.drop()] };
}
