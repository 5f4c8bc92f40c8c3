// Whatever changes or drops a record before it is stored is a RecordTransform: a stream map, or an erasure's redaction.
import type { Lines } from '../singer/lines.js';
import type { RecordMessage } from '../singer/messages.js';
import type { Source } from './batch.js';
import type { RecordValues } from './record-values.js';

/**
 * A `filtered` record counts as never sent. An `erased` one is counted, since its key is blocked. So is one that is
 * `newlyErased`, whose key was not blocked before and may still have a row.
 */
export type Dropped = 'filtered' | 'erased' | 'newlyErased';

export interface RecordTransform {
  /** Goes into every fingerprint, so that no record is skipped once the transform has changed. */
  readonly signature: string;
  /**
   * True if it must run before a record's fingerprint is taken, because it can change the key or hide a value. If false,
   * it does not see a record that is, byte for byte, the one that wrote its row.
   */
  readonly seesEveryRecord: boolean;
  /** Whether it drops this field of the tap's, or replaces it with a hash of it. */
  readonly hides?: (field: string) => boolean;
  /** The tap's stream that it reads, and for each field that it computes, a text that differs when the formula does. */
  readonly computes?: { source: string; fields: Record<string, string> };
  /** It may be called again for the same record, after a column was widened. An error stops the load. */
  apply(record: RecordView): Dropped | undefined;
}

/** The JSON that replaces a value, by its index in `table.loaded`. */
export type Redaction = ReadonlyMap<number, string>;

const CARRIAGE_RETURN = 0x0d;

/** The record that a stream is taking in. One view is used for all of a stream's records, so do not keep it. */
export class RecordView {
  /** Unless it is `checked`, a reader must throw JsonSyntaxError if its bytes are not exactly one object. */
  message!: RecordMessage;
  /** As it came from the tap, before any `rewrite`. */
  sent!: RecordMessage;
  /** Where it is in the input. */
  lines!: Lines;
  /** Set once `redact` was called. Such a record leaves no fingerprint. */
  redaction: Redaction | undefined;
  /** Its `source` may have a value that was redacted, so it is never stored as a reject. */
  hidesSource = false;
  /** The stream map that has changed it. Its `source` says so, lest a replay map it twice. */
  mappedBy: string | undefined;
  #isRead = false;

  constructor(private readonly reader: RecordValues) {}

  /** Whether nothing has looked at its values yet. */
  get isUnread(): boolean {
    return !this.#isRead;
  }

  /** Where its columns' values are. The record is read at the first use. */
  get values(): RecordValues {
    return this.read().reader;
  }

  read(): this {
    if (!this.#isRead) this.reader.read(this.message.bytes, this.message.start, this.message.end);
    this.#isRead = true;
    return this;
  }

  /** A RECORD line that loads as it is, should someone mend the cause of a reject and pipe it in again. */
  get source(): Source {
    const { message, lines } = this;
    const { bytes, start, end, stream } = this.sent;
    // A record from a BATCH file has no message around it.
    const isBare = start === lines.start;
    const head = isBare
      ? Buffer.from(`{"type":"RECORD","stream":${JSON.stringify(stream)},"record":`)
      : bytes.subarray(lines.start, start);
    const tail = isBare
      ? Buffer.from('}')
      : bytes.subarray(end, bytes[lines.end - 1] === CARRIAGE_RETURN ? lines.end - 1 : lines.end);
    const record = message.bytes.subarray(message.start, message.end);
    const mark = this.mappedBy === undefined ? [] : [Buffer.from(`,"mapped_by":"${this.mappedBy}"`)];
    return { line: Buffer.concat([head, record, ...mark, tail]), start: head.length, end: head.length + record.length };
  }

  moveTo(message: RecordMessage, lines: Lines): void {
    this.sent = this.message = message;
    this.lines = lines;
    this.#isRead = false;
    this.redaction = undefined;
    this.hidesSource = false;
    this.mappedBy = undefined;
  }

  /** Lets go of the last record's bytes. They are part of a whole chunk of input, and a run can have many streams. */
  release(): void {
    this.sent = this.message = { ...this.message, bytes: Buffer.alloc(0) };
    this.reader.release();
  }

  /** Puts another record in its place. Nothing of the old one is stored, hashed or rejected. */
  rewrite(message: RecordMessage): void {
    this.message = message;
    this.#isRead = false;
  }

  /** Replaces some values. The new ones need not fit the SCHEMA. `isGoneFromSource`: `rewrite` has taken the old ones out. */
  redact(redaction: Redaction, { isGoneFromSource = false } = {}): void {
    this.hidesSource ||= !isGoneFromSource;
    this.values.replace([...redaction]);
    this.redaction = this.redaction ? new Map([...this.redaction, ...redaction]) : redaction;
  }
}

/** A stream's transforms, in the order in which they apply. Fingerprints are taken between `begin` and `finish`. */
export class TransformStage {
  readonly record: RecordView;
  readonly #early: RecordTransform[];
  readonly #late: RecordTransform[];

  constructor(transforms: readonly RecordTransform[], reader: RecordValues) {
    this.record = new RecordView(reader);
    // The order holds: one that sees every record needs those before it to have run.
    const early = transforms.findLastIndex((transform) => transform.seesEveryRecord) + 1;
    this.#early = transforms.slice(0, early);
    this.#late = transforms.slice(early);
  }

  get seesEveryRecord(): boolean {
    return this.#early.length > 0;
  }

  /** Moves to the next record, and applies the transforms that see every record. Until `finish`, read only its key. */
  begin(message: RecordMessage, lines: Lines): Dropped | undefined {
    this.record.moveTo(message, lines);
    return this.#apply(this.#early);
  }

  /** Applies the others, to a record that was not skipped. */
  finish(): Dropped | undefined {
    return this.#apply(this.#late);
  }

  #apply(transforms: RecordTransform[]): Dropped | undefined {
    for (const transform of transforms) {
      const dropped = transform.apply(this.record);
      if (dropped) return dropped;
    }
    return undefined;
  }
}
