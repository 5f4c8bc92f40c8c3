// Makes a table's history, or keeps it in step with the table and the settings.
import { UsageError } from '../common/errors.js';
import { type Relation, findColumn } from '../postgres/catalog.js';
import { distribute, dropLocalCopy } from '../postgres/citus.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Evolution, type Widening, definition, widenColumns } from '../tables/evolve.js';
import { fitName, label } from '../tables/names.js';
import { type Column, anyDiffers, nameList, named, sameKey, valueList } from '../tables/table.js';
import { widerType } from '../tables/types.js';
import { WorkTable, valueColumns } from '../tables/work-tables.js';
import { History, type HistoryEntry, instant, revisionAfter } from './history.js';
import type { Writer } from './versioning.js';
import { insertVersions, openVersions, recordDeletes, runNumber } from './versions.js';

const stored = named('stored');
const indexName = ({ name }: History, purpose: string) => fitName(`${name.name}_${purpose}`);

/** The indexes that the history lacks. A first load adds them last, which is faster than keeping them up. */
export function missingIndexes(history: History, relation?: Relation): Sql[] {
  const { ref, table, column } = history;
  const key = nameList(table.key);
  const [timeline, open] = [indexName(history, 'pkey'), indexName(history, 'open')];
  const indexes = [
    [
      timeline,
      sql`ALTER TABLE ${ref} ADD CONSTRAINT ${sql.id(timeline)} PRIMARY KEY (${key}, ${column.from}, ${column.revision})`,
    ],
    [open, sql`CREATE UNIQUE INDEX ${sql.id(open)} ON ${ref} (${key}) WHERE ${column.isOpen}`],
  ] as const;
  return indexes
    .filter(([name]) => !relation?.indexes.some((index) => index.name === name))
    .map(([, create]) => create);
}

/** History starts from the rows that the table has, with the stamped ones as deletes. */
function create(history: History, { loadTime, mark }: Writer, tableExisted: boolean): Sql[] {
  const { ref, table, column } = history;
  const made = sql`
    CREATE TABLE ${ref} (
      ${sql.join(table.data.map(({ name, type }) => definition(name, type)))},
      ${column.from} timestamptz NOT NULL, ${column.to} timestamptz, ${column.isTombstone} boolean NOT NULL,
      ${column.revision} integer NOT NULL, ${column.openedBy} integer, ${column.closedBy} integer)`;
  const empty = table.distributedBy ? [made, distribute(ref, table.distributedBy.name, table.ref)] : [made];
  if (!tableExisted) return empty;
  const first = { value: stored, from: instant(loadTime), revision: sql`1`, openedBy: runNumber(mark) };
  const stamped = sql`(
    SELECT ${sql.join(table.key.map(({ id, slot }) => sql`${id} AS ${sql.raw(slot)}`))}, ${instant(loadTime)} AS at
    FROM ${table.ref} WHERE ${table.deletedAt.id} IS NOT NULL)`;
  return [
    ...empty,
    insertVersions(history, first, sql`FROM ${table.ref} AS stored`),
    ...missingIndexes(history),
    ...recordDeletes(history, stamped, mark),
  ];
}

/** For `column_names` and `valid_to_current` that have changed. */
function relabel(history: History, before: HistoryEntry, relation: Relation): Sql[] {
  const { ref, entry, column, name } = history;
  const renamed = (['validFrom', 'validTo', 'isDeleted'] as const).filter(
    (c) => before.columnNames[c] !== entry.columnNames[c],
  );
  const rename = (from: string, to: string) => sql`ALTER TABLE ${ref} RENAME ${sql.id(from)} TO ${sql.id(to)}`;
  const statements = [
    // By way of other names, since two columns may trade theirs.
    ...renamed.map((role) => rename(before.columnNames[role], `_sdc_renaming_${role}`)),
    ...renamed.map((role) => rename(`_sdc_renaming_${role}`, entry.columnNames[role])),
  ];
  if (before.validToCurrent === entry.validToCurrent) return statements;
  const wasOpen = new History(history.table, { ...entry, validToCurrent: before.validToCurrent }).column.isOpen;
  const open = indexName(history, 'open');
  relation.indexes = relation.indexes.filter((index) => index.name !== open);
  return [
    ...statements,
    sql`DROP INDEX IF EXISTS ${sql.id(name.schema, open)}`,
    sql`UPDATE ${ref} SET ${column.to} = ${history.openEnd} WHERE ${wasOpen}`,
  ];
}

function plannedWidenings({ table, name }: History, relation: Relation): Widening[] {
  return table.data.flatMap(({ name: column, type: to }) => {
    const from = findColumn(relation, column)?.type;
    if (from === undefined || from === to) return [];
    if (to === 'text' || widerType(from, to) === to) return { column, from, to };
    throw new UsageError(
      `Column ${column} is ${to} in ${label(table)}, but ${from} in ${label(name)}`,
      'Alter one of them, so that both have the same type.',
    );
  });
}

/** Opens a version for each live row that disagrees with its open one. */
function catchUp(db: Database, history: History, { loadTime, mark }: Writer): Sql[] {
  const { table } = history;
  const open = history.version('open');
  const behind = new WorkTable(db, table, 'plan');
  const at = sql`greatest(${instant(loadTime)}, ${open.from})`;
  return [
    ...behind.create([...valueColumns(table.data), sql`at timestamptz`, sql`revision integer`]),
    sql`
      INSERT INTO ${behind.ref}
      SELECT ${valueList(table.data, stored)}, ${at}, ${revisionAfter(open, at)}
      FROM ${table.ref} AS stored JOIN ${history.ref} AS open ON ${sameKey(table, stored, open.value)}
      WHERE ${open.isLive} AND ${stored(table.deletedAt)} IS NULL AND ${anyDiffers(history.tracked, stored, open.value)}`,
    ...openVersions(history, behind.ref, mark),
    behind.drop(),
  ];
}

export interface HistoryBefore {
  entry: HistoryEntry | undefined;
  relation: Relation | undefined;
  tableExisted: boolean;
}

/** Call it in the transaction that evolved the table. It gives the statements for indexes that are still to be made. */
export async function evolveHistory(
  db: Database,
  history: History,
  before: HistoryBefore,
  evolution: Evolution,
  writer: Writer,
) {
  const { session } = db;
  const { ref, table } = history;
  const { relation, entry } = before;
  if (!relation) {
    await session.script(create(history, writer, before.tableExisted));
    return before.tableExisted ? [] : missingIndexes(history);
  }
  if (entry) session.defer(...relabel(history, entry, relation));
  const additions = table.data.filter(({ name }) => !findColumn(relation, name));
  if (additions.length > 0) {
    session.defer(
      sql`ALTER TABLE ${ref} ${sql.join(additions.map(({ name, type }) => sql`ADD ${definition(name, type)}`))}`,
    );
  }
  const widenings = plannedWidenings(history, relation);
  await widenColumns(db, ref, label(history.name), widenings);
  if (table.distributedBy && !relation.distributedBy) {
    session.defer(distribute(ref, table.distributedBy.name, table.ref), dropLocalCopy(ref));
  }
  session.defer(...missingIndexes(history, relation));

  const hadValues = (column: Column) => !additions.includes(column) || evolution.adopted.includes(column.name);
  const mayDisagree = (column: Column) =>
    (!entry?.tracked.includes(column.name) && hadValues(column)) ||
    // 1.0 and 1.00 were one value, and as text they are two.
    widenings.some((widening) => widening.column === column.name && widening.to.startsWith('text'));
  if (history.tracked.some(mayDisagree)) session.defer(...catchUp(db, history, writer));
  return [];
}
