// The table in which another tool kept its versions, and how that tool marks when each was valid.
import { TIMESTAMPTZ, isDateOrTimestamp, parseType } from '../../codecs/types.js';
import { UsageError } from '../../common/errors.js';
import { type CatalogColumn, readRelation } from '../../postgres/catalog.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { DELETED_AT, TAP_DELETE_MARKS } from '../../schema/sdc-columns.js';
import { type TableName, label } from '../../tables/names.js';
import { tableRef } from '../../tables/table.js';

interface OldTableRequest {
  from: string;
  timeZone?: string;
  validFrom?: string;
  validTo?: string;
  isDeleted?: string;
}

type Tool = 'dbt' | 'dlt' | 'Fivetran' | 'other';

const LAYOUTS: { tool: Tool; start: string; end: string }[] = [
  { tool: 'dbt', start: 'dbt_valid_from', end: 'dbt_valid_to' },
  { tool: 'dlt', start: '_dlt_valid_from', end: '_dlt_valid_to' },
  { tool: 'Fivetran', start: '_fivetran_start', end: '_fivetran_end' },
];

/** dbt's, that of a history of ours, and those in a snapshot of a table whose loader only marked deleted rows. */
const DELETE_MARKS = ['dbt_is_deleted', '_sdc_is_deleted', '_fivetran_deleted', DELETED_AT, ...TAP_DELETE_MARKS];

/** Queries give it the alias `old`. */
export interface OldTable {
  label: string;
  ref: Sql;
  tool: Tool;
  columns: CatalogColumn[];
  /** The zone of its times that have none. */
  timeZone: string | undefined;
  start: CatalogColumn;
  end: CatalogColumn;
  deleteMarks: CatalogColumn[];
}

export const oldValue = ({ name }: CatalogColumn): Sql => sql`old.${sql.id(name)}`;

async function findName(db: Database, given: string, defaultSchema: string): Promise<TableName> {
  const { rows } = await db.query<TableName>(sql`
    SELECT nspname AS schema, relname AS name FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND ${given}::text IN (relname::text, nspname || '.' || relname)
    ORDER BY 1`);
  const found = rows.length === 1 ? rows[0] : rows.find(({ schema }) => schema === defaultSchema);
  if (found) return found;
  if (rows.length > 0) {
    throw new UsageError(`Several schemas have a table ${given}`, `Name one of ${rows.map(label).join(', ')}.`);
  }
  throw new UsageError(`There is no table or view ${given}`, 'Give --from one in this database, as schema.name.');
}

/** Postgres would also take `+02` for two hours west, and `CET` for a zone with no summer time. */
async function checkTimeZone(db: Database, zone: string): Promise<void> {
  if (/^(UTC|GMT)$/i.test(zone)) return;
  const known = await db.query(sql`SELECT FROM pg_timezone_names WHERE lower(name) = lower(${zone}) AND name ~ '/'`);
  if (known.count > 0) return;
  throw new UsageError(`${zone} is not the name of a time zone`, 'Give --time-zone UTC, or a name like Europe/Berlin.');
}

/** The column of that name, or else the one that has it in another letter case. */
const columnCalled = (columns: CatalogColumn[], wanted: string) =>
  columns.find(({ name }) => name === wanted) ??
  columns.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());

export function namedColumn(old: Pick<OldTable, 'label' | 'columns'>, wanted: string): CatalogColumn {
  const column = columnCalled(old.columns, wanted);
  if (column) return column;
  const names = old.columns.map(({ name }) => name).join(', ');
  throw new UsageError(`${old.label} has no column ${wanted}`, `Its columns are ${names}.`);
}

export async function findOldTable(db: Database, request: OldTableRequest, defaultSchema: string): Promise<OldTable> {
  const { timeZone, validFrom, validTo, isDeleted } = request;
  const name = await findName(db, request.from, defaultSchema);
  const { columns } = (await readRelation(db, name))!;
  const found = { label: label(name), ref: tableRef(name), columns, timeZone };
  if (timeZone !== undefined) await checkTimeZone(db, timeZone);

  const layout = LAYOUTS.find((known) =>
    [validFrom ?? known.start, validTo ?? known.end].every((part) => columnCalled(columns, part)),
  );
  const given = [validFrom, validTo, isDeleted].map((part) => (part ? namedColumn(found, part) : undefined));
  if (!layout) {
    throw new UsageError(
      `${found.label} does not have the columns by which dbt, dlt or Fivetran date their versions`,
      'Name its columns with --valid-from and --valid-to, and perhaps --is-deleted.',
    );
  }
  const [start = namedColumn(found, layout.start), end = namedColumn(found, layout.end), deleteMark] = given;
  const undated = [start, end].find(({ type }) => !isDateOrTimestamp(type));
  if (undated) {
    throw new UsageError(
      `Column ${undated.name} of ${found.label} is ${undated.type}, not a date or a timestamp`,
      'Import from a view that converts it.',
    );
  }
  const isDatedBy = (known: (typeof LAYOUTS)[number]) =>
    known.start === start.name.toLowerCase() || known.end === end.name.toLowerCase();
  return {
    ...found,
    tool: LAYOUTS.find(isDatedBy)?.tool ?? 'other',
    start,
    end,
    deleteMarks: [deleteMark, ...DELETE_MARKS.map((mark) => columnCalled(columns, mark))].filter((mark) => !!mark),
  };
}

/** A date or timestamp column as a timestamptz. */
export function instantIn(old: OldTable, column: CatalogColumn): Sql {
  if (parseType(column.type).base === TIMESTAMPTZ) return oldValue(column);
  if (old.timeZone !== undefined) return sql`(${oldValue(column)}::timestamp AT TIME ZONE ${old.timeZone})`;
  throw new UsageError(
    `The times in column ${column.name} of ${old.label} have no zone`,
    'Give the one in which they were written, such as --time-zone UTC.',
  );
}

/** The instant after a version's last, or NULL while it is open. An end after `horizon` only stands for "not yet". */
export function endOf(old: OldTable, horizon: Sql): Sql {
  const end = instantIn(old, old.end);
  if (old.tool !== 'Fivetran') return sql`CASE WHEN ${end} <= ${horizon} THEN ${end} END`;
  const active = columnCalled(old.columns, '_fivetran_active');
  const isActive = active ? sql`${oldValue(active)}::text::boolean IS TRUE` : sql`false`;
  return sql`CASE WHEN ${end} <= ${horizon} AND NOT ${isActive} THEN ${end} + interval '1 millisecond' END`;
}

/**
 * Whether the column says that its version stands for a deleted row. It may be a flag, or the time of the delete.
 * As in a load, a blank or all-zero time and `infinity` say that it does not.
 */
export function marksDelete(column: CatalogColumn): Sql {
  if (isDateOrTimestamp(column.type)) return sql`((${oldValue(column)} < 'infinity') IS TRUE)`;
  const text = sql`btrim(${oldValue(column)}::text)`;
  return sql`(
    CASE WHEN ${text} ~* '^(0000-00-00|[+]?infinity$|$)' THEN false
         WHEN ${text} ~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}' THEN true ELSE ${text}::boolean END IS TRUE)`;
}
