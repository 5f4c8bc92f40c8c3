// A fingerprint is a 64-bit hash of the bytes of the record that last wrote a row. A record with the same fingerprint
// is skipped unread. A load uses them through this file, and otherwise only carries the bits with each row, through its
// stage and its plan. With NO_FINGERPRINTS it gives the same tables.
import type { SideTable } from '../merge/side-table.js';
import type { Sql } from '../postgres/sql.js';
import type { BatchRow } from '../rows/batch.js';
import type { RecordMessage } from '../singer/messages.js';

/** How much of its table a stream is expected to send. */
export type Coverage = 'wholeTable' | 'fromBookmark' | 'unknown';

/** What the run knows of a stream, for deciding when loading its table's fingerprints is worth the cost. */
export interface Outlook {
  /** Roughly; 0 if the table was empty. */
  storedRows: number;
  coverage: Coverage;
}

/** A subquery of key slots, and the statements that must go around it in one transaction. */
export interface Suspects {
  before: Sql[];
  keys: Sql;
  after: Sql[];
}

/** What the loaded fingerprints say of the table's live rows. It only shortens the search for missing rows. */
export interface LiveRowHints {
  /** Keys of live rows. Every missing row is among them, and no row whose record was skipped. */
  suspects?: Suspects;
  /** With too many suspects to name: a table that has the key's slots for every live row, and is quicker to scan. */
  liveKeys?: Sql;
  /** No row that is live in history was removed by hand. */
  everyVersionHasRow?: boolean;
}

/** The fingerprints of one open table. Methods that are not async run for each record, while batches are written. */
export interface FingerprintCache extends SideTable {
  /** Whether `isUnchanged` can be true. */
  readonly isLoaded: boolean;
  /** Whether `release` is likely to name suspects, so that the keys of skipped records will not be needed. */
  readonly narrowsSearch: boolean;
  /** Takes the fingerprint of the next record. */
  hashRecord(record: RecordMessage): void;
  /** Whether that record is the one that wrote the row with this key. */
  isUnchanged(keyHash: number): boolean;
  /** That record became `row`. If it may not be `remembered`, the row is left with no fingerprint. */
  noteRow(row: BatchRow, remembered: boolean): void;
  /** No later record with this key may be skipped, though its row is unchanged. */
  forget(keyHash: number): void;
  /** Counts a record of that size, and says whether it is time to `load`. */
  countRecord(bytes: number, outlook: () => Outlook): boolean;
  /** Gives the number of live rows. `unwritten` are the only rows taken in that are not yet committed. */
  load(unwritten: readonly BatchRow[]): Promise<number>;
  /** Frees the memory. All that was taken in must be written first. */
  release(): LiveRowHints;
}

export const NO_FINGERPRINTS: FingerprintCache = {
  isLoaded: false,
  narrowsSearch: false,
  hashRecord: () => undefined,
  isUnchanged: () => false,
  noteRow: () => undefined,
  forget: () => undefined,
  countRecord: () => false,
  load: () => Promise.reject(new Error('There are no fingerprints to load')),
  release: () => ({}),
};
