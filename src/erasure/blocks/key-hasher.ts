// An erased key is kept only as a keyed hash of its value.
import { createHmac, randomBytes } from 'node:crypto';
import { type HashedKey, type StoredHasher, insertHasher, readStoredHashers } from '../../bookkeeping/blocks.js';
import type { TableEntry } from '../../bookkeeping/registry.js';
import { Misfit } from '../../codecs/codec.js';
import { UsageError } from '../../common/errors.js';
import { Kind } from '../../json/scan.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import type { Database } from '../../postgres/database.js';
import type { RecordValues } from '../../rows/record-values.js';
import { label } from '../../tables/names.js';
import type { Column, Table } from '../../tables/table.js';
import { Hmac } from './hmac.js';
import { familyOf, formEncoder } from './key-forms.js';

/** Gives undefined if the values are no key of the hasher's types. */
type HashKey = (values: RecordValues) => string | undefined;

/** Says which column holds a part of the key. In a child, that is one of the columns that name its parent. */
export type KeyPlaces = (keyColumn: string) => string | undefined;

type HashedTable = Pick<TableEntry, 'id' | 'schema' | 'name'>;

const HASH_CHARACTERS = 22;
const hmac = (key: string, data: string) => createHmac('sha256', key).update(data);
const checkOf = (secret: string, salt: string) => hmac(secret, `check ${salt}`).digest('base64');

/** Hashes keys as the table had them at some erasure. If the key has grown since, the new columns play no part. */
export class KeyHasher {
  readonly id: number;
  readonly #hmac: Hmac;

  constructor(
    readonly stored: StoredHasher,
    table: HashedTable,
    secret: string | undefined,
  ) {
    const { id, salt, secretCheck } = stored;
    if (secretCheck !== null && (secret === undefined || checkOf(secret, salt) !== secretCheck)) {
      throw new UsageError(
        `Keys of ${label(table)} were erased under an erasure_secret that this run does not have, so they could come back`,
        'Set erasure_secret to the value that it had then.',
      );
    }
    this.id = id;
    this.#hmac = new Hmac(secretCheck === null ? Buffer.from(salt) : hmac(secret!, salt).digest());
  }

  /** For records whose values are those of `columns`, in that order. Undefined if they lack a part of the key. */
  over(columns: Pick<Column, 'name' | 'type'>[], placeOf: KeyPlaces = (name) => name): HashKey | undefined {
    const indexes = this.stored.columns.map((part) => columns.findIndex(({ name }) => name === placeOf(part)));
    if (indexes.includes(-1)) return undefined;
    const parts = indexes.map((index, part) => ({
      index,
      encode: formEncoder(this.stored.types[part]!, familyOf(columns[index]!.type)),
    }));
    const out = new CopyBuffer();
    return (values) => {
      out.length = 0;
      try {
        for (const { index, encode } of parts) {
          if (values.kind(index) === Kind.Null) return undefined;
          values.write(index, encode, out);
        }
      } catch (error) {
        if (error instanceof Misfit) return undefined;
        throw error;
      }
      return this.#hmac.digest(out.bytes, out.length).toString('base64').slice(0, HASH_CHARACTERS);
    };
  }
}

/** As `KeyHasher.over`, with a hash from each hasher that can read the key. */
export function hashesOver(hashers: KeyHasher[], columns: Column[], placeOf?: KeyPlaces) {
  const bound = hashers.map((hasher) => ({ hasherId: hasher.id, hashOf: hasher.over(columns, placeOf) }));
  return (values: RecordValues): HashedKey[] =>
    bound.flatMap(({ hasherId, hashOf }) => {
      const hash = hashOf?.(values);
      return hash === undefined ? [] : { hasherId, hash };
    });
}

/** Oldest first. Throws if `secret` is not the one that they need. */
export async function readHashers(db: Database, table: HashedTable, secret: string | undefined): Promise<KeyHasher[]> {
  return (await readStoredHashers(db, table.id)).map((stored) => new KeyHasher(stored, table, secret));
}

/** The hasher for the table's key and the secret as they are now. It is made if there is none. */
export async function currentHasher(db: Database, table: Table, secret: string | undefined): Promise<KeyHasher> {
  const [columns, types] = [table.key.map(({ name }) => name), table.key.map(({ type }) => familyOf(type))];
  const latest = (await readHashers(db, table, secret)).at(-1);
  const fits = ({ stored }: KeyHasher) =>
    JSON.stringify([stored.columns, stored.types]) === JSON.stringify([columns, types]) &&
    (stored.secretCheck === null) === (secret === undefined);
  if (latest && fits(latest)) return latest;
  const salt = randomBytes(32).toString('base64');
  const secretCheck = secret === undefined ? null : checkOf(secret, salt);
  return new KeyHasher(await insertHasher(db, table.id, { columns, types, salt, secretCheck }), table, secret);
}
