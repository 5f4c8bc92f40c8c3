// What a full refresh lacks, measured for the guard, with the means to apply or hold it. Tables with a key and tables
// without one differ only here.
import type { History } from '../history/history.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Column, SYNC_STARTED_AT, type Table, named } from '../tables/table.js';
import { HeldKeys, type HoldTerms } from './holds.js';
import type { Memory } from './memory.js';
import { type Deletion, countOf, deleteKeys, deleteRows, findMissing, fromEarlierRuns } from './missing.js';
import type { SeenKeys } from './seen-keys.js';

export interface Shortfall {
  missing: number;
  /** What the guard weighs: `lost` of `live`. */
  lost: number;
  live: number;
  keyless?: HoldTerms['keyless'];
  apply(how: Deletion & { mark: number }): Promise<void>;
  /** `byGuard`: the rows that this run added must not count next time, or a retry would pass. */
  hold(byGuard: boolean): Sql[];
  cleanUp: Sql[];
}

export const NO_SHORTFALL: Shortfall = {
  missing: 0,
  lost: 0,
  live: 0,
  apply: () => Promise.resolve(),
  hold: () => [],
  cleanUp: [],
};

export interface Extract {
  table: Table;
  scope: Column[];
  /** How many more rows are live than before the run. */
  added: number;
}

export async function keyedShortfall(
  db: Database,
  extract: Extract,
  history: History | undefined,
  seen: SeenKeys,
  hasHold: boolean,
) {
  const { table, scope, added } = extract;
  const { keys, count, live } = await findMissing(db, table, history, seen.work.ref, scope);
  const held = new HeldKeys(db, table);
  const discounts = hasHold && count > 0;
  const addedWhileHeld = sql`${table.ref} AS stored WHERE ${table.deletedAt.id} IS NULL AND ${held.wasAdded(named('stored'))}`;
  return {
    missing: count,
    lost: discounts ? await held.countForGuard(keys.ref) : count,
    live: live - added - (discounts ? await countOf(db, addedWhileHeld) : 0),
    apply: (how) => deleteKeys(db, table, history, keys.ref, how),
    hold: (byGuard) => held.replace(hasHold, keys.ref, byGuard ? seen.added : undefined),
    cleanUp: [keys.drop()],
  } satisfies Shortfall;
}

/** Every row of an earlier run is missing, so the guard weighs the drop in live rows. */
export async function keylessShortfall(
  db: Database,
  { table, scope, added }: Extract,
  { lastSync, discountedSyncs }: Memory,
) {
  const count = (where: Sql) => countOf(db, sql`${table.ref} AS stored WHERE ${where}`);
  const counts = sql`(${sql.id(SYNC_STARTED_AT)} = ANY (${discountedSyncs}::bigint[])) IS NOT TRUE`;
  const earlier = fromEarlierRuns(table, lastSync, scope);
  const missing = await count(earlier);
  const replaced = discountedSyncs.length > 0 ? await count(sql`${earlier} AND ${counts}`) : missing;
  return {
    missing,
    lost: replaced - added,
    live: scope.length > 0 ? await count(sql`${fromEarlierRuns(table, lastSync, [])} AND ${counts}`) : replaced,
    keyless: { sync: lastSync, scope: scope.map(({ name }) => name), lost: replaced - added },
    apply: async (how) => {
      await db.session.script([deleteRows(table, how, earlier)]);
    },
    hold: () => [],
    cleanUp: [],
  } satisfies Shortfall;
}
