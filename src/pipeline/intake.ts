// The part of a stream's load that runs for every record: transform it, skip it or encode it. It never waits.
import { InputError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import type { Refresh } from '../refresh/refresh.js';
import type { SentKeys } from '../refresh/keyed/seen-keys.js';
import { type BatchRow, FIELDS_OFFSET, type Origin, takeBuffer } from '../rows/batch.js';
import { ChangeReport } from '../rows/change-report.js';
import { InvalidRecord } from '../rows/invalid-record.js';
import type { Dropped } from '../rows/record-transform.js';
import type { Lines } from '../singer/lines.js';
import type { RecordMessage } from '../singer/messages.js';
import type { MessageParser } from '../singer/parser.js';
import type { RunContext } from './context.js';
import type { OpenTable } from './open-table.js';
import { PendingWork } from './pending-work.js';
import type { StreamSummary } from './summary.js';

/** A chunk of input can be of any size, and a commit may be due before its end. */
const MAX_SKIPPED_AT_ONCE = 1000;

export class Intake {
  pending: PendingWork;
  #lastBatchBytes = 0;
  readonly #changes: ChangeReport;

  constructor(
    private readonly context: RunContext,
    private readonly settings: StreamSettings,
    private readonly refresh: Refresh,
    private readonly summary: StreamSummary,
    open: OpenTable,
  ) {
    this.pending = new PendingWork(open);
    this.#changes = new ChangeReport(summary, context.log, settings.undeclaredFields === 'auto');
  }

  get open(): OpenTable {
    return this.pending.open;
  }

  /** All that was taken in must be handed over first. */
  set open(open: OpenTable) {
    this.pending = new PendingWork(open);
  }

  /**
   * Says whether the record was skipped. Throws, having taken nothing in, if the record is not where it was guessed to
   * be or a column must widen.
   */
  add(message: RecordMessage, lines: Lines): boolean {
    const { transforms, fingerprints } = this.open;
    let dropped = transforms.begin(message, lines);
    if (!dropped) {
      fingerprints.hashRecord(transforms.record.message);
      if (fingerprints.isLoaded && this.#skip()) return true;
      dropped = transforms.finish();
      if (!dropped && !this.#encodeByLayout()) this.#encode();
    }
    if (dropped) this.#drop(dropped);
    else this.summary.records++;
    return false;
  }

  /**
   * Call it when `add` has skipped a record. Skips the unchanged records that follow it in the same stream and version,
   * which need no routing, and leaves the first other line to be read again.
   */
  skipFollowing(parser: MessageParser): void {
    const { encoder, fingerprints, transforms } = this.open;
    if (transforms.seesEveryRecord || this.summary.records < this.context.shortcuts.skipInRuns) return;
    const { stream, activateVersion } = transforms.record.message;
    const keys = this.#skippedKeys;
    for (let left = MAX_SKIPPED_AT_ONCE; left > 0 && parser.lines.next(); left--) {
      const record = parser.guessRecord();
      if (record?.stream === stream && record.activateVersion === activateVersion) {
        const start = keys.buffer.length;
        fingerprints.hashRecord(record);
        if (this.#skipIfKnown(encoder.tryWriteKey(record, keys.buffer), keys, start)) continue;
      }
      parser.lines.putBack();
      return;
    }
  }

  /** Hands over what was taken in; undefined if that is nothing. */
  take(): PendingWork | undefined {
    const work = this.pending;
    if (work.isEmpty) return undefined;
    work.blocks = this.context.blocks.takeChanges(work.open.table.id);
    this.#lastBatchBytes = work.batch.buffer.length;
    this.pending = new PendingWork(work.open);
    work.open.transforms.record.release();
    return work;
  }

  #drop(why: Dropped): void {
    this.#noteRecord();
    if (why === 'filtered') return;
    this.summary.records++;
    this.summary.erased++;
    const { table, encoder, fingerprints } = this.open;
    if (why === 'erased' || table.appended) return;
    // A later record may equal the stored row, and so give it back to its owner.
    const keyHash = encoder.key.tryWriteRow(encoder.values, new CopyBuffer(0));
    if (keyHash !== undefined) fingerprints.forget(keyHash);
  }

  /** A record that is, byte for byte, the one that wrote its row is read no further than its key. */
  #skip(): boolean {
    const { values, key } = this.open.encoder;
    const { record } = this.open.transforms;
    const keys = this.#skippedKeys;
    const start = keys.buffer.length;
    if (record.isUnread) values.readFirst(record.message.bytes, record.message.start, key.columns.length);
    return this.#skipIfKnown(key.tryWriteRow(values, keys.buffer), keys, start);
  }

  get #skippedKeys(): SentKeys {
    const setsAside = this.open.fingerprints.narrowsSearch && this.settings.refreshScope.length === 0;
    return setsAside ? this.pending.skippedKeys : this.pending.keys;
  }

  /** For the record that the fingerprints last looked at, whose key was just added to `keys` at `start`. */
  #skipIfKnown(keyHash: number | undefined, keys: SentKeys, start: number): boolean {
    const { encoder, fingerprints } = this.open;
    if (keyHash === undefined || !encoder.admitsKey() || !fingerprints.isUnchanged(keyHash)) {
      keys.buffer.length = start;
      return false;
    }
    this.#noteRecord();
    this.#keepKey(keys, keyHash, start);
    this.summary.records++;
    this.summary.unchanged++;
    return true;
  }

  /** A record that is laid out like an earlier one is read and written in one pass. */
  #encodeByLayout(): boolean {
    const { encoder, transforms } = this.open;
    const { record } = transforms;
    if (!encoder.hasLayout || !record.isUnread || this.summary.records < this.context.shortcuts.recordLayouts)
      return false;
    const origin: Origin = { file: record.lines.file, line: record.lines.number, source: undefined };
    const row = encoder.encodeByLayout(record.message, this.#batchBuffer(), origin);
    if (!row) return false;
    this.#keepSource(origin);
    this.#noteRecord();
    this.#accept(row);
    return true;
  }

  #encode(): void {
    const { encoder, transforms } = this.open;
    const { message, lines, redaction } = transforms.record.read();
    this.#noteRecord();

    const origin: Origin = { file: lines.file, line: lines.number, source: undefined };
    this.#keepSource(origin);
    let row: BatchRow;
    try {
      row = encoder.encode(message, this.#batchBuffer(), origin, redaction);
    } catch (error) {
      if (!(error instanceof InvalidRecord)) throw error;
      this.#reject(error, origin);
      return;
    }
    this.#accept(row);
  }

  #batchBuffer(): CopyBuffer {
    const { batch } = this.pending;
    if (batch.buffer.bytes.length === 0) {
      batch.buffer = takeBuffer(this.#lastBatchBytes);
      this.open.encoder.metadata.startBatch();
    }
    return batch.buffer;
  }

  /** Keeps the record's line while it could become a reject. That of a redacted record holds what was erased. */
  #keepSource(origin: Origin): void {
    const { record } = this.open.transforms;
    if (this.settings.onInvalidRecord !== 'reject' || record.hidesSource) return;
    origin.source = record.source;
    this.pending.countLine(origin.source.line);
  }

  #accept(row: BatchRow): void {
    const { summary, pending } = this;
    const { table, fingerprints, transforms } = this.open;
    const isRedacted = transforms.record.redaction !== undefined;
    this.#changes.add(this.open.encoder.values);
    if (isRedacted) summary.redacted++;
    // A hash of a record that was redacted would still be derived from what was erased.
    fingerprints.noteRow(row, !isRedacted);
    row.ordinal = summary.records;
    pending.batch.rows.push(row);
    if (table.appended) return;

    this.refresh.extract.keys.note(row.keyHash, pending.batch.buffer, row.start + FIELDS_OFFSET);
    if (!pending.needsKeys) return;
    const { keys } = pending;
    keys.buffer.startRow(table.key.length);
    keys.buffer.appendFrom(pending.batch.buffer, row.start + FIELDS_OFFSET, row.keyEnd);
    keys.count++;
  }

  #reject({ column, problem, remedy }: InvalidRecord, { file, line, source }: Origin): void {
    const { pending } = this;
    const { encoder, table } = this.open;
    const at = { stream: this.summary.stream, file, line, column };
    if (this.settings.onInvalidRecord === 'fail') throw new InputError(at, problem, remedy);
    this.context.countReject(at, problem);
    this.summary.rejected++;
    const reason = column ? `column ${column}: ${problem}` : problem;
    if (source) pending.rejects.push({ lineNumber: line, reason, source });
    const { buffer } = pending.keys;
    const start = buffer.length;
    const keyHash = table.appended ? undefined : encoder.key.tryWriteRow(encoder.values, buffer);
    if (keyHash === undefined) {
      this.refresh.extract.hasUnknownRows = true;
      return;
    }
    pending.rejectedKeys.push(Buffer.from(buffer.bytes.subarray(start + FIELDS_OFFSET, buffer.length)));
    this.#keepKey(pending.keys, keyHash, start);
  }

  #noteRecord(): void {
    this.refresh.extract.watch.noteRecord(this.open.transforms.record.message.activateVersion);
    this.pending.needsKeys ??= this.refresh.needsKeys;
  }

  /** For a key that was just added to `keys` at `start`. */
  #keepKey(keys: SentKeys, keyHash: number, start: number): void {
    this.refresh.extract.keys.note(keyHash, keys.buffer, start + FIELDS_OFFSET);
    if (this.pending.needsKeys) keys.count++;
    else keys.buffer.length = start;
  }
}
