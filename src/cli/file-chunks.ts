import { read } from 'node:fs';
import { promisify } from 'node:util';

/** Each read wakes another thread, which is slow while Postgres is busy. A larger chunk falls out of the processor's cache. */
const CHUNK_BYTES = 1024 * 1024;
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
    yield buffer.subarray(0, bytesRead);
  }
}
