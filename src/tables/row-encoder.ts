import type { StreamSettings } from '../config/types.js';
import type { CopyBuffer } from '../postgres/copy-buffer.js';
import { Kind } from '../singer/json-scan.js';
import { approximateValue } from '../singer/json-text.js';
import type { RecordMessage } from '../singer/messages.js';
import { type BatchRow, FIELDS_OFFSET, type Origin } from './batch.js';
import { Misfit } from './codecs/codec.js';
import { timestampValue } from './codecs/times.js';
import type { Declaration } from './declaration.js';
import { usesMetadata } from './evolve.js';
import { FieldEncoder } from './field-encoder.js';
import { InvalidRecord } from './invalid-record.js';
import { KeyEncoder } from './key-encoder.js';
import { MixedKeyWatch } from './mixed-keys.js';
import { columnName } from './names.js';
import { RecordValues } from './record-values.js';
import { RowMetadata } from './row-metadata.js';
import { type Column, DELETED_AT, METADATA_TYPES, type Table } from './table.js';
import { isDateOrTimestamp } from './types.js';

/** A valid record that the table can hold only once these columns have these types. */
export class NeedsWidening extends Error {
  constructor(readonly types: Map<string, string>) {
    super('a column must widen');
  }
}

export interface RunTimes {
  loadTime: string;
  syncStartedAt: number;
}

/** Turns a stream's records into COPY rows for its table as it is now. */
export class RowEncoder {
  /** The fields of each row. */
  readonly columns: Column[];
  /** The values of `table.loaded`, in that order, and then of `_sdc_deleted_at`. */
  readonly values: RecordValues;
  readonly key: KeyEncoder;
  readonly metadata: RowMetadata;
  readonly #fields: FieldEncoder[];
  readonly #mixedKeys: MixedKeyWatch[];
  readonly #keepsOmitted: boolean;
  /** The values that can mark a delete. */
  readonly #deleteMarks: number[];
  readonly #loadTime: bigint;

  constructor(
    readonly table: Table,
    readonly declaration: Declaration,
    settings: StreamSettings,
    { loadTime, syncStartedAt }: RunTimes,
  ) {
    const { loaded } = table;
    const declared = new Map(declaration.fields.map((field) => [field.column, field]));
    this.#fields = loaded.map((column, index) => {
      const field = declared.get(column.name);
      const pinned = column.fixed || (field !== undefined && settings.columnTypes.has(field.name));
      return new FieldEncoder(index, column, field, settings.validateRecords, pinned);
    });
    const paths = [...this.#fields.map(({ field }) => field?.path), [DELETED_AT]];
    this.values = new RecordValues(paths, [...METADATA_TYPES.keys()]);
    this.key = new KeyEncoder(table.key);
    this.#mixedKeys = this.#fields
      .slice(0, table.appended ? 0 : table.key.length)
      .flatMap((part) => (MixedKeyWatch.isNeededFor(part) ? new MixedKeyWatch(part) : []));

    const usable = ({ name, type }: Column) =>
      usesMetadata(name, declaration, settings) &&
      (METADATA_TYPES.get(name) === 'bigint' ? type === 'bigint' : isDateOrTimestamp(type) && type !== 'date');
    this.metadata = new RowMetadata(table.metadata.filter(usable), syncStartedAt);
    this.columns = [...loaded, table.deletedAt, ...this.metadata.columns];

    const { missingFields, deletedAtField } = settings;
    this.#keepsOmitted = missingFields === 'keep' || (missingFields === 'auto' && declaration.logBased);
    const ownMark = loaded.findIndex(({ name }) => deletedAtField !== undefined && name === columnName(deletedAtField));
    this.#deleteMarks = ownMark < 0 ? [loaded.length] : [loaded.length, ownMark];
    this.#loadTime = timestampValue(loadTime);
  }

  /**
   * Adds the record in `values` to `out`. If it throws InvalidRecord or NeedsWidening, `out` is as it was.
   * `trusted` values were put there by a redaction, and need not fit the SCHEMA.
   */
  encode(record: RecordMessage, out: CopyBuffer, origin: Origin, trusted?: ReadonlyMap<number, unknown>): BatchRow {
    const start = out.length;
    try {
      return this.#encode(record, out, origin, trusted);
    } catch (error) {
      out.length = start;
      throw error;
    }
  }

  #encode(record: RecordMessage, out: CopyBuffer, origin: Origin, trusted?: ReadonlyMap<number, unknown>): BatchRow {
    const { values, table } = this;
    const fields = this.#fields;
    const deleteMark = this.#findDeleteMark();
    const isDelete = deleteMark !== undefined;
    this.#checkShape(record, isDelete || trusted !== undefined);
    const keeps = !table.appended && (isDelete || this.#keepsOmitted);
    const start = out.length;
    let keyEnd = start + FIELDS_OFFSET;
    let dataEnd = keyEnd;
    let omitted: Buffer | undefined;
    let widenings: Map<string, string> | undefined;

    out.startRow(this.columns.length);
    for (let index = 0; index < fields.length; index++) {
      const encoder = fields[index]!;
      const isKey = index < table.key.length;
      const kind = values.kind(index);
      let fits = true;
      if (kind !== Kind.Null || isKey) {
        if (kind !== Kind.Null && !trusted?.has(index)) encoder.validate(values, kind);
        fits = isKey ? this.#writeKeyPart(encoder, out) : encoder.write(values, out);
      } else {
        out.nullField();
        if (values.has(index)) {
          if (!isDelete && !trusted?.has(index)) encoder.validate(values, kind);
        } else if (encoder.required && !isDelete) {
          throw encoder.invalid('a required field is absent', 'Fix the record, or its SCHEMA.');
        } else if (keeps && (encoder.field || isDelete)) {
          (omitted ??= Buffer.alloc((fields.length >> 3) + 1))[index >> 3]! |= 1 << (index & 7);
        }
      }
      if (!fits) (widenings ??= new Map()).set(encoder.column.name, encoder.needs!);
      if (isKey) keyEnd = out.length;
      if (index < table.data.length) dataEnd = out.length;
    }
    this.#writeDeletedAt(deleteMark, out);
    this.metadata.write(out, record);
    if (widenings) throw new NeedsWidening(widenings);
    for (const watch of this.#mixedKeys) watch.check(values);

    const keyHash = this.key.hash(out, start + FIELDS_OFFSET);
    const end = out.length;
    return {
      start,
      keyEnd,
      dataEnd,
      end,
      keyHash,
      isDelete,
      omitted,
      hasFingerprint: false,
      fingerprintHigh: 0,
      fingerprintLow: 0,
      ordinal: 0,
      origin,
    };
  }

  /** Apart from the loop over the fields, which a closure in it would slow down. */
  #writeKeyPart(encoder: FieldEncoder, out: CopyBuffer): boolean {
    return this.key.writePart(this.values, encoder.index, () => encoder.write(this.values, out));
  }

  #checkShape({ bytes, start, end }: RecordMessage, partial: boolean): void {
    const { notAnObject, undeclared } = this.values;
    const { closed, check } = this.declaration;
    if (notAnObject) {
      const problem = 'the value is not an object, so it cannot be flattened';
      throw new InvalidRecord(notAnObject.join('.'), problem, 'Fix the record or its SCHEMA, or turn flattening off.');
    }
    const extra = closed ? undeclared.find((path) => path.length === 1)?.[0] : undefined;
    const problem =
      extra === undefined
        ? !partial && check?.(approximateValue(bytes, start, end))
        : 'the SCHEMA forbids fields that it does not declare';
    if (problem)
      throw new InvalidRecord(extra, problem, 'Fix the record or its SCHEMA, or set validate_records to false.');
  }

  /** Null, false and the empty string mark no delete. */
  #findDeleteMark(): number | undefined {
    const { values } = this;
    for (const index of this.#deleteMarks) {
      const kind = values.kind(index);
      if (kind === Kind.Null) continue;
      const size = values.ends[index]! - values.starts[index]!;
      if (kind === Kind.Boolean ? size === 'true'.length : kind !== Kind.String || size > '""'.length) return index;
    }
    return undefined;
  }

  #writeDeletedAt(mark: number | undefined, out: CopyBuffer): void {
    if (mark === undefined) out.nullField();
    else if (this.values.kind(mark) === Kind.Boolean) out.bigIntField(this.#loadTime);
    else {
      try {
        this.values.write(mark, this.table.deletedAt.codec.encode, out);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        const remedy = 'A delete is marked by an ISO 8601 time, or by true.';
        throw new InvalidRecord(this.columns[mark]!.name, error.problem, remedy);
      }
    }
  }
}
