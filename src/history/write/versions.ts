// The two ways in which history moves on: a version opens, or a key is deleted. `mark` is the writer's run number.
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, nameList, sameKey, slotted, valueList } from '../../tables/table.js';
import { type History, revisionAfter } from '../history.js';

interface NewVersion {
  value: ColumnRef;
  from: Sql;
  to?: Sql;
  isTombstone?: boolean;
  revision: Sql;
  openedBy: Sql;
  closedBy?: Sql;
}

const given = slotted('given');

export const runNumber = (mark: number) => sql`${mark}::integer`;

export function versionColumns({ table, column }: History): Sql {
  const { from, to, isTombstone, revision, openedBy, closedBy } = column;
  return sql.join([nameList(table.data), from, to, isTombstone, revision, openedBy, closedBy]);
}

/** `source` is the rest of the query, from FROM on. */
export function insertVersions(history: History, version: NewVersion, source: Sql): Sql {
  const { value, from, to = history.openEnd, isTombstone = false, revision, openedBy, closedBy } = version;
  return sql`
    INSERT INTO ${history.ref} (${versionColumns(history)})
    SELECT ${valueList(history.table.data, value)}, ${from}, ${to}, ${isTombstone}::boolean, ${revision}, ${openedBy},
      ${closedBy ?? sql`NULL::integer`}
    ${source}`;
}

function closeVersions(history: History, rows: Sql, mark: number, which: 'isOpen' | 'isLive'): Sql {
  const { table, column } = history;
  const old = history.version('old');
  return sql`
    UPDATE ${history.ref} AS old SET ${column.to} = greatest(given.at, ${old.from}), ${column.closedBy} = ${mark}
    FROM ${rows} AS given WHERE ${sameKey(table, old.value, given)} AND ${old[which]}`;
}

/** `rows` has the data columns' slots, `at` and `revision`. */
export function openVersions(history: History, rows: Sql, mark: number): Sql[] {
  const version = { value: given, from: sql`given.at`, revision: sql`given.revision`, openedBy: runNumber(mark) };
  return [closeVersions(history, rows, mark, 'isOpen'), insertVersions(history, version, sql`FROM ${rows} AS given`)];
}

/** Records deletes as the mode has it. `rows` has the key's slots and `at`. */
export function recordDeletes(history: History, rows: Sql, mark: number): Sql[] {
  if (history.mode === 'ignore') return [];
  const close = closeVersions(history, rows, mark, 'isLive');
  if (history.mode === 'invalidate') return [close];
  const last = history.version('last');
  const tombstone: NewVersion = {
    value: (column) => (history.table.key.includes(column) ? given(column) : last.value(column)),
    from: last.to,
    isTombstone: true,
    revision: revisionAfter(last, last.to),
    openedBy: runNumber(mark),
  };
  const source = sql`FROM ${rows} AS given, ${history.lastVersion(given)} AS last WHERE NOT ${last.isOpen}`;
  return [close, insertVersions(history, tombstone, source)];
}
