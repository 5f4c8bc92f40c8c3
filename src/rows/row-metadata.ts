import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { newMoment } from '../common/iso-time.js';
import { stringAt } from '../json/text.js';
import type { RecordMessage } from '../singer/messages.js';
import { readAnyMoment } from '../codecs/time-spellings.js';
import { timestampValue, writeTimestamp } from '../codecs/times.js';
import { InvalidRecord } from './invalid-record.js';
import type { Column } from '../tables/table.js';

const EXTRACTED_AT = '_sdc_extracted_at';
const moment = newMoment();

export const badExtractionTime = () =>
  new InvalidRecord(
    EXTRACTED_AT,
    'time_extracted is not an ISO 8601 time',
    'Fix the tap, or set add_record_metadata to false.',
  );

/** Writes the fields of `add_record_metadata`. All but the time of extraction are the same for many rows in turn. */
export class RowMetadata {
  readonly #shared = new CopyBuffer();
  readonly #hasExtractedAt: boolean;
  #activateVersion: string | undefined;
  #stale = true;

  constructor(
    readonly columns: Column[],
    readonly syncStartedAt: number,
  ) {
    this.#hasExtractedAt = columns[0]?.name === EXTRACTED_AT;
  }

  /** The next row reads the clock again. */
  startBatch(): void {
    this.#stale = true;
  }

  /** False if `time_extracted` is not a time. */
  write(out: CopyBuffer, record: RecordMessage): boolean {
    if (this.#hasExtractedAt && !writeExtractedAt(out, record)) return false;
    if (this.#stale || record.activateVersion !== this.#activateVersion) this.#prepare(record.activateVersion);
    out.appendFrom(this.#shared, 0, this.#shared.length);
    return true;
  }

  #prepare(activateVersion: string | undefined): void {
    const now = new Date();
    const version = /^-?\d{1,19}$/.test(activateVersion ?? '') ? BigInt(activateVersion!) : undefined;
    const values: Record<string, bigint | undefined> = {
      _sdc_received_at: timestampValue(now.toISOString()),
      _sdc_batched_at: timestampValue(now.toISOString()),
      _sdc_sequence: BigInt(now.getTime()),
      _sdc_table_version: version === BigInt.asIntN(64, version ?? 0n) ? version : undefined,
      _sdc_sync_started_at: BigInt(this.syncStartedAt),
    };
    this.#shared.length = 0;
    for (const { name } of this.columns.slice(this.#hasExtractedAt ? 1 : 0)) {
      const value = values[name];
      if (value === undefined) this.#shared.nullField();
      else this.#shared.bigIntField(value);
    }
    this.#activateVersion = activateVersion;
    this.#stale = false;
  }
}

function writeExtractedAt(
  out: CopyBuffer,
  { bytes, extractedStart: start, extractedEnd: end }: RecordMessage,
): boolean {
  if (end === 0) {
    out.nullField();
    return true;
  }
  if (!readAnyMoment(bytes, start, end, moment)) {
    const unescaped = Buffer.from(stringAt(bytes, start - 1, end + 1));
    if (!readAnyMoment(unescaped, 0, unescaped.length, moment)) return false;
  }
  writeTimestamp(out, moment);
  return true;
}
