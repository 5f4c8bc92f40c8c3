import type { StreamSettings } from '../config/types.js';
import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { Kind, isBadJson } from '../json/scan.js';
import { approximateValue } from '../json/text.js';
import type { RecordMessage } from '../singer/messages.js';
import { type BatchRow, FIELDS_OFFSET, type Origin } from './batch.js';
import { bitsFor, setBit } from '../common/bits.js';
import type { Declaration } from '../schema/declaration.js';
import { DeleteMarks } from './delete-marks.js';
import { usesMetadata } from '../tables/evolve.js';
import { FieldEncoder } from './field-encoder.js';
import { InvalidRecord } from './invalid-record.js';
import { KeyEncoder } from './key-encoder.js';
import { LayoutTrial } from './layout-trial.js';
import { MixedKeyWatch } from './mixed-keys.js';
import { RecordLayout, type ValueWriter } from './record-layout.js';
import { RecordValues } from './record-values.js';
import { RowMetadata, badExtractionTime } from './row-metadata.js';
import { DELETED_AT, METADATA_TYPES } from '../schema/sdc-columns.js';
import type { Column, Table } from '../tables/table.js';
import { isDateOrTimestamp } from '../codecs/types.js';

/** A valid record that the table can hold only once these columns have these types. */
export class NeedsWidening extends Error {
  constructor(readonly types: Map<string, string>) {
    super('a column must widen');
  }
}

interface RunTimes {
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
  readonly #deleteMarks: DeleteMarks;
  readonly #learnsLayouts: boolean;
  readonly #trial = new LayoutTrial<RecordLayout>();
  /** `BatchRow.omitted`, for every record that fits the layout. */
  #layoutOmits: Buffer | undefined;
  /** How many undeclared fields each record that fits the layout has. */
  #layoutDrops = 0;
  readonly #refusesUndeclared: boolean;
  /** Where `_sdc_extra` is among the fields, or -1. */
  readonly #extraIndex: number;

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
    const index = (this.#extraIndex = paths.findIndex((path) => path?.length === 0));
    const gathering = {
      index,
      overflow: declaration.overflow.map(({ path }) => path),
      keptUnder: declaration.keptUnder,
    };
    this.values = new RecordValues(paths, [...METADATA_TYPES.keys()], index < 0 ? undefined : gathering);
    this.#refusesUndeclared = settings.undeclaredFields === 'fail';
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
    // A document store's log carries whole documents, in which an absent field is one that was removed.
    const sendsChangesOnly = declaration.logBased && !declaration.schemaless;
    this.#keepsOmitted = missingFields === 'keep' || (missingFields === 'auto' && sendsChangesOnly);
    this.#deleteMarks = new DeleteMarks(table, this.values, deletedAtField, loadTime);
    // A layout checks one value at a time, so it cannot serve rules that span fields or records.
    this.#learnsLayouts = !declaration.check && this.#mixedKeys.length === 0;
  }

  get hasLayout(): boolean {
    return this.#trial.layout !== undefined;
  }

  /** For a record that is about to be skipped: false if `encode` would refuse the key that is in `values`. */
  admitsKey(): boolean {
    for (const watch of this.#mixedKeys) if (!watch.admits(this.values)) return false;
    return true;
  }

  /** As `KeyEncoder.tryWriteRow`, for a record that nothing has read. Undefined also if it is not JSON as far as its key. */
  tryWriteKey(record: RecordMessage, out: CopyBuffer): number | undefined {
    const { key, values } = this;
    const { length } = key.columns;
    const start = out.length;
    out.startRow(length);
    if (this.#trial.layout?.writeFirst(record, length, out)) return key.hash(out, start + FIELDS_OFFSET);
    out.length = start;
    try {
      values.readFirst(record.bytes, record.start, length);
    } catch (error) {
      if (isBadJson(error)) return undefined;
      throw error;
    }
    return key.tryWriteRow(values, out);
  }

  /**
   * Adds the very row that `encode` would, if the record is valid, deletes nothing and is laid out like one that
   * `encode` took. It needs no reading first. For any other record it gives undefined, and `out` is as it was.
   */
  encodeByLayout(record: RecordMessage, out: CopyBuffer, origin: Origin): BatchRow | undefined {
    const { layout } = this.#trial;
    if (!layout) return undefined;
    const start = out.length;
    this.values.clearChanges();
    this.values.changes.droppedFields = this.#layoutDrops;
    out.startRow(this.columns.length);
    if (!layout.write(record, out) || !this.metadata.write(out, record)) {
      out.length = start;
      this.#trial.miss();
      return undefined;
    }
    this.#trial.hit();
    const { key, data } = this.table;
    const keyEnd = key.length > 0 ? layout.ends[key.length - 1]! : start + FIELDS_OFFSET;
    const dataEnd = data.length > 0 ? layout.ends[data.length - 1]! : keyEnd;
    return this.#finish(out, start, keyEnd, dataEnd, false, this.#layoutOmits, origin);
  }

  /**
   * Adds the record in `values` to `out`. If it throws InvalidRecord or NeedsWidening, `out` is as it was.
   * The values at the `redacted` indexes need not fit the SCHEMA.
   */
  encode(record: RecordMessage, out: CopyBuffer, origin: Origin, redacted?: ReadonlyMap<number, unknown>): BatchRow {
    const start = out.length;
    try {
      return this.#encode(record, out, origin, redacted);
    } catch (error) {
      out.length = start;
      throw error;
    }
  }

  #encode(record: RecordMessage, out: CopyBuffer, origin: Origin, redacted?: ReadonlyMap<number, unknown>): BatchRow {
    const { values, table } = this;
    const fields = this.#fields;
    const deleteMark = this.#deleteMarks.find();
    const isDelete = deleteMark !== undefined;
    this.#checkShape(record, isDelete || redacted !== undefined);
    values.clearChanges();
    values.changes.droppedFields = values.dropped.length;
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
        if (kind !== Kind.Null && !redacted?.has(index)) encoder.validate(values, kind);
        fits = isKey ? this.#writeKeyPart(encoder, out) : encoder.write(values, out);
        // The record may have only some members of `_sdc_extra`, and the merge keeps the others.
        if (keeps && index === this.#extraIndex) setBit((omitted ??= bitsFor(fields.length)), index);
      } else {
        out.nullField();
        if (values.has(index)) {
          if (!isDelete && !redacted?.has(index)) encoder.validate(values, kind);
        } else if (encoder.required && !isDelete) {
          throw encoder.invalid('a required field is absent', 'Fix the record, or its SCHEMA.');
        } else if (keeps && (encoder.field || isDelete)) {
          setBit((omitted ??= bitsFor(fields.length)), index);
        }
      }
      if (!fits) (widenings ??= new Map()).set(encoder.column.name, encoder.needs!);
      if (isKey) keyEnd = out.length;
      if (index < table.data.length) dataEnd = out.length;
    }
    this.#deleteMarks.write(deleteMark, out);
    if (!this.metadata.write(out, record)) throw badExtractionTime();
    if (widenings) throw new NeedsWidening(widenings);
    for (const watch of this.#mixedKeys) watch.check(values);

    if (this.#learnsLayouts && !isDelete && !redacted && this.#trial.offer()) this.#learnLayout(record, omitted);
    return this.#finish(out, start, keyEnd, dataEnd, isDelete, omitted, origin);
  }

  #finish(
    out: CopyBuffer,
    start: number,
    keyEnd: number,
    dataEnd: number,
    isDelete: boolean,
    omitted: Buffer | undefined,
    origin: Origin,
  ): BatchRow {
    return {
      start,
      keyEnd,
      dataEnd,
      end: out.length,
      keyHash: this.key.hash(out, start + FIELDS_OFFSET),
      isDelete,
      omitted,
      hasFingerprint: false,
      fingerprintHigh: 0,
      fingerprintLow: 0,
      ordinal: 0,
      origin,
    };
  }

  #learnLayout(record: RecordMessage, omitted: Buffer | undefined): void {
    this.#trial.begin(RecordLayout.of(record, this.values, (index) => this.#writerFor(index)));
    this.#layoutOmits = omitted;
    this.#layoutDrops = this.values.dropped.length;
  }

  #writerFor(index: number): ValueWriter {
    const { values } = this;
    // `_sdc_deleted_at` has no FieldEncoder.
    const encoder = this.#fields[index];
    const depth = (encoder?.field?.path.length ?? 1) - 1;
    const isKey = index < this.table.key.length;
    const canDelete = this.#deleteMarks.indexes.includes(index);
    return {
      quickEncoder: canDelete ? undefined : encoder?.quickEncoder,
      takesNull: !isKey && (encoder?.takesNull ?? true),
      write: (bytes, at, out) => {
        const end = values.readOne(bytes, index, at, depth);
        if (canDelete && this.#deleteMarks.isSet(index)) return 0;
        const kind = values.kind(index);
        encoder?.validate(values, kind);
        if (!encoder || (kind === Kind.Null && !isKey)) out.nullField();
        else if (!(isKey ? this.#writeKeyPart(encoder, out) : encoder.write(values, out))) return 0;
        return end;
      },
    };
  }

  /** A method of its own, because a closure inside the loop over the fields would slow that loop down. */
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
    if (this.#refusesUndeclared && undeclared.length > 0) {
      const remedy = 'Have the tap declare it, or set undeclared_fields to keep or drop.';
      throw new InvalidRecord(undeclared[0]!.join('.'), 'the SCHEMA does not declare this field', remedy);
    }
    const extra = closed ? undeclared.find((path) => path.length === 1)?.[0] : undefined;
    const problem =
      extra === undefined
        ? !partial && check?.(approximateValue(bytes, start, end))
        : 'the SCHEMA forbids fields that it does not declare';
    if (problem)
      throw new InvalidRecord(extra, problem, 'Fix the record or its SCHEMA, or set validate_records to false.');
  }
}
