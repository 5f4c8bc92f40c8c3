import { type Distribution, type Relation, findColumn } from '../postgres/catalog.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Codec, codecFor } from '../codecs/index.js';
import type { TableName } from './names.js';
import type { ColumnEntry, TableEntry } from '../bookkeeping/registry.js';
import { TIMESTAMPTZ } from '../codecs/types.js';
import { DELETED_AT, EXTRA, METADATA_TYPES } from '../schema/sdc-columns.js';

export interface Column {
  name: string;
  type: string;
  codec: Codec;
  /** It is never widened. */
  fixed?: boolean;
  looseCollation?: string | null;
  /** Its name in SQL. */
  id: Sql;
  /** Its name in our own tables, where users' names could clash with ours. */
  slot: string;
}

/** A table as the loader sees it. Columns that users added are not here. */
export interface Table extends TableName {
  id: number;
  ref: Sql;
  key: Column[];
  /** The key, then every other column that a SCHEMA has declared and that is not `_sdc_*`, and `extra`. */
  data: Column[];
  /** `data`, then the tap's own `_sdc_*` columns. */
  loaded: Column[];
  /** `_sdc_extra`, if the table has ours. */
  extra: Column | undefined;
  deletedAt: Column;
  metadata: Column[];
  /** Rows are added without a look at the key. */
  appended: boolean;
  /** Keys are equal only if their COPY fields are. */
  canonicalKey: boolean;
  /** Set if Citus distributes it by a column of its key. */
  distributedBy: (Column & Distribution) | undefined;
  /** Citus distributes it by any column. */
  isDistributed: boolean;
  /** Citus keeps a copy of it on every node. */
  isReference: boolean;
  /** Differs once the table or a column was dropped and made again. */
  identity: string;
}

/** Whether the column is our `_sdc_extra`. A tap's own field of that name has a path like any other. */
export const isExtra = ({ path }: Pick<ColumnEntry, 'path'>) => path.length === 0;

export const tableRef = ({ schema, name }: TableName) => sql.id(schema, name);

export function describeTable(entry: TableEntry, relation: Relation): Table {
  let slots = 0;
  const toColumn = (name: string, type: string, codec = codecFor(type)): Column => {
    return {
      name,
      type,
      codec,
      fixed: findColumn(relation, name)?.fixed,
      looseCollation: findColumn(relation, name)?.looseCollation,
      id: sql.id(name),
      slot: `c${slots++}`,
    };
  };
  const types = new Map(relation.columns.map(({ name, type }) => [name, type]));
  const existing = (names: string[]) =>
    names.flatMap((name) => (types.has(name) ? toColumn(name, types.get(name)!) : []));

  const others = entry.columns.map(({ name }) => name).filter((name) => !entry.key.includes(name));
  const key = existing(entry.key);
  const extraName = entry.columns.find((column) => column.name === EXTRA && isExtra(column))?.name;
  const isData = (name: string) => !name.startsWith('_sdc_') || name === extraName;
  const data = [...key, ...existing(others.filter(isData))];
  const loaded = [...data, ...existing(others.filter((name) => !isData(name)))];
  const { distribution } = relation;
  const distributedBy = key.find(({ name }) => name === distribution?.column);
  return {
    id: entry.id,
    schema: entry.schema,
    name: entry.name,
    ref: tableRef(entry),
    key,
    data,
    loaded,
    extra: data.find(({ name }) => name === extraName),
    deletedAt: toColumn(DELETED_AT, types.get(DELETED_AT) ?? TIMESTAMPTZ, codecFor(TIMESTAMPTZ)),
    metadata: existing([...METADATA_TYPES.keys()]),
    appended: entry.appended,
    canonicalKey: key.every(({ codec, looseCollation }) => codec.canonical && !looseCollation),
    distributedBy: distributedBy && { ...distributedBy, ...distribution! },
    isDistributed: Boolean(distribution),
    isReference: relation.whole === 'reference',
    identity: JSON.stringify([relation.oid, loaded.map(({ name }) => findColumn(relation, name))]),
  };
}

/** How a query names a column of one of its tables. */
export type ColumnRef = (column: Column) => Sql;

/** The user's table or its history, under `alias`. */
export const named =
  (alias: string): ColumnRef =>
  (column) =>
    sql`${sql.raw(alias)}.${column.id}`;

/** One of our tables, under `alias`. */
export const slotted =
  (alias: string): ColumnRef =>
  ({ slot, codec }) =>
    sql.raw(codec.wireType === codec.valueType ? `${alias}.${slot}` : `${alias}.${slot}::${codec.valueType}`);

/** For after a value or a type: what makes it take the same strings for equal as the column does. */
export const collatedLike = (column: Pick<Column, 'looseCollation'> | undefined) =>
  sql.raw(column?.looseCollation ? ` COLLATE ${column.looseCollation}` : '');

export const sameKey = ({ key }: Table, left: ColumnRef, right: ColumnRef) =>
  sql.and(key.map((column) => sql`${left(column)} = ${right(column)}`));

/** What a column is after a record that omits it. Of `_sdc_extra`, such a record may still have sent some members. */
export const keptValue = ({ extra }: Table, column: Column, kept: Sql, sent: Sql): Sql =>
  column === extra ? sql`coalesce(${kept} || ${sent}, ${kept}, ${sent})` : kept;

export const nameList = (columns: Column[]) => sql.join(columns.map(({ id }) => id));
export const slotList = (columns: Column[]) => sql.raw(columns.map(({ slot }) => slot).join(', '));
export const valueList = (columns: Column[], side: ColumnRef) => sql.join(columns.map(side));

/** A value in a form that is equal to another exactly when it is the same value, however either was spelt. */
function comparable({ codec: { valueType, wireType } }: Column, value: Sql): Sql {
  if (/^json(\[\])?$/.test(valueType)) return sql`${value}::${sql.raw(valueType.replace('json', 'jsonb'))}`;
  // A collation can call different strings equal, and some types have no equality at all.
  return /^(text|character varying)/.test(wireType) ? sql`${value}::text COLLATE "C"` : value;
}

export const anyDiffers = (columns: Column[], left: ColumnRef, right: ColumnRef) =>
  sql.or(columns.map((c) => sql`${comparable(c, left(c))} IS DISTINCT FROM ${comparable(c, right(c))}`));
