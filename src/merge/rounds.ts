// A statement can change a row once, and a batch can hold several records of a key. So a batch is merged in rounds:
// each key's first record, then each key's second, and so on. The result is that of one record at a time.
import type { Batch, BatchRow } from '../rows/batch.js';
import { shortHash } from '../rows/key-hash.js';

/** Each change of a row within a transaction makes the next one slower to find. */
const MAX_ROUNDS = 200;

export interface Rounds extends Batch {
  /** The round of each row, from 1. */
  roundOf: number[];
  count: number;
  /** How many of the batch's rows this covers. The rest need another transaction. */
  covered: number;
  /** The updates that go uncounted because rows were left out. */
  hiddenUpdates: number;
}

export const setsEveryColumn = (row: BatchRow) => !row.isDelete && !row.omitted;

/**
 * Keys that share a hash only cost a round. With `lastWins`, nothing needs a key's values in between, so of several
 * whole records in a row only the first and the last are kept.
 */
export function arrangeRounds({ buffer, rows: all }: Batch, lastWins: boolean): Rounds {
  const rows: BatchRow[] = [];
  const roundOf: number[] = [];
  const latest = new Map<number, number>();
  /** For each row that may be replaced, the whole record of its key that came just before. */
  const previous = new Map<number, BatchRow>();
  const sameUpTo = (a: BatchRow, b: BatchRow, end: 'keyEnd' | 'dataEnd') =>
    buffer.bytes.compare(buffer.bytes, a.start, a[end], b.start, b[end]) === 0;
  const updates = (from: BatchRow, to: BatchRow) => (sameUpTo(from, to, 'dataEnd') ? 0 : 1);
  let [count, covered, hiddenUpdates] = [1, 0, 0];
  for (; covered < all.length; covered++) {
    const row = all[covered]!;
    // A small integer is the faster key for a Map. The few keys that find theirs taken go under their whole hash.
    let hash = shortHash(row.keyHash);
    let at = latest.get(hash);
    if (at !== undefined && rows[at]!.keyHash !== row.keyHash) at = latest.get((hash = row.keyHash));
    const last = at === undefined ? undefined : rows[at];
    const overwrites =
      last && lastWins && setsEveryColumn(row) && setsEveryColumn(last) && sameUpTo(last, row, 'keyEnd');
    const first = overwrites && previous.get(at!);
    if (first) {
      hiddenUpdates += updates(first, last) + updates(last, row) - updates(first, row);
      rows[at!] = row;
      continue;
    }
    const round = at === undefined ? 1 : roundOf[at]! + 1;
    if (round > MAX_ROUNDS) break;
    if (round > count) count = round;
    if (overwrites) previous.set(rows.length, last);
    latest.set(hash, rows.length);
    rows.push(row);
    roundOf.push(round);
  }
  return { buffer, rows, roundOf, count, covered, hiddenUpdates };
}
