import type { HistoryEntry, HistoryLimits } from '../bookkeeping/history.js';
import type { HardDeletes } from '../config/types.js';
import { readRelation } from '../postgres/catalog.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type TableName, historyName } from '../tables/names.js';
import type { TableEntry } from '../bookkeeping/registry.js';
import { checkIdentifying } from '../tables/survey.js';
import { type Column, type ColumnRef, type Table, describeTable, named, sameKey, tableRef } from '../tables/table.js';

export const REVISION = '_sdc_revision';
/** The marks of the runs that opened and closed a version. */
export const OPENED_BY = '_sdc_opened_by_run';
export const CLOSED_BY = '_sdc_closed_by_run';

/** A row of history under some alias. */
export interface Version {
  value: ColumnRef;
  from: Sql;
  to: Sql;
  isTombstone: Sql;
  revision: Sql;
  openedBy: Sql;
  closedBy: Sql;
  isOpen: Sql;
  /** Open, and not a tombstone. */
  isLive: Sql;
  /** `to`, but NULL while it is open. */
  closedAt: Sql;
}

export const instant = (time: string) => sql`${time}::timestamptz`;

export class History {
  readonly name: TableName;
  readonly ref: Sql;
  readonly mode: HardDeletes;
  readonly tracked: Column[];
  readonly updatedAt: Column | undefined;
  /** The end of a version that is open. */
  readonly openEnd: Sql;
  /** The columns with no alias. */
  readonly column: Version;

  constructor(
    readonly table: Table,
    readonly entry: HistoryEntry,
    readonly limits: HistoryLimits = {},
  ) {
    this.name = { schema: table.schema, name: entry.table };
    this.ref = tableRef(this.name);
    this.mode = entry.hardDeletes;
    this.tracked = table.data.filter(({ name }) => entry.tracked.includes(name));
    this.updatedAt = table.data.find(({ name }) => name === entry.updatedAt);
    this.openEnd = entry.validToCurrent ? instant(entry.validToCurrent) : sql`NULL::timestamptz`;
    this.column = this.version();
  }

  version(alias?: string): Version {
    const { columnNames, validToCurrent } = this.entry;
    const id = (name: string) => (alias ? sql`${sql.raw(alias)}.${sql.id(name)}` : sql.id(name));
    const [from, to, isTombstone] = [id(columnNames.validFrom), id(columnNames.validTo), id(columnNames.isDeleted)];
    const isOpen = validToCurrent ? sql`(${to} = ${this.openEnd})` : sql`(${to} IS NULL)`;
    return {
      value: alias ? named(alias) : (column) => column.id,
      from,
      to,
      isTombstone,
      revision: id(REVISION),
      openedBy: id(OPENED_BY),
      closedBy: id(CLOSED_BY),
      isOpen,
      isLive: sql`(${isOpen} AND NOT ${isTombstone})`,
      closedAt: validToCurrent ? sql`nullif(${to}, ${this.openEnd})` : to,
    };
  }

  /** A version that ended at `valid_to_current` would look open, so no end may reach it. */
  beforeOpenEnd(time: Sql): Sql {
    return this.entry.validToCurrent ? sql`least(${time}, ${this.openEnd} - interval '1 microsecond')` : time;
  }

  /** A lateral subquery for the last version of a key, of those that meet a condition on `v`. */
  lastVersion(key: ColumnRef, where = sql`true`): Sql {
    return this.#oneVersion(key, where, sql`DESC`);
  }

  /** As `lastVersion`, for the first. */
  firstVersion(key: ColumnRef, where: Sql): Sql {
    return this.#oneVersion(key, where, sql`ASC`);
  }

  /** The order and the limit make Postgres walk the primary key, whatever its statistics say. */
  #oneVersion(key: ColumnRef, where: Sql, direction: Sql): Sql {
    const v = this.version('v');
    return sql`LATERAL (
      SELECT * FROM ${this.ref} AS v WHERE ${sameKey(this.table, v.value, key)} AND ${where}
      ORDER BY ${v.from} ${direction}, ${v.revision} ${direction} LIMIT 1)`;
  }
}

/** The revision of a version that starts at `start`, after `previous`, which may be absent. */
export const revisionAfter = (previous: Version, start: Sql) =>
  sql`CASE WHEN ${previous.from} = ${start} THEN ${previous.revision} + 1 ELSE 1 END`;

/** A subquery with the key's slots, the start `at` and the `mark`, for each version that one of `marks` opened or closed. */
export function versionsMarked({ ref, table, column }: History, marks: number[]): Sql {
  const key = sql.join(table.key.map(({ id, slot }) => sql`${id} AS ${sql.raw(slot)}`));
  // One comparison each, which Postgres can match to the partial indexes on the run columns.
  const markedIn = (run: Sql) =>
    marks.map((mark) => sql`SELECT ${key}, ${column.from} AS at, ${run} AS mark FROM ${ref} WHERE ${run} = ${mark}`);
  return sql`(${sql.join([column.openedBy, column.closedBy].flatMap(markedIn), ' UNION ALL ')})`;
}

/** Whether one version of a key comes after another. */
export const follows = (later: Version, earlier: Version) =>
  sql`(${later.from}, ${later.revision}) > (${earlier.from}, ${earlier.revision})`;

/** A table and its history as they are now. Either may have been dropped by hand. */
export async function findRemains(db: Database, entry: TableEntry) {
  const kept = entry.history ?? undefined;
  const relation = await readRelation(db, entry);
  const historyRelation = kept && (await readRelation(db, { schema: entry.schema, name: kept.table }));
  const described = relation ?? historyRelation;
  const table = described && describeTable(entry, described);
  return {
    relation,
    historyRelation,
    table,
    history: table && kept && historyRelation && new History(table, kept, entry.historyLimits),
  };
}

/** As `findRemains`, but it throws if a column of the key is gone. */
export async function findTableAndHistory(db: Database, entry: TableEntry) {
  const found = await findRemains(db, entry);
  checkIdentifying(entry, found.relation, entry.key);
  checkIdentifying(historyName(entry), found.historyRelation, entry.key);
  return found;
}
