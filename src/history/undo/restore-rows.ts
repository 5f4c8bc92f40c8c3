// Brings the table's rows back in line with a history from which a run has been taken out.
import { fromInstant } from '../../codecs/types.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { anyDiffers, nameList, named, sameKey, slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import { instant } from '../history.js';
import { readyToJoin } from './lookups.js';
import { storedStamp } from './stamp-log.js';
import { type UndoContext, touched } from './undo-context.js';

export type RowAction = 'reverted' | 'restored' | 'deleted' | 'removed';

const [stored, planned] = [named('stored'), slotted('planned')];

/** Whether the key should have a row, and with which stamp. It uses `last`, `stored` and the undone run's `note`. */
function wantedState({ history }: UndoContext): { hasRow: Sql; stamp: Sql } {
  const { table, mode, limits } = history;
  const last = history.version('last');
  const [exists, isNoted] = [sql`${stored(table.key[0]!)} IS NOT NULL`, sql`note.mark IS NOT NULL`];
  const stampBefore = sql`CASE WHEN ${isNoted} THEN note.stamp_before ELSE ${storedStamp(table)} END`;
  if (mode === 'ignore') {
    return { hasRow: sql`${last.from} IS NOT NULL`, stamp: sql`CASE WHEN touched.is_reverted THEN ${stampBefore} END` };
  }
  const wasPruned = limits.prunedBefore ? sql`${stampBefore} <= ${instant(limits.prunedBefore)}` : sql`false`;
  return {
    hasRow: sql`
      CASE WHEN ${last.from} IS NULL THEN ${exists} AND (${isNoted} AND ${wasPruned}) IS TRUE
           WHEN ${last.isLive} THEN true
           WHEN ${isNoted} THEN note.stamp_before IS NOT NULL
           ELSE ${exists} END`,
    stamp: sql`
      CASE WHEN ${last.from} IS NOT NULL AND ${last.isLive} THEN NULL
           ELSE coalesce(${stampBefore}, ${last.closedAt}, ${last.from}) END`,
  };
}

function planRows(context: UndoContext, plan: WorkTable, keys: Sql): Sql {
  const { history, stamps, marks } = context;
  const { table } = history;
  const last = history.version('last');
  const { hasRow, stamp } = wantedState(context);
  const exists = sql`${stored(table.key[0]!)} IS NOT NULL`;
  const wasLive = sql`${exists} AND ${stored(table.deletedAt)} IS NULL`;
  const hasVersion = sql`${last.from} IS NOT NULL`;
  const differs = sql`${hasVersion} AND ${anyDiffers(history.tracked, stored, last.value)}`;
  const action = sql`
    CASE WHEN NOT ${hasRow} THEN CASE WHEN ${exists} THEN 'removed' END
         WHEN (${stamp}) IS NULL AND NOT (${wasLive}) THEN 'restored'
         WHEN (${stamp}) IS NOT NULL AND ${wasLive} THEN 'deleted'
         WHEN NOT ${exists} OR ${differs} OR (${stamp}) IS DISTINCT FROM ${storedStamp(table)} THEN 'reverted' END`;
  const values = table.data.map((column) =>
    table.key.includes(column)
      ? touched(column)
      : sql`CASE WHEN ${hasVersion} THEN ${last.value(column)} ELSE ${stored(column)} END`,
  );
  return sql`
    INSERT INTO ${plan.ref}
    SELECT ${action}, ${exists}, ${stamp}, ${sql.join(values)}
    FROM ${keys} AS touched
    LEFT JOIN ${table.ref} AS stored ON ${sameKey(table, stored, touched)}
    LEFT JOIN ${history.lastVersion(touched)} AS last ON true
    LEFT JOIN ${stamps.noteOf(touched, marks.undone)} AS note ON true`;
}

/**
 * `deletes` are those that were taken out of keys which are not reverted. A row that is still there keeps its untracked
 * and metadata columns. Writing a row also voids its fingerprint, so no later load skips a record because of it.
 */
export function restoreRows(context: UndoContext, deletes: WorkTable): { statements: Sql[]; count: Sql; drop: Sql } {
  const { db, history, keys } = context;
  const { table, tracked } = history;
  const { ref, deletedAt } = table;
  const plan = new WorkTable(db, table, 'plan');
  // Postgres 13 takes an empty table for ten pages. After a UNION with `deletes`, it would scan the stored rows.
  const affected = sql`(
    SELECT touched.* FROM ${keys.ref} AS touched
    LEFT JOIN ${deletes.ref} AS gap ON ${sameKey(table, slotted('gap'), touched)} AND gap.is_last
    WHERE touched.is_reverted OR gap.is_last)`;
  const stamp = fromInstant(sql`planned.stamp`, deletedAt.type);
  const assignments = [
    ...tracked.map((column) => sql`${column.id} = ${planned(column)}`),
    sql`${deletedAt.id} = ${stamp}`,
  ];
  const isTheRow = sameKey(table, stored, planned);
  const statements = [
    ...plan.create([sql`action text`, sql`existed boolean`, sql`stamp timestamptz`, ...valueColumns(table.data)]),
    planRows(context, plan, affected),
    ...readyToJoin(plan, table),
    // Removing comes first, so that a value in a user's unique index is free again.
    sql`DELETE FROM ${ref} AS stored USING ${plan.ref} AS planned WHERE ${isTheRow} AND planned.action = 'removed'`,
    sql`
      UPDATE ${ref} AS stored SET ${sql.join(assignments)} FROM ${plan.ref} AS planned
      WHERE ${isTheRow} AND planned.existed AND planned.action <> 'removed'`,
    sql`
      INSERT INTO ${ref} (${nameList([...table.data, deletedAt])}) OVERRIDING SYSTEM VALUE
      SELECT ${valueList(table.data, planned)}, ${stamp} FROM ${plan.ref} AS planned
      WHERE NOT planned.existed AND planned.action IS NOT NULL`,
  ];
  const count = sql`SELECT action, count(*) FROM ${plan.ref} WHERE action IS NOT NULL GROUP BY action`;
  return { statements, count, drop: plan.drop() };
}
