import { UsageError } from '../common/errors.js';
import { toInstant } from '../common/iso-time.js';
import { CopyBuffer } from '../postgres/copy-buffer.js';
import { type Sql, sql } from '../postgres/sql.js';
import { JsonSyntaxError, met, skipSpace, skipValue } from '../singer/json-scan.js';
import { Misfit } from './codecs/codec.js';
import { codecFor } from './codecs/index.js';
import { Decimal } from './codecs/decimal.js';
import { TIME, isDateOrTimestamp, isInteger, parseType } from './types.js';

/** A value that a user typed for a column. */
export interface Literal {
  /** Bound as a parameter, so that it is in no statement's text. */
  sql: Sql;
  /** As a tap would send it. */
  json: string;
}

function isJson(text: string): boolean {
  const bytes = Buffer.from(`${text}\n`);
  try {
    return skipSpace(bytes, skipValue(bytes, 0, 0)) === bytes.length - 1;
  } catch (error) {
    if (error instanceof JsonSyntaxError) return false;
    throw error;
  }
}

/** Reads `text` by the rules for records, which are stricter than Postgres's: it would take `yesterday` for a date. */
export function readLiteral({ name, type }: { name: string; type: string }, text: string): Literal {
  const { base, array } = parseType(type);
  const { encode, valueType } = codecFor(type);
  const refuse = (problem: string) =>
    new UsageError(`The value for column ${name} does not fit its type, ${type}: ${problem}`, 'Check how it is spelt.');
  if (array) throw refuse('an array cannot be given here');
  const bare = /^(json|jsonb|boolean|numeric)$/.test(base) || isInteger(base);
  const json = bare && isJson(text) ? text : JSON.stringify(text);
  const bytes = Buffer.from(`${json}\n`);
  const field = new CopyBuffer();
  met.traits = 0;
  const end = skipValue(bytes, 0, 0);
  const { traits } = met;
  try {
    encode(field, bytes, 0, end, traits);
  } catch (error) {
    throw error instanceof Misfit ? refuse(error.problem) : error;
  }

  let spelt = text;
  if (isInteger(base)) spelt = String(new Decimal().read(bytes, 0, end, traits).toBigInt());
  else if (isDateOrTimestamp(type)) spelt = toInstant(text)!;
  else if (base === 'bytea') spelt = `\\x${field.bytes.toString('hex', 4, field.length)}`;
  else if (base.startsWith('json')) spelt = json;
  else if (base === TIME) return { sql: sql`${`${field.view.getBigInt64(4)} microseconds`}::interval::time`, json };
  return { sql: sql`${spelt}::${sql.raw(valueType)}`, json };
}
