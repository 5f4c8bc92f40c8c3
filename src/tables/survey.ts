// What is in the database where a stream is to go, and whether the stream may go there.
import { UsageError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import { type Relation, findColumn, relationQuery, toRelation } from '../postgres/catalog.js';
import type { Database } from '../postgres/database.js';
import { isBookkeepingName } from '../bookkeeping/names.js';
import { type Sql, sql } from '../postgres/sql.js';
import { storable } from '../json/text.js';
import type { Declaration } from '../schema/declaration.js';
import { checkDistribution } from './distribution.js';
import { type TableName, historyName, label, tableNameFor } from './names.js';
import { tableRef } from './table.js';
import {
  type TableEntry,
  entriesQuery,
  sqlToReassignTable,
  hasHistoryNamed,
  isNamed,
} from '../bookkeeping/registry.js';

/** Where MeltanoLabs target-postgres puts tables when nothing says otherwise. */
const INCUMBENT_SCHEMA = 'melty';

export interface Survey extends TableName {
  entry: TableEntry | undefined;
  relation: Relation | undefined;
  historyRelation: Relation | undefined;
}

/** The table and the history that we keep of it, less any that does not exist. */
export function existingTables(found: Survey): { ref: Sql; relation: Relation }[] {
  const { relation, historyRelation, entry } = found;
  const table = relation ? [{ ref: tableRef(found), relation }] : [];
  if (!historyRelation || !entry?.history) return table;
  return [...table, { ref: tableRef(historyName(found)), relation: historyRelation }];
}

export const chooseAnotherTable = (stream: string) => `Give it another table with streams.${stream}.table or .schema.`;

export async function survey(db: Database, declaration: Declaration, settings: StreamSettings): Promise<Survey> {
  const { stream } = declaration;
  const { schemaIsDefault, ...name } = tableNameFor(stream, settings);
  const [entries, current, history, incumbent, historyOwners] = await db.together([
    entriesQuery(db, isNamed(name)),
    relationQuery(db, name),
    relationQuery(db, historyName(name)),
    sql`SELECT FROM pg_tables WHERE schemaname = ${INCUMBENT_SCHEMA} AND tablename = ${name.name}`,
    entriesQuery(db, hasHistoryNamed(name)),
  ]);
  const entry = entries!.rows[0] as TableEntry | undefined;
  const found = { ...name, entry, relation: toRelation(current), historyRelation: toRelation(history) };

  const taken = (by: string) =>
    new UsageError(`Stream ${stream} maps to ${label(name)}, ${by}`, chooseAnotherTable(stream));
  if (name.schema === db.metadataSchema && isBookkeepingName(name.name)) throw taken('a table of the bookkeeping');
  if (historyOwners!.count > 0) throw taken('the history of another table');
  if (found.relation && !found.relation.isTable) throw taken('which is not a table');
  if (schemaIsDefault && !entry && incumbent!.count > 0) {
    throw new UsageError(
      `Stream ${stream} would go to ${label(name)}, but target-postgres has loaded it into ${INCUMBENT_SCHEMA}`,
      `Set default_target_schema to ${INCUMBENT_SCHEMA} to take that table over, or to public to start a new one.`,
    );
  }
  // Once a table and its history are gone, so are the claims on it.
  if (entry && (found.relation ?? found.historyRelation)) {
    checkOwner(db, entry, stream);
    if (!entry.appended) {
      checkIdentifying(name, found.relation, entry.key);
      if (entry.history) checkIdentifying(historyName(name), found.historyRelation, entry.key);
    }
  }
  checkDistribution(db, found, declaration, settings);
  return found;
}

function checkOwner(db: Database, entry: TableEntry, stream: string): void {
  if (entry.stream === storable(stream)) return;
  const wasSplit = [stream, entry.stream].some((name) => name.endsWith(`-${entry.name}`));
  const keepWhole = wasSplit
    ? ' Or set split_stream_names to false, so that each table has the whole name of its stream.'
    : '';
  throw new UsageError(
    `Stream ${stream} maps to ${label(entry)}, which belongs to stream ${entry.stream}`,
    `${chooseAnotherTable(stream)}${keepWhole} If it is that stream under a new name, run: ${sqlToReassignTable(db, entry, storable(stream)).inlined()}`,
  );
}

/** Throws if one of the columns was renamed or dropped by hand. The rest of them would match other rows too. */
export function checkIdentifying(table: TableName, relation: Relation | undefined, columns: string[]): void {
  const gone = relation && columns.find((name) => !findColumn(relation, name));
  if (gone === undefined) return;
  throw new UsageError(
    `Table ${label(table)} no longer has column ${gone}, which tells its rows apart`,
    'Give the column its name back. If it was dropped, drop the table too and load it again.',
  );
}
