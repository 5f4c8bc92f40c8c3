import { type OnReadOpts, Socket } from 'node:net';

const CHUNK_BYTES = 256 * 1024;

/**
 * A pipe's bytes, through one buffer. A stream's new buffer for each chunk keeps the garbage collector busy, and Node
 * cannot exit while it reads a pipe as a file, which lasts for as long as the tap is silent.
 */
export async function* pipeChunks(fd: number): AsyncIterable<Buffer> {
  const buffer = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  let settle: (outcome: number | Error) => void = () => undefined;
  const nextRead = () => new Promise<number | Error>((resolve) => (settle = resolve));
  const onread: OnReadOpts = {
    buffer,
    callback: (bytes) => {
      settle(bytes);
      return false;
    },
  };
  let reading = nextRead();
  const options = { fd, writable: false, onread };
  const socket = new Socket(options);
  socket.on('error', (error) => {
    settle(error);
  });
  socket.on('end', () => {
    settle(0);
  });
  try {
    for (;;) {
      socket.resume();
      const outcome = await reading;
      if (outcome instanceof Error) throw outcome;
      if (outcome === 0) return;
      reading = nextRead();
      yield buffer.subarray(0, outcome);
    }
  } finally {
    socket.destroy();
  }
}
