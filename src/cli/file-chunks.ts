import { read } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';

/** Each read wakes another thread, which is slow while Postgres is busy. A larger chunk falls out of the processor's cache. */
const CHUNK_BYTES = 1024 * 1024;
/** The event loop turns after this much, or Postgres would wait for its next message while a whole chunk is parsed. */
const SLICE_BYTES = 128 * 1024;
const readInto = promisify(read);

/** Reads a file through two buffers in turn. A Node stream would allocate a buffer for each chunk, which is slow. */
export async function* fileChunks(fd: number): AsyncIterable<Buffer> {
  const buffers = [Buffer.allocUnsafeSlow(CHUNK_BYTES), Buffer.allocUnsafeSlow(CHUNK_BYTES)];
  const readNext = () => {
    const reading = readInto(fd, buffers.reverse()[0]!, 0, CHUNK_BYTES, null);
    // The read is awaited much later. Until then, its failure must not count as unhandled.
    reading.catch(() => undefined);
    return reading;
  };
  for (let reading = readNext(); ;) {
    const { buffer, bytesRead } = await reading;
    if (bytesRead === 0) return;
    reading = readNext();
    for (let at = 0; at < bytesRead; at += SLICE_BYTES) {
      if (at > 0) await setImmediate();
      yield buffer.subarray(at, Math.min(at + SLICE_BYTES, bytesRead));
    }
  }
}
