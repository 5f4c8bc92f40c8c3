// In a table with no key, missing rows are a surplus: for some values, the table has more rows than the source.
import { HELD_KEYS, type Deletion, type Hold } from '../../bookkeeping/holds.js';
import { countOf } from '../../postgres/count.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { SYNC_STARTED_AT } from '../../schema/sdc-columns.js';
import { type Table, anyDiffers, named, slotted, valueList } from '../../tables/table.js';
import { WorkTable } from '../../tables/work-tables.js';
import { deleteRows, isLive } from '../delete-rows.js';
import { inScope, scopeColumns } from '../scope.js';
import type { HeldRows } from '../strategy.js';
import { digestOf } from './digest.js';

const stored = named('stored');

/**
 * The rows to delete. `surplus` has a `digest` of values, how many such rows are `missing`, and how many are `kept`.
 * Among equal rows the oldest go, so none that a later run added. Citus cannot pick out one of them in a distributed
 * table, so there they go only all together.
 */
function surplusRows(table: Table, surplus: Sql): Sql {
  const values = table.loaded.map((column) => sql`${stored(column)} AS ${sql.raw(column.slot)}`);
  return sql`(
    SELECT * FROM (
      SELECT ${sql.join([sql`missing, kept, stored.tableoid AS part, stored.ctid AS place`, ...values])},
        row_number() OVER (PARTITION BY surplus.digest ORDER BY age(stored.xmin) DESC, stored.ctid) AS rank,
        count(*) OVER (PARTITION BY surplus.digest) AS copies
      FROM ${table.ref} AS stored JOIN ${surplus} AS surplus ON surplus.digest = ${digestOf(table.loaded, stored)}
      WHERE ${isLive(table)}
    ) AS equal WHERE ${table.isDistributed ? sql`copies` : sql`rank`} <= least(missing, copies - kept))`;
}

/** Deletes the `count` rows of a surplus. It is one statement, so that each of Citus's copies finds its own places. */
export function deleteSurplus(db: Database, table: Table, surplus: Sql, count: number, deletion: Deletion) {
  const gone = slotted('gone');
  // In an array NULL equals NULL, and unlike IS NOT DISTINCT FROM that can be hashed.
  const hashable = table.loaded
    .filter(({ codec }) => codec.canonical)
    .map((c) => sql`ARRAY[${stored(c)}] = ARRAY[${gone(c)}]`);
  const where = table.isDistributed
    ? sql`${sql.and(hashable)} AND NOT ${anyDiffers(table.loaded, stored, gone)}`
    : sql`stored.ctid = gone.place AND stored.tableoid = gone.part`;
  return deleteRows(db, table, deletion, { using: sql`${surplusRows(table, surplus)} AS gone`, where, count }, []);
}

export function holdSurplus(db: Database, table: Table, surplus: Sql): Sql[] {
  const held = new WorkTable(db, table, HELD_KEYS);
  return [
    held.drop(),
    ...held.create([sql`digest bytea PRIMARY KEY`, sql`missing bigint NOT NULL`, sql`kept bigint NOT NULL`]),
    sql`INSERT INTO ${held.ref} SELECT digest, missing, kept FROM ${surplus} AS surplus`,
  ];
}

/** A refresh of format 1 loaded a new copy of the source, so its hold is on every row of the runs before it. */
function surplusOfFormat1(table: Table, sync: number, scope: string[]): Sql {
  const syncOf = (alias: string) => sql`${sql.raw(alias)}.${sql.id(SYNC_STARTED_AT)}`;
  const extract = sql`FROM ${table.ref} AS carried WHERE ${syncOf('carried')} = ${sync}`;
  return sql`(
    SELECT ${digestOf(table.loaded, stored)} AS digest,
      count(*) FILTER (WHERE (${syncOf('stored')} >= ${sync}) IS NOT TRUE) AS missing, 0 AS kept
    FROM ${table.ref} AS stored
    WHERE ${isLive(table)} AND ${inScope(table, scopeColumns(table, scope), stored, extract)}
    GROUP BY 1)`;
}

export function heldSurplus(db: Database, table: Table, { terms }: Hold): HeldRows {
  const { lost, sync, scope = [] } = terms.keyless!;
  const surplus = sync === undefined ? new WorkTable(db, table, HELD_KEYS).ref : surplusOfFormat1(table, sync, scope);
  const names = valueList(table.data, ({ slot, id }) => sql`${sql.raw(slot)} AS ${id}`);
  const held = sql`${surplusRows(table, surplus)} AS held`;
  return {
    count: () => countOf(db, held),
    lost: () => Promise.resolve(lost),
    apply: async () => deleteSurplus(db, table, surplus, await countOf(db, held), terms),
    identities: sql`(SELECT ${names} FROM ${held} ORDER BY part, place OFFSET 0)`,
  };
}
