import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { Kind } from '../json/scan.js';
import { Misfit } from '../codecs/codec.js';
import { timestampValue } from '../codecs/times.js';
import { InvalidRecord } from './invalid-record.js';
import { columnName } from '../schema/identifiers.js';
import { TAP_DELETE_MARKS } from '../schema/sdc-columns.js';
import { stringAt } from '../json/text.js';
import { infinitySign } from '../codecs/time-spellings.js';
import { isBlankTime } from './blank-values.js';
import type { RecordValues } from './record-values.js';
import type { Table } from '../tables/table.js';

/** The values by which a record can say that its row is deleted: `_sdc_deleted_at`, its like, and `deleted_at_field`. */
export class DeleteMarks {
  /** Their places in `values`. */
  readonly indexes: number[];
  readonly #loadTime: bigint;

  constructor(
    private readonly table: Table,
    private readonly values: RecordValues,
    deletedAtField: string | undefined,
    loadTime: string,
  ) {
    const { loaded } = table;
    const names = [...TAP_DELETE_MARKS, ...(deletedAtField === undefined ? [] : [columnName(deletedAtField)])];
    this.indexes = [loaded.length, ...loaded.flatMap(({ name }, index) => (names.includes(name) ? [index] : []))];
    this.#loadTime = timestampValue(loadTime);
  }

  /** The index of the first mark that is set. */
  find(): number | undefined {
    for (const index of this.indexes) if (this.isSet(index)) return index;
    return undefined;
  }

  /** Null, false, a blank or all-zero time and `infinity` are all ways to say that the row is not deleted. */
  isSet(index: number): boolean {
    const { values } = this;
    const kind = values.kind(index);
    if (kind === Kind.Null) return false;
    if (kind === Kind.Boolean) return values.ends[index]! - values.starts[index]! === 'true'.length;
    return !isBlankTime(values, index) && this.#infinitySign(index) <= 0;
  }

  /** Writes the field of `_sdc_deleted_at`, for what `find` gave. */
  write(mark: number | undefined, out: CopyBuffer): void {
    const { values, table } = this;
    if (mark === undefined) out.nullField();
    else if (values.kind(mark) === Kind.Boolean) out.bigIntField(this.#loadTime);
    else {
      try {
        if (this.#infinitySign(mark) < 0) throw new Misfit('the time of the delete is infinite');
        values.write(mark, table.deletedAt.codec.encode, out);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        const remedy = 'A delete is marked by an ISO 8601 time, or by true.';
        throw new InvalidRecord((table.loaded[mark] ?? table.deletedAt).name, error.problem, remedy);
      }
    }
  }

  #infinitySign(index: number): number {
    const { values } = this;
    return values.kind(index) === Kind.String
      ? infinitySign(stringAt(values.bytes, values.starts[index]!, values.ends[index]!))
      : 0;
  }
}
