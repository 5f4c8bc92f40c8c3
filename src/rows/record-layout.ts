import { viewOf } from '../common/byte-views.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { isBadJson } from '../json/scan.js';
import type { RecordMessage } from '../singer/messages.js';
import { KnownBytes } from '../json/known-bytes.js';
import { SLACK_BYTES, type QuickEncoder } from '../codecs/quick-encoders.js';
import { InvalidRecord } from './invalid-record.js';
import type { RecordValues } from './record-values.js';

const NULL = 0x6e756c6c;
const MAX_GAP_BYTES = 1024;
/** Larger records spend their time inside their values, and gain nothing. */
const MAX_RECORD_BYTES = 32 * 1024;

/** How one of a record's values becomes its field. */
export interface ValueWriter {
  /** Writes the commonest values, which need no other check. */
  quickEncoder: QuickEncoder | undefined;
  /** Null is valid, with no more to check. */
  takesNull: boolean;
  /** Reads, checks and writes the value at `at`, and says where it ends. 0 if the record must be read in full. */
  write: (bytes: Buffer, at: number, out: CopyBuffer) => number;
}

interface Step extends ValueWriter {
  index: number;
  /** The bytes since the last value. */
  gap: KnownBytes;
}

/** For a record whose values are not in the order of their columns. */
const reorderBuffer = new CopyBuffer();

/**
 * The names, order and spacing of one valid record. A later record with the same layout has the same fields, so only
 * its values need checking, and each is written as soon as it is read.
 */
export class RecordLayout {
  /** Where each field of the last row ends. */
  readonly ends: Int32Array;
  readonly #starts: Int32Array;
  readonly #inOrder: boolean;

  private constructor(
    private readonly steps: Step[],
    private readonly tail: KnownBytes,
    fields: number,
  ) {
    this.ends = new Int32Array(fields);
    this.#starts = new Int32Array(fields).fill(-1);
    this.#inOrder = steps.every(({ index }, position) => index === position);
  }

  /** `values` must have just read `record`. Undefined if it cannot serve as a model. */
  static of(record: RecordMessage, values: RecordValues, writerFor: (index: number) => ValueWriter) {
    // A null in the place of a flattened object, and the members of `_sdc_extra`, are not one value for one field.
    if (values.hasNullObject || values.hasGathered || record.end - record.start > MAX_RECORD_BYTES) return undefined;
    const { starts, ends } = values;
    const present = [...starts.keys()].filter((index) => values.has(index)).sort((a, b) => starts[a]! - starts[b]!);
    const gapStarts = [record.start, ...present.map((index) => ends[index]!)];
    const gapEnds = [...present.map((index) => starts[index]!), record.end];
    const gaps = gapStarts.map((start, position) => record.bytes.subarray(start, gapEnds[position]));
    if (gaps.some(({ length }) => length > MAX_GAP_BYTES)) return undefined;
    const knownGaps = gaps.map((gap) => new KnownBytes(Buffer.from(gap)));
    const steps = present.map((index, position): Step => {
      const { quickEncoder, takesNull, write } = writerFor(index);
      return { quickEncoder, takesNull, write, index, gap: knownGaps[position]! };
    });
    return new RecordLayout(steps, knownGaps.at(-1)!, starts.length);
  }

  /** Adds a field for each value. False if the record does not fit or is not valid; `out` may then have some of them. */
  write(record: RecordMessage, out: CopyBuffer): boolean {
    if (record.end - record.start > MAX_RECORD_BYTES) return false;
    try {
      return this.#inOrder ? this.#writeInOrder(record, out) : this.#writeReordered(record, out);
    } catch (error) {
      // The full reading reports the error, since the record may have another problem that comes first.
      if (error instanceof InvalidRecord || isBadJson(error)) return false;
      throw error;
    }
  }

  /** Adds the fields of the first `count` columns. False unless the record starts with them, in their commonest spelling. */
  writeFirst({ bytes, start, end }: RecordMessage, count: number, out: CopyBuffer): boolean {
    const view = viewOf(bytes);
    const limit = Math.min(end, bytes.length - 4);
    let at = start;
    for (let position = 0; position < count; position++) {
      const { gap, index, quickEncoder } = this.steps[position]!;
      if (index !== position || !quickEncoder || at + gap.length >= end || !gap.isIn(view, at)) return false;
      out.reserve(end - at + SLACK_BYTES);
      at = quickEncoder(out, view, at + gap.length, limit);
      if (at === 0) return false;
    }
    return true;
  }

  #writeInOrder(record: RecordMessage, out: CopyBuffer): boolean {
    const { steps, ends } = this;
    if (!this.#writeSteps(record, out)) return false;
    for (let index = steps.length; index < ends.length; index++) {
      out.nullField();
      ends[index] = out.length;
    }
    return true;
  }

  #writeReordered(record: RecordMessage, out: CopyBuffer): boolean {
    const { ends } = this;
    reorderBuffer.length = 0;
    if (!this.#writeSteps(record, reorderBuffer)) return false;
    for (let index = 0; index < ends.length; index++) {
      const start = this.#starts[index]!;
      if (start < 0) out.nullField();
      else out.appendFrom(reorderBuffer, start, ends[index]!);
      ends[index] = out.length;
    }
    return true;
  }

  #writeSteps({ bytes, start, end }: RecordMessage, out: CopyBuffer): boolean {
    const { steps, ends, tail } = this;
    const starts = this.#starts;
    const view = viewOf(bytes);
    const limit = Math.min(end, bytes.length - 4);
    let at = start;
    for (let position = 0; position < steps.length; position++) {
      const step = steps[position]!;
      const { gap, index, quickEncoder } = step;
      if (at + gap.length >= end || !gap.isIn(view, at)) return false;
      at += gap.length;
      starts[index] = out.length;
      out.reserve(end - at + SLACK_BYTES);
      if (at <= limit && view.getInt32(at) === NULL && step.takesNull) {
        out.nullField();
        at += 4;
      } else {
        at = (quickEncoder ? quickEncoder(out, view, at, limit) : 0) || step.write(bytes, at, out);
        if (at === 0) return false;
      }
      ends[index] = out.length;
    }
    return at + tail.length === end && tail.isIn(view, at);
  }
}
