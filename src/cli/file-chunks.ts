import { read } from 'node:fs';
import { promisify } from 'node:util';

const CHUNK_BYTES = 256 * 1024;
const readInto = promisify(read);

/** A file's bytes, through two buffers in turn. A stream's new buffer for each chunk costs as much as parsing it. */
export async function* fileChunks(fd: number): AsyncIterable<Buffer> {
  const buffers = [Buffer.allocUnsafeSlow(CHUNK_BYTES), Buffer.allocUnsafeSlow(CHUNK_BYTES)];
  const readNext = () => {
    const reading = readInto(fd, buffers.reverse()[0]!, 0, CHUNK_BYTES, null);
    // Its failure is met when it is awaited, which may be much later.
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
