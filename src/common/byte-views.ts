// Asking a Buffer for its memory is a call out of compiled code, too slow to make for every record. The input comes in
// large chunks, so it is enough to remember the last one.

let last: Buffer = Buffer.alloc(0);
let [memory, offset] = [last.buffer, last.byteOffset];
let view = new DataView(memory, offset, 0);

export function viewOf(bytes: Buffer): DataView {
  if (bytes !== last) {
    [last, memory, offset] = [bytes, bytes.buffer, bytes.byteOffset];
    view = new DataView(memory, offset, bytes.length);
  }
  return view;
}

/** As `subarray`. */
export function partOf(bytes: Buffer, start: number, end: number): Uint8Array {
  viewOf(bytes);
  return new Uint8Array(memory, offset + start, end - start);
}
