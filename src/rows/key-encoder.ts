import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { Kind } from '../json/scan.js';
import { Misfit } from '../codecs/codec.js';
import { FIELDS_OFFSET } from './batch.js';
import { InvalidRecord } from './invalid-record.js';
import { hashKey } from './key-hash.js';
import type { RecordValues } from './record-values.js';
import type { Column } from '../tables/table.js';

/** How many values were changed so far, in a way that could make two keys one. */
const lossesIn = ({ changes }: RecordValues) =>
  changes.replacedCharacters + changes.truncatedTimes + changes.nulledValues;

/** Writes a record's key, which is its first values, as COPY fields. */
export class KeyEncoder {
  readonly #numeric: boolean[];

  constructor(readonly columns: Column[]) {
    this.#numeric = columns.map(({ codec }) => codec.wireType === 'numeric');
  }

  /** Throws unless the value is there and `write` changes nothing in it: two keys must never become one. */
  writePart<T>(values: RecordValues, index: number, write: () => T): T {
    const { name } = this.columns[index]!;
    if (values.kind(index) === Kind.Null) {
      throw new InvalidRecord(name, 'a part of the key is absent or null', 'Fix the tap, or set key_properties.');
    }
    const { changes } = values;
    const { replacedCharacters, nulledValues } = changes;
    const before = lossesIn(values);
    const result = write();
    if (lossesIn(values) === before) return result;
    if (changes.nulledValues > nulledValues) {
      throw new InvalidRecord(
        name,
        'a part of the key is blank or an all-zero date',
        'Fix the tap, or set key_properties.',
      );
    }
    const lost =
      changes.replacedCharacters > replacedCharacters ? 'NUL or a lone surrogate' : 'digits below a microsecond';
    const problem = `the key has ${lost}, which Postgres cannot store, so it could become another row's key`;
    throw new InvalidRecord(name, problem, 'Clean the key at the source, or set key_properties.');
  }

  hash(out: CopyBuffer, start: number): number {
    return hashKey(out, start, this.#numeric);
  }

  /** Adds the key to `out` as a row and gives its hash. If the columns cannot hold it, `out` stays as it was. */
  tryWriteRow(values: RecordValues, out: CopyBuffer): number | undefined {
    const start = out.length;
    const before = lossesIn(values);
    const { columns } = this;
    let whole = true;
    out.startRow(columns.length);
    try {
      for (let index = 0; whole && index < columns.length; index++) {
        whole = values.kind(index) !== Kind.Null;
        if (whole) values.write(index, columns[index]!.codec.encode, out);
      }
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      whole = false;
    }
    if (whole && lossesIn(values) === before) return this.hash(out, start + FIELDS_OFFSET);
    out.length = start;
    return undefined;
  }
}
