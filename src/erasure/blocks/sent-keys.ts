// A stream map can hash or drop a key after its owner was erased. The block then matches only the key that the tap sent.
import type { RecordView } from '../../rows/record-transform.js';
import { RecordValues } from '../../rows/record-values.js';
import type { Column } from '../../tables/table.js';
import type { KeyHasher, KeyPlaces } from './key-hasher.js';

/** What a table's stream map does to the tap's records. */
export interface SentFields {
  /** Where a column is, or was, in a record. */
  pathOf: (column: string) => string[];
  /** Whether the map drops or hashes the top-level field. */
  isHidden: (field: string) => boolean;
}

/** As `KeyHasher.over`, for a record before its map. Undefined if the map hides no part of the key. */
export function overSentKey(hasher: KeyHasher, columns: Column[], placeOf: KeyPlaces, fields: SentFields) {
  const parts = hasher.stored.columns.flatMap((part) => {
    const name = placeOf(part);
    if (name === undefined) return [];
    const path = fields.pathOf(name);
    const isHidden = fields.isHidden(path[0] ?? name);
    // The column's type is that of the hash, and says nothing of the tap's value.
    const type = (isHidden ? undefined : columns.find((column) => column.name === name)?.type) ?? 'text';
    return { name, type, path, isHidden };
  });
  const hashOf = parts.some(({ isHidden }) => isHidden) && hasher.over(parts, placeOf);
  if (!hashOf) return undefined;
  const values = new RecordValues(parts.map(({ path }) => path));
  return ({ sent }: RecordView): string | undefined => {
    values.read(sent.bytes, sent.start, sent.end);
    const hash = hashOf(values);
    values.release();
    return hash;
  };
}
