// What a full refresh lacks, measured for the guard, with the means to apply or hold it. Tables with a key and tables
// without one differ only here.
import { countOf } from '../postgres/count.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Column, SYNC_STARTED_AT, type Table, named } from '../tables/table.js';
import { HeldKeys, type HoldTerms } from './holds.js';
import type { Memory } from './memory.js';
import { type Deletion, type Search, deleteKeys, deleteRows, findMissing, fromEarlierRuns } from './missing.js';
import type { SeenKeys } from './seen-keys.js';

export interface Shortfall {
  missing: number;
  /** What the guard weighs: `lost` of `live`. */
  lost: number;
  live: number;
  keyless?: HoldTerms['keyless'];
  apply(how: Deletion & { mark: number }): Promise<unknown>;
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

/** What the run's records did. */
export interface RecordCounts {
  inserted: number;
  returned: number;
  deleted: number;
}

export interface Extract {
  table: Table;
  scope: Column[];
  written: RecordCounts;
}

export async function keyedShortfall(db: Database, extract: Extract & Search, seen: SeenKeys, hasHold: boolean) {
  const { table, history, written } = extract;
  const { liveBefore } = extract.census;
  // The delete of an unknown key takes away no live row, and the run's counts do not tell it from the others.
  const gain = written.deleted === 0 ? written.inserted + written.returned : undefined;
  const liveNow = gain === undefined || liveBefore === undefined ? undefined : liveBefore + gain;
  const { keys, count, live } = await findMissing(db, extract, seen, liveNow);
  const held = new HeldKeys(db, table);
  const added = count === 0 ? 0 : (gain ?? (await countOf(db, sql`${seen.added} AS added`)) - written.deleted);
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
  { table, scope, written: { inserted: added } }: Extract,
  { lastSync, discountedSyncs }: Memory,
) {
  const sync = sql.id(SYNC_STARTED_AT);
  // Each refresh that was not applied left one more copy of the source. The largest copy is what this one replaces.
  const measure = async (where: Sql) => {
    const { rows } = await db.session.query<{ all: number; largest: number }>(sql`
      SELECT coalesce(sum(count), 0)::bigint AS all, coalesce(max(count), 0) AS largest FROM (
        SELECT count(*) FROM ${table.ref} AS stored WHERE ${where}
        GROUP BY CASE WHEN ${sync} = ANY (${discountedSyncs}::bigint[]) THEN ${sync} END
      ) AS copies`);
    return rows[0]!;
  };
  const earlier = fromEarlierRuns(table, lastSync, scope);
  const { all: missing, largest: replaced } = await measure(earlier);
  return {
    missing,
    lost: replaced - added,
    live: scope.length > 0 ? (await measure(fromEarlierRuns(table, lastSync, []))).largest : replaced,
    keyless: { sync: lastSync, scope: scope.map(({ name }) => name), lost: replaced - added },
    apply: (how) => deleteRows(db, table, how, earlier),
    hold: () => [],
    cleanUp: [],
  } satisfies Shortfall;
}
