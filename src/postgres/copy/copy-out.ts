import { finished } from 'node:stream/promises';
import { to as copyTo } from 'pg-copy-streams';
import type { Client } from '../connection/link.js';
import { type Sql, sql } from '../sql.js';

const HEADER_BYTES = 19;
/** A row starts with its count of fields, and a field with its size. */
const ROW_START_BYTES = 6;

/** Runs `text`, which is one `COPY ... TO STDOUT`. A chunk may end anywhere in a row. */
export const runCopyOut = (client: Client, text: string, onChunk: (bytes: Buffer) => void): Promise<void> =>
  finished(client.query(copyTo(text)).on('data', onChunk));

export const binaryCopyOf = (query: Sql): Sql => sql`COPY (${query}) TO STDOUT (FORMAT binary)`;

/** Gives a function that takes a binary COPY of one column, in any chunks, and calls `onValue` with each value but NULL. */
export function valueReader(onValue: (bytes: Buffer) => void): (chunk: Buffer) => void {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  let skip = HEADER_BYTES;
  /** The pending chunks are joined only once they hold this much, so that a large value is copied once. */
  let needed = skip;
  return (chunk) => {
    if (pendingBytes + chunk.length < needed) {
      pending.push(chunk);
      pendingBytes += chunk.length;
      return;
    }
    const bytes = pendingBytes === 0 ? chunk : Buffer.concat([...pending, chunk]);
    let at = skip;
    skip = 0;
    for (needed = ROW_START_BYTES; at + needed <= bytes.length; needed = ROW_START_BYTES) {
      const size = bytes.readInt32BE(at + 2);
      needed += Math.max(size, 0);
      if (at + needed > bytes.length) break;
      if (size >= 0) onValue(bytes.subarray(at + ROW_START_BYTES, at + needed));
      at += needed;
    }
    pending = [bytes.subarray(at)];
    pendingBytes = bytes.length - at;
  };
}
