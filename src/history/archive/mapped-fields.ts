// An import runs in SQL and computes no stream map, so it must not bring in what the table's map keeps out.
import { UsageError } from '../../common/errors.js';
import { DELETE_MARKS } from '../../maps/mapped-schema.js';
import { type Rule, changedFields } from '../../maps/rules.js';
import type { CatalogColumn } from '../../postgres/catalog.js';
import { mayShareValues } from '../../schema/flattening.js';
import type { Table } from '../../tables/table.js';
import type { OldTable } from './old-table.js';

/** Whether an old column holds the field or a part of it. A name that the table has too is taken as it is spelt. */
const holds = ({ data }: Table, { name }: CatalogColumn, field: string) =>
  data.some((ours) => ours.name === name)
    ? name === field || name.startsWith(`${field}__`)
    : mayShareValues(name, field);

/** The old columns that one of the maps drops. */
export function droppedByMaps(maps: Rule[], table: Table, old: OldTable): CatalogColumn[] {
  const drops = ({ dropped, computed, keepsOtherFields }: Rule, column: CatalogColumn) => {
    if (dropped.some((field) => holds(table, column, field))) return true;
    const kept = [...computed.keys(), ...table.key.map(({ name }) => name), ...DELETE_MARKS];
    return !keepsOtherFields && !kept.some((field) => mayShareValues(column.name, field));
  };
  return old.columns.filter((column) => maps.some((map) => drops(map, column)));
}

/** Throws if a map would change or filter what is to be imported. */
export function checkUnmapped(maps: Rule[], table: Table, old: OldTable, imported: CatalogColumn[]): void {
  for (const map of maps) {
    const { name, filter } = map;
    const fields = changedFields(map).map(([field]) => field);
    const changed = imported.filter((column) => fields.some((field) => holds(table, column, field)));
    if (changed.length === 0 && filter === undefined) continue;
    const columns = changed.map((column) => column.name).join(', ');
    throw new UsageError(
      `stream_maps.${name} ${columns ? `changes ${columns}` : 'filters records'}, and an import would not`,
      `Pass --already-mapped if ${old.label} has been through that map, or is a view that does the same.` +
        (columns ? ' Or name those columns in --leave-out.' : ''),
    );
  }
}
