// `_scd.tables`: which stream owns which table, and which of its columns are ours.
import { UsageError } from '../common/errors.js';
import type { Database } from '../postgres/database.js';
import type { ErasureRules, Formulas } from './erasure-rules.js';
import type { HistoryEntry, HistoryLimits } from './history.js';
import { type Run, instantText, nextRunNumber } from './runs.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type TableName, label } from '../postgres/catalog.js';

export interface ColumnEntry {
  name: string;
  /** Where it is in a record. */
  path: string[];
  /** The type that its SCHEMA last asked for. */
  declared: string;
}

export interface TableEntry extends TableName {
  id: number;
  stream: string;
  key: string[];
  appended: boolean;
  columns: ColumnEntry[];
  history: HistoryEntry | null;
  historyLimits: HistoryLimits;
  refresh: unknown;
  /** Null until `belongs_to`, `on_erase` or a purge has applied to it. */
  erasure: ErasureRules | null;
  /** Empty until a stream map has computed one of its fields. */
  formulas: Formulas[];
  lastLoadTime: string;
  /**
   * A mark is the run number that a writer puts on history. It is the writer's own, unless a later run had the table
   * first, so marks rise in the order in which writers got the table.
   */
  lastMark: number;
}

const ENTRY = sql`
  id, schema_name AS schema, table_name AS name, stream, key_columns AS key, appended, columns, erasure, history, refresh,
  formulas, history_limits AS "historyLimits",
  ${instantText(sql`last_load_time`)} AS "lastLoadTime", last_mark AS "lastMark"`;

export const entriesQuery = ({ meta }: Database, where: Sql) =>
  sql`SELECT ${ENTRY} FROM ${meta('tables')} WHERE ${where} ORDER BY schema_name, table_name`;

export const isNamed = ({ schema, name }: TableName) => sql`schema_name = ${schema} AND table_name = ${name}`;

export const hasHistoryNamed = ({ schema, name }: TableName) =>
  sql`schema_name = ${schema} AND history->>'table' = ${name}`;

/** What a user can run to give a table to a stream that was renamed. */
export const sqlToReassignTable = ({ meta }: Database, { id }: TableEntry, stream: string) =>
  sql`UPDATE ${meta('tables')} SET stream = ${stream} WHERE id = ${id}`;

export async function readEntries(db: Database, where = sql`true`): Promise<TableEntry[]> {
  return db.hasBookkeeping ? (await db.query<TableEntry>(entriesQuery(db, where))).rows : [];
}

/** The table that a user means by `name` or `schema.name`. */
export async function findEntry(db: Database, given: string, defaultSchema?: string): Promise<TableEntry> {
  const found = await readEntries(db, sql`${given} IN (table_name, schema_name || '.' || table_name)`);
  const entry = found.length === 1 ? found[0] : found.find(({ schema }) => schema === defaultSchema);
  if (entry) return entry;
  if (found.length === 0) throw new UsageError(`No load has written a table named ${given}`, 'See target-scd status.');
  throw new UsageError(`Several schemas have a table ${given}`, `Name one of ${found.map(label).join(', ')}.`);
}

type Claim = Pick<TableEntry, 'schema' | 'name' | 'stream' | 'key' | 'appended' | 'columns'>;

/** Puts the table in the log of the run that has just taken its latest mark, with that mark. */
const logMark = ({ meta }: Database, table: Sql, run: Sql) => sql`
  INSERT INTO ${meta('run_tables')} AS logged (run, schema_name, table_name, marks)
  SELECT ${run}, schema_name, table_name, ARRAY[last_mark] FROM ${meta('tables')} WHERE ${table}
  ON CONFLICT (run, schema_name, table_name) DO UPDATE SET marks = logged.marks || excluded.marks
  WHERE NOT logged.marks @> excluded.marks`;

/** Records that `run` is the table's writer. */
export async function claimTable(db: Database, claim: Claim, run: Run, known: TableEntry | undefined) {
  const { schema, name, stream, key, appended, columns } = claim;
  const described = sql`${stream}, ${key}::text[], ${appended}, ${JSON.stringify(columns)}::json, ${run.number}, now()`;
  const names = sql`stream, key_columns, appended, columns, last_run, last_run_at, last_load_time, last_mark`;
  // While the run had let go of the table, a command that is no load may have taken a mark.
  const ownMarks = sql`SELECT unnest(marks) FROM ${db.meta('run_tables')} WHERE run = ${run.number} AND ${isNamed(claim)}`;
  const mark = sql`
    CASE WHEN last_run = ${run.number} AND last_mark IN (${ownMarks}) THEN last_mark
         WHEN last_mark < ${run.number} THEN ${run.number} ELSE ${nextRunNumber(db)} END`;
  const statement = known
    ? sql`
        UPDATE ${db.meta('tables')} SET (${names}) = (${described}, ${run.loadTime}, ${mark})
        WHERE id = ${known.id}`
    : sql`
        INSERT INTO ${db.meta('tables')} (schema_name, table_name, ${names})
        VALUES (${schema}, ${name}, ${described}, ${run.loadTime}, ${run.number})`;
  const [saved, , hashers] = await db.together([
    sql`${statement} RETURNING ${ENTRY}`,
    logMark(db, isNamed(claim), sql`last_run`),
    sql`SELECT FROM ${db.meta('key_hashers')} WHERE table_id = ${known?.id ?? null}`,
  ]);
  return { entry: saved!.rows[0] as unknown as TableEntry, hasErasures: hashers!.count > 0 };
}

/**
 * The mark for `run`, a command that writes history in one transaction: the run's own number, unless a later run had
 * the table first. With no `run`, a new mark for the load that has the table.
 */
export async function takeMark(db: Database, id: number, run?: Run): Promise<number> {
  const own = run?.number ?? 0;
  const [taken] = await db.together([
    sql`
      UPDATE ${db.meta('tables')} SET last_mark = CASE WHEN last_mark < ${own} THEN ${own} ELSE ${nextRunNumber(db)} END
      WHERE id = ${id} RETURNING last_mark`,
    logMark(db, sql`id = ${id}`, run ? sql`${run.number}::integer` : sql`last_run`),
  ]);
  return taken!.rows[0]!.last_mark as number;
}
