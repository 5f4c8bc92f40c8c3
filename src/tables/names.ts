import { createHash } from 'node:crypto';
import type { StreamSettings } from '../config/types.js';

const MAX_NAME_BYTES = 63;
const HASH_DIGITS = 12;
const SYSTEM_COLUMNS = new Set(['tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid']);
const UNSTORABLE = /[\0\p{Surrogate}]/gu;

export interface TableName {
  schema: string;
  name: string;
}

/** As much of `name` as fits, and a hash of all of it. Stored tables depend on this staying as it is. */
function substitute(name: string): string {
  const hash = createHash('sha256').update(name, 'utf16le').digest('hex').slice(0, HASH_DIGITS);
  const room = new Uint8Array(MAX_NAME_BYTES - HASH_DIGITS - 1);
  const clean = name.replace(UNSTORABLE, '_');
  return `${clean.slice(0, new TextEncoder().encodeInto(clean, room).read)}_${hash}`;
}

/** The name itself, or a stable and distinct one where Postgres cannot take it. */
export function fitName(name: string): string {
  const fits = name !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES && name.search(UNSTORABLE) < 0;
  return fits ? name : substitute(name);
}

export const columnName = (field: string) => (SYSTEM_COLUMNS.has(field) ? substitute(field) : fitName(field));

/** `schemaIsDefault`: neither a setting nor the stream's name gave a schema. */
export function tableNameFor(stream: string, settings: StreamSettings): TableName & { schemaIsDefault: boolean } {
  const parts = stream.split('-');
  const schema = settings.schema ?? parts.at(-2);
  return {
    schema: schema?.startsWith('pg_') ? substitute(`_${schema}`) : fitName(schema ?? 'public'),
    name: fitName(settings.table ?? parts.at(-1)!),
    schemaIsDefault: schema === undefined,
  };
}

export const historyName = ({ schema, name }: TableName): TableName => ({ schema, name: fitName(`${name}__history`) });

/** For messages. */
export const label = ({ schema, name }: TableName) => `${schema}.${name}`;
