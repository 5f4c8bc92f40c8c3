import type { Reject } from '../bookkeeping/rejects.js';
import type { BlockChanges } from '../erasure/blocks/arrivals.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import type { SentKeys } from '../refresh/keyed/seen-keys.js';
import type { Batch } from '../rows/batch.js';
import type { OpenTable } from './open-table.js';

/** What a row costs beside its bytes. */
const ROW_OVERHEAD_BYTES = 200;
/** Keys count for more than their size, so that Postgres gets them while we still read. More would cost round trips. */
const KEY_WEIGHT = 3;

const noKeys = (): SentKeys => ({ buffer: new CopyBuffer(0), count: 0 });

/** What a stream has taken in since its last commit. */
export class PendingWork {
  readonly batch: Batch = { buffer: new CopyBuffer(0), rows: [] };
  /** The key of each record, if the refresh `needsKeys`. */
  readonly keys = noKeys();
  /** The keys of skipped records, where the refresh is unlikely to need them. Otherwise they are among `keys`. */
  readonly skippedKeys = noKeys();
  readonly rejects: Reject[] = [];
  /** The COPY fields of each rejected record's key. */
  readonly rejectedKeys: Buffer[] = [];
  /** Set at the first record. */
  needsKeys: boolean | undefined;
  /** Set as it is handed over, for a table that has erasure's rules or blocks. */
  blocks: BlockChanges | undefined;
  #lineBytes = 0;

  constructor(readonly open: OpenTable) {}

  get isEmpty(): boolean {
    return this.needsKeys === undefined;
  }

  /** Roughly how much memory it holds. */
  get bytes(): number {
    const { buffer, rows } = this.batch;
    const keyBytes = this.keys.buffer.length + this.skippedKeys.buffer.length;
    return buffer.length + rows.length * ROW_OVERHEAD_BYTES + keyBytes * KEY_WEIGHT + this.#lineBytes;
  }

  /** Counts a line that is kept in case its record becomes a reject. */
  countLine(line: Buffer): void {
    this.#lineBytes += line.length + ROW_OVERHEAD_BYTES;
  }
}
