import { UsageError } from '../common/errors.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { type Sql, sql } from '../postgres/sql.js';
import { CLOSE_BRACKET, COMMA, isBadJson, Kind, kindAt, skipSpace, skipValue } from '../json/scan.js';
import { storableJson } from '../json/text.js';
import { Misfit } from '../codecs/codec.js';
import { Decimal } from '../codecs/decimal.js';
import { codecFor } from '../codecs/index.js';
import { postgresTime } from '../codecs/times.js';
import { TIME, isDateOrTimestamp, isInteger, parseType } from '../codecs/types.js';

/** A value that a user typed for a column. */
export interface Literal {
  /** Bound as a parameter, so that it is in no statement's text. */
  sql: Sql;
  /** As Postgres reads it. */
  text: string | null;
  /** As a tap would send it. */
  json: string;
}

const toBytes = (json: string) => Buffer.from(`${json}\n`);

function isJson(text: string): boolean {
  const bytes = toBytes(text);
  try {
    return skipSpace(bytes, skipValue(bytes, 0, 0)) === bytes.length - 1;
  } catch (error) {
    if (isBadJson(error)) return false;
    throw error;
  }
}

function toJson(type: string, text: string): string {
  const { base, array } = parseType(type);
  const isDocument = array || /^jsonb?$/.test(base);
  const isBare = (isInteger(base) || /^(boolean|numeric)$/.test(base)) && /^(-?\d|true|false)/.test(text);
  return (isDocument || isBare) && isJson(text.trim()) ? text.trim() : JSON.stringify(text);
}

function* itemsOf(array: Buffer): Iterable<string> {
  for (let at = skipSpace(array, 1); array[at] !== CLOSE_BRACKET;) {
    const end = skipValue(array, at, 0);
    yield array.toString('utf8', at, end);
    at = skipSpace(array, end);
    if (array[at] === COMMA) at = skipSpace(array, at + 1);
  }
}

function timeOfDay(micros: number): string {
  const seconds = Math.floor(micros / 1e6);
  const fraction = String(micros % 1e6).padStart(6, '0');
  return `${Math.floor(seconds / 3600)}:${Math.floor(seconds / 60) % 60}:${seconds % 60}.${fraction}`;
}

/** Postgres's spelling of what a record with this JSON would store. Throws Misfit where a load would refuse it. */
function spell(type: string, json: string): string | null {
  const { base, array } = parseType(type);
  const bytes = toBytes(json);
  if (kindAt(bytes, 0) === Kind.Null) return null;
  const found = { traits: 0 };
  const end = skipValue(bytes, 0, 0, found);
  const { traits } = found;
  const field = new CopyBuffer();
  codecFor(type).encode(field, bytes, 0, end, traits);

  if (array) {
    const items = [...itemsOf(bytes)].map((item) => spell(type.slice(0, -'[]'.length), item));
    return `{${items.map((item) => (item === null ? 'NULL' : `"${item.replace(/["\\]/g, '\\$&')}"`)).join()}}`;
  }
  if (/^jsonb?$/.test(base)) return storableJson(bytes, 0, end);
  if (isInteger(base)) return String(new Decimal().read(bytes, 0, end, traits).toBigInt());
  if (base === 'bytea') return `\\x${field.bytes.toString('hex', 4, field.length)}`;
  if (base === TIME) return timeOfDay(Number(field.view.getBigInt64(4)));
  if (base === 'boolean') return String(field.bytes[4] === 1);
  const text = kindAt(bytes, 0) === Kind.String ? (JSON.parse(json) as string) : json;
  return isDateOrTimestamp(type) ? postgresTime(text) : text;
}

/** Reads `typed` by the rules for records, which are stricter than Postgres's: it would take `yesterday` for a date. */
export function readLiteral({ name, type }: { name: string; type: string }, typed: string): Literal {
  const json = toJson(type, typed);
  try {
    const text = spell(type, json);
    return { sql: sql`${text}::${sql.raw(codecFor(type).valueType)}`, text, json: isInteger(type) ? text! : json };
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    const remedy = parseType(type).array ? 'Write it as a JSON array.' : 'Check how it is spelt.';
    throw new UsageError(`The value for column ${name} does not fit its type, ${type}: ${error.problem}`, remedy);
  }
}
