// What is left of a table: its rows, its history, both or neither.
import type { TableEntry } from '../bookkeeping/registry.js';
import { isInteger } from '../codecs/types.js';
import { UsageError } from '../common/errors.js';
import { type StoredTable, type Versions, versionsAmong } from '../merge/side-table.js';
import { type CatalogColumn, type Relation, findColumn } from '../postgres/catalog.js';
import { type Sql, sql } from '../postgres/sql.js';
import { columnName } from '../schema/identifiers.js';
import { label } from '../tables/names.js';
import { type ColumnRef, type Table, describeTable } from '../tables/table.js';
import { keepsExtraFields } from './fields.js';

/** Rows to search. Queries give them the alias `stored`. */
export interface Source {
  ref: Sql;
  value: ColumnRef;
}

/** The table or its history. */
export interface Store extends Source {
  counts: 'rows' | 'versions';
  relation: Relation;
  versions?: Versions;
}

export interface ErasableTable extends Pick<StoredTable, 'sideTables' | 'sideKinds'> {
  entry: TableEntry;
  table: Table;
  stores: Store[];
  /** Those that an erasure may name, users' own among them. */
  columns: CatalogColumn[];
  /** The table itself was dropped by hand. */
  isGone: boolean;
}

/** A dropped table as its SCHEMA last declared it, which is enough to read its rejects and to block its keys. */
function asDeclared({ columns }: TableEntry): Relation {
  return {
    oid: 0,
    isTable: true,
    rowEstimate: 0,
    autovacuumPaused: false,
    indexes: [],
    distribution: null,
    whole: null,
    columns: columns.map(({ name, declared }, position) => {
      // A value may have widened it.
      const type = isInteger(declared) ? 'numeric' : declared;
      return { name, type, position, looseCollation: null, fixed: false, generated: null };
    }),
  };
}

const valuesIn =
  (relation: Relation): ColumnRef =>
  ({ name, id, codec }) =>
    findColumn(relation, name) ? sql`stored.${id}` : sql.raw(`NULL::${codec.valueType}`);

export function storesOf(entry: TableEntry, found: StoredTable): ErasableTable {
  const { table, relation, historyRelation, sideTables, sideKinds } = found;
  const common = { entry, sideTables, sideKinds, isGone: !relation };
  if (!table) {
    const declared = asDeclared(entry);
    return { ...common, table: describeTable(entry, declared), stores: [], columns: declared.columns };
  }
  const stores: Store[] = relation ? [{ counts: 'rows', ref: table.ref, relation, value: valuesIn(relation) }] : [];
  const columns = [...(relation?.columns ?? [])];
  const versions = versionsAmong(sideTables);
  if (versions && historyRelation) {
    const value = valuesIn(historyRelation);
    stores.push({ counts: 'versions', ref: versions.ref, relation: historyRelation, value, versions });
    const isNew = ({ name }: CatalogColumn) => !versions.ownColumns.includes(name) && !findColumn(relation, name);
    columns.push(...historyRelation.columns.filter(isNew));
  }
  return { ...common, table, stores, columns };
}

/** The column that a user means. Undefined if there is none, but a field of that name could be in `_sdc_extra`. */
export function findNamed(
  { entry, columns }: Pick<ErasableTable, 'entry' | 'columns'>,
  name: string,
): CatalogColumn | undefined {
  const column = columns.find((candidate) => candidate.name === columnName(name));
  if (column || keepsExtraFields(entry)) return column;
  // The name is not quoted back: with its `=` misplaced, it could be the very value that is to be erased.
  const names = columns.map((candidate) => candidate.name).join(', ');
  throw new UsageError(`A column that was named is not in table ${label(entry)}`, `Its columns are ${names}.`);
}
