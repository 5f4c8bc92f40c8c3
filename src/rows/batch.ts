import { CopyBuffer, copyInput } from '../postgres/copy/copy-buffer.js';

/** One record as a COPY row, by its offsets in the batch's buffer. */
export interface BatchRow {
  start: number;
  /** The row's fields are in the order of `Table.loaded`, so its key comes first, and then its other data. */
  keyEnd: number;
  dataEnd: number;
  end: number;
  keyHash: number;
  isDelete: boolean;
  /** A bit for each column that keeps its stored value. */
  omitted: Buffer | undefined;
  hasFingerprint: boolean;
  fingerprintHigh: number;
  fingerprintLow: number;
  /** Its place among the stream's records in this run. */
  ordinal: number;
  /** Where the record came from, in case Postgres refuses the row. */
  origin: Origin;
}

export interface Origin {
  file: string | undefined;
  line: number;
  /** Kept only while it could become a reject. */
  source: Source | undefined;
}

/** A RECORD line, and where in it the record is. */
export interface Source {
  line: Buffer;
  start: number;
  end: number;
}

/** A field count comes before a row's fields. */
export const FIELDS_OFFSET = 2;

const PIECE_BYTES = 192 * 1024;
const LARGE_BYTES = 1024 * 1024;
const MAX_SPARE_BYTES = 32 * 1024 * 1024;
const MAX_SPARES = 2;
const spares: CopyBuffer[] = [];

/** Large buffers are used again. The garbage collector would let unused ones pile up. */
export function takeBuffer(expectedBytes: number): CopyBuffer {
  return (expectedBytes >= LARGE_BYTES ? spares.pop() : undefined) ?? new CopyBuffer(Math.max(256, expectedBytes));
}

export function returnBuffer(buffer: CopyBuffer): void {
  const size = buffer.bytes.length;
  buffer.length = 0;
  if (size >= LARGE_BYTES && size <= MAX_SPARE_BYTES && spares.length < MAX_SPARES) spares.push(buffer);
}

/** Rows of one stream, in the order in which they came. */
export interface Batch {
  buffer: CopyBuffer;
  rows: BatchRow[];
}

/** The input of a COPY of rows that are built from a batch's. Postgres reads some while the next are built. */
export function payloadOf({ rows }: Batch, write: (out: CopyBuffer, row: BatchRow, index: number) => void) {
  function* pieces() {
    const out = new CopyBuffer();
    for (let index = 0; index < rows.length; out.length = 0) {
      for (; index < rows.length && out.length < PIECE_BYTES; index++) write(out, rows[index]!, index);
      yield out.bytes.subarray(0, out.length);
    }
  }
  return copyInput(pieces());
}
