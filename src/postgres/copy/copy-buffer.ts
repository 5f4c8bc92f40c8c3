import { partOf, viewOf } from '../../common/byte-views.js';

const HEADER = Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), Buffer.alloc(8)]);
const TRAILER = Buffer.from([0xff, 0xff]);
/** Below this, a loop beats the call into Node. */
const SHORT_COPY = 160;

/** The whole input of a COPY of these rows. */
export function* copyInput(rows: Iterable<Buffer>): Iterable<Buffer> {
  yield HEADER;
  yield* rows;
  yield TRAILER;
}

/** Rows in the binary format of COPY, which Postgres reads without parsing and which needs no escapes. */
export class CopyBuffer {
  bytes: Buffer;
  view: DataView;
  length = 0;

  constructor(capacity = 256) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Moves past `size` bytes and says where they start. It can replace `bytes` and `view`, so read those after. */
  claim(size: number): number {
    const at = this.length;
    this.reserve(size);
    this.length = at + size;
    return at;
  }

  /** Makes room for `size` more bytes. It too can replace `bytes` and `view`. */
  reserve(size: number): void {
    if (this.length + size > this.bytes.length) this.#grow(this.length + size);
  }

  /** Like `claim`, for a field of that size. */
  claimField(size: number): number {
    const at = this.claim(4 + size);
    this.view.setInt32(at, size);
    return at + 4;
  }

  startRow(fields: number): void {
    const at = this.claim(2);
    this.view.setInt16(at, fields);
  }

  int32(value: number): void {
    const at = this.claim(4);
    this.view.setInt32(at, value);
  }

  append(source: Buffer, start: number, end: number): void {
    if (end - start > SHORT_COPY) this.#appendLong(source, start, end);
    else this.#appendShort(viewOf(source), start, end);
  }

  /** Some of what another buffer holds. */
  appendFrom(source: CopyBuffer, start: number, end: number): void {
    if (end - start > SHORT_COPY) this.#appendLong(source.bytes, start, end);
    else this.#appendShort(source.view, start, end);
  }

  appendText(text: string): void {
    const at = this.claim(Buffer.byteLength(text));
    this.bytes.write(text, at);
  }

  /** Starts a field whose size `endField` fills in. */
  startField(): number {
    return this.claim(4);
  }

  endField(at: number): void {
    this.view.setInt32(at, this.length - at - 4);
  }

  nullField(): void {
    this.int32(-1);
  }

  bytesField(source: Buffer, start = 0, end = source.length): void {
    this.int32(end - start);
    this.append(source, start, end);
  }

  booleanField(value: boolean): void {
    const at = this.claimField(1);
    this.bytes[at] = value ? 1 : 0;
  }

  int32Field(value: number): void {
    const at = this.claimField(4);
    this.view.setInt32(at, value);
  }

  /** `value` must be a safe integer. */
  int64Field(value: number): void {
    this.halvesField(Math.floor(value / 2 ** 32), value | 0);
  }

  /** A bigint, from its upper and lower 32 bits. */
  halvesField(high: number, low: number): void {
    const at = this.claimField(8);
    this.view.setInt32(at, high);
    this.view.setInt32(at + 4, low);
  }

  bigIntField(value: bigint): void {
    const at = this.claimField(8);
    this.view.setBigInt64(at, value);
  }

  /** The rows from `start` to `end`, as the whole input of a COPY. */
  payload(start = 0, end = this.length): Iterable<Buffer> {
    return copyInput([this.bytes.subarray(start, end)]);
  }

  #appendShort(source: DataView, start: number, end: number): void {
    const shift = this.claim(end - start) - start;
    const { view } = this;
    const last = end - 4;
    if (start > last) {
      for (; start < end; start++) view.setUint8(start + shift, source.getUint8(start));
      return;
    }
    for (; start < last; start += 4) view.setInt32(start + shift, source.getInt32(start, true), true);
    // The last four bytes overlap those before them, which spares a loop over what is left.
    view.setInt32(last + shift, source.getInt32(last, true), true);
  }

  #appendLong(source: Buffer, start: number, end: number): void {
    const at = this.claim(end - start);
    this.bytes.set(partOf(source, start, end), at);
  }

  #grow(needed: number): void {
    const old = this.bytes;
    this.bytes = Buffer.allocUnsafeSlow(Math.max(needed + 256, old.length * 2));
    this.view = new DataView(this.bytes.buffer);
    old.copy(this.bytes, 0, 0, this.length);
  }
}
