// An erased key is kept only as a keyed hash of its value. The value is first put in one form, so that no spelling of
// it, and no later widening of its column, gives another hash.
import { createHmac, randomBytes } from 'node:crypto';
import { UsageError } from '../common/errors.js';
import { CopyBuffer } from '../postgres/copy-buffer.js';
import type { Database } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { Kind, kindAt } from '../singer/json-scan.js';
import { type Encode, Misfit } from '../tables/codecs/codec.js';
import { codecFor } from '../tables/codecs/index.js';
import { NUMERIC_SCALE_OFFSET } from '../tables/codecs/numbers.js';
import { encodeText } from '../tables/codecs/strings.js';
import { type TableName, label } from '../tables/names.js';
import type { RecordValues } from '../tables/record-values.js';
import type { Table } from '../tables/table.js';
import { TIME, TIMESTAMPTZ, isDateOrTimestamp, isInteger, parseType } from '../tables/types.js';

interface HasherRow {
  id: number;
  key_columns: string[];
  key_types: string[];
  salt: string;
  /** NULL if the salt is the whole secret. */
  secret_check: string | null;
}

const HASH_CHARACTERS = 22;
const hmac = (key: string | Buffer, data: string | Buffer) => createHmac('sha256', key).update(data).digest();
const checkOf = (secret: string, salt: string) => hmac(secret, `check ${salt}`).toString('base64');

/** The widest type that has the same values. */
function familyOf(type: string): string {
  const { base, array } = parseType(type);
  if (array) return 'text';
  if (isInteger(base) || ['numeric', 'real', 'double precision'].includes(base)) return 'numeric';
  if (isDateOrTimestamp(base)) return TIMESTAMPTZ;
  if (/(^|\.)citext$/.test(base)) return 'citext';
  return ['uuid', 'boolean', 'bytea', 'jsonb', 'character', TIME].includes(base) ? base : 'text';
}

const anyNumber = codecFor('numeric').encode;

const encodeNumber: Encode = (out, ...value) => {
  const scaleAt = out.length + 4 + NUMERIC_SCALE_OFFSET;
  anyNumber(out, ...value);
  out.view.setUint16(scaleAt, 0);
};

const foldedText =
  (fold: (text: string) => string): Encode =>
  (out, ...value) => {
    const start = out.length;
    encodeText(out, ...value);
    const folded = Buffer.from(fold(out.bytes.toString('utf8', start + 4, out.length)));
    out.length = start;
    out.bytesField(folded);
  };

const ENCODERS = new Map<string, Encode>([
  ['numeric', encodeNumber],
  ['citext', foldedText((text) => text.toLowerCase())],
  ['character', foldedText((text) => text.replace(/ +$/, ''))],
  [
    'jsonb',
    (out, bytes, start, ...rest) => {
      (kindAt(bytes, start) === Kind.Number ? encodeNumber : encodeText)(out, bytes, start, ...rest);
    },
  ],
]);

/** Hashes keys as the table had them at some erasure. */
export class KeyHasher {
  readonly id: number;
  readonly #key: Buffer | string;
  readonly #encoders: Encode[];
  readonly #out = new CopyBuffer();

  constructor(
    readonly row: HasherRow,
    table: TableName,
    secret: string | undefined,
  ) {
    if (row.secret_check !== null && (secret === undefined || checkOf(secret, row.salt) !== row.secret_check)) {
      throw new UsageError(
        `Keys of ${label(table)} were erased under an erasure_secret that this run does not have, so they could come back`,
        'Set erasure_secret to the value that it had then.',
      );
    }
    this.id = row.id;
    this.#key = row.secret_check === null ? row.salt : hmac(secret!, row.salt);
    this.#encoders = row.key_types.map((type) => ENCODERS.get(type) ?? codecFor(type).encode);
  }

  /** Where the key's parts are among the values of `table.loaded`; undefined if the table no longer has them all. */
  indexesIn({ loaded }: Table): number[] | undefined {
    const indexes = this.row.key_columns.map((name) => loaded.findIndex((column) => column.name === name));
    return indexes.includes(-1) ? undefined : indexes;
  }

  /** Undefined if the values are no key of those types. */
  hash(values: RecordValues, indexes: number[]): string | undefined {
    const out = this.#out;
    out.length = 0;
    try {
      for (const [part, index] of indexes.entries()) {
        if (values.kind(index) === Kind.Null) return undefined;
        values.write(index, this.#encoders[part]!, out);
      }
    } catch (error) {
      if (error instanceof Misfit) return undefined;
      throw error;
    }
    return hmac(this.#key, out.bytes.subarray(0, out.length)).toString('base64').slice(0, HASH_CHARACTERS);
  }
}

/** Oldest first. Throws if `secret` is not the one that they need. */
export async function readHashers({ session, meta }: Database, table: Table, secret: string | undefined) {
  const [found] = await session.script([
    sql`SELECT * FROM ${meta('key_hashers')} WHERE table_id = ${table.id} ORDER BY id`,
  ]);
  return (found!.rows as unknown as HasherRow[]).map((row) => new KeyHasher(row, table, secret));
}

/** The hasher for the table's key and the secret as they are now. */
export async function currentHasher(db: Database, table: Table, secret: string | undefined): Promise<KeyHasher> {
  const [columns, types] = [table.key.map(({ name }) => name), table.key.map(({ type }) => familyOf(type))];
  const latest = (await readHashers(db, table, secret)).at(-1);
  const describe = (...parts: unknown[]) => JSON.stringify(parts);
  const { key_columns, key_types, secret_check } = latest?.row ?? {};
  if (latest && describe(key_columns, key_types, !secret_check) === describe(columns, types, secret === undefined))
    return latest;
  const salt = randomBytes(32).toString('base64');
  const { rows } = await db.session.query<HasherRow>(sql`
    INSERT INTO ${db.meta('key_hashers')} (table_id, key_columns, key_types, salt, secret_check)
    VALUES (${table.id}, ${columns}, ${types}, ${salt}, ${secret === undefined ? null : checkOf(secret, salt)})
    RETURNING *`);
  return new KeyHasher(rows[0]!, table, secret);
}
