// A copy of the old table's versions in our names and types, which the later steps of an import work on.
import { counted } from '../../common/counted.js';
import { UsageError } from '../../common/errors.js';
import type { CatalogColumn } from '../../postgres/catalog.js';
import { countOf } from '../../postgres/count.js';
import type { Transaction } from '../../postgres/database.js';
import { describeError, isDataError } from '../../postgres/errors.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { definition } from '../../tables/evolve.js';
import { type Column, type Table, nameList } from '../../tables/table.js';
import { type Role, WorkTable } from '../../tables/work-tables.js';
import type { History } from '../history.js';
import { convert } from './convert.js';
import type { ColumnMatch } from './match-columns.js';
import { type OldTable, endOf, instantIn, marksDelete, oldValue } from './old-table.js';

/** As in a load, a time that is further ahead than this is not believed. */
const HORIZON = sql`(now() + interval '1 day')`;

/** A work table with the history's columns under their own names, and not in slots. */
export function versionTable(tx: Transaction, table: Table, role: Role, columns: Column[], own: Sql) {
  const distributedBy = table.distributedBy && { ...table.distributedBy, slot: table.distributedBy.name };
  const work = new WorkTable(tx, { ...table, distributedBy }, role);
  return { work, create: work.create([...columns.map((column) => definition(column.name, column.type, column)), own]) };
}

export interface OldVersions {
  /**
   * After the columns: `_sdc_start`, `_sdc_end` (NULL while open), `_sdc_gone`, `_sdc_row` for the order read, and
   * `_sdc_replaced_at`. That is the next version's start, which stays known if an erasure removes that version.
   */
  work: WorkTable;
  /** The versions that are backward or undated cover no known time, and were not copied. */
  counts: { versions_read: number; backward: number; undated: number };
  /** Whether the old table recorded anything after the history's prune limit. */
  outlastsPrune: boolean;
}

/** Throws unless each value of `source` passes `test`. `what` completes "cannot be". */
async function checkValues(tx: Transaction, old: OldTable, source: CatalogColumn, test: Sql, what: string) {
  const refuse = (values: string, cause = '') =>
    new UsageError(
      `Column ${source.name} of ${old.label} has ${values} that cannot be ${what}${cause}`,
      'Import from a view that converts them. A time with no zone needs --time-zone.',
    );
  const failing = sql`${old.ref} AS old WHERE ${oldValue(source)} IS NOT NULL AND (${test}) IS NOT TRUE`;
  const count = await countOf(tx, failing).catch((error: unknown) => {
    throw isDataError(error) ? refuse('values', `: ${describeError(error)}`) : error;
  });
  if (count > 0) throw refuse(counted(count, 'value'));
}

async function convertedValues(tx: Transaction, old: OldTable, { columns, sources }: ColumnMatch) {
  const values = new Map<Column, Sql>();
  for (const column of columns) {
    const source = sources.get(column);
    const { value, isKept } = source
      ? convert(old, source, column.type)
      : { value: sql`NULL::${sql.raw(column.type)}` };
    if (isKept) await checkValues(tx, old, source!, isKept, `converted to ${column.type} without loss`);
    values.set(column, value);
  }
  return values;
}

export async function copyOldVersions(
  tx: Transaction,
  { table, limits, mode }: History,
  old: OldTable,
  match: ColumnMatch,
): Promise<OldVersions> {
  const [start, end] = [instantIn(old, old.start), endOf(old, HORIZON)];
  const values = await convertedValues(tx, old, match);
  for (const mark of match.deleteMarks) {
    await checkValues(tx, old, mark, sql`${marksDelete(mark)} IN (true, false)`, 'read as true or false');
  }

  const isDated = sql`(${start} <= ${HORIZON}) IS TRUE`;
  const isBackward = sql`(${end} < ${start}) IS TRUE`;
  const lacksKey = sql.or(table.key.map((column) => sql`${values.get(column)!} IS NULL`));
  const [surveyed] = await tx.together([
    sql`
      SELECT count(*) AS versions_read, count(*) FILTER (WHERE ${isDated} AND ${isBackward}) AS backward,
        count(*) FILTER (WHERE NOT ${isDated}) AS undated, count(*) FILTER (WHERE ${lacksKey}) AS keyless,
        count(*) FILTER (WHERE ${isDated} AND greatest(${start}, ${end}) > ${limits.prunedBefore ?? null}::timestamptz) AS recent
      FROM ${old.ref} AS old`,
  ]);
  const { keyless, recent, ...counts } = surveyed!.rows[0] as OldVersions['counts'] &
    Record<'keyless' | 'recent', number>;
  if (keyless > 0) {
    throw new UsageError(
      `${old.label} has ${counted(keyless, 'version')} with NULL in the key (${table.key.map(({ name }) => name).join(', ')})`,
      'Import from a view that leaves them out.',
    );
  }

  const own = sql`_sdc_start timestamptz, _sdc_end timestamptz, _sdc_gone boolean, _sdc_row bigint, _sdc_replaced_at timestamptz`;
  const { work, create } = versionTable(tx, table, 'imported', match.columns, own);
  const read = sql`
    SELECT ${sql.join([...values.values()])}, ${start}, ${end}, ${sql.or(match.deleteMarks.map(marksDelete))}, row_number() OVER ()
    FROM ${old.ref} AS old WHERE ${isDated} AND NOT ${isBackward}`;
  // Under `ignore`, a tombstone replaces no live version.
  const apart = mode === 'ignore' ? sql`, _sdc_gone` : sql.empty;
  await tx.together([
    ...create,
    sql`
      INSERT INTO ${work.ref}
      SELECT *, lead(_sdc_start) OVER (${inOldOrder(table, apart)})
      FROM (${read}) AS version (${nameList(match.columns)}, _sdc_start, _sdc_end, _sdc_gone, _sdc_row)`,
  ]);
  return { work, counts, outlastsPrune: recent > 0 };
}

/** The window over one key's old versions. Of two that start together, the one that lasts longer is the later. */
export const inOldOrder = ({ key }: Table, apart = sql.empty): Sql =>
  sql`PARTITION BY ${nameList(key)}${apart} ORDER BY _sdc_start, _sdc_end NULLS LAST, _sdc_row`;

/** Counts the versions that run into the next: `doubled` if that starts with them, and otherwise `overlapping`. */
export async function countOverlaps(tx: Transaction, table: Table, { work }: OldVersions) {
  const { rows } = await tx.query<{ doubled: number; overlapping: number }>(sql`
    SELECT count(*) FILTER (WHERE next_start = start) AS doubled, count(*) FILTER (WHERE next_start > start) AS overlapping
    FROM (
      SELECT _sdc_start AS start, _sdc_end AS until, lead(_sdc_start) OVER (${inOldOrder(table)}) AS next_start FROM ${work.ref}
    ) AS version
    WHERE next_start < coalesce(until, 'infinity')`);
  return rows[0]!;
}
