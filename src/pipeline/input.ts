import { Readable } from 'node:stream';

/** Singer messages as text: a readable stream, or any source of its pieces. */
export type Input = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

/** An error that the input threw, as opposed to one about what it held. */
export class InputFailed extends Error {}

const toBuffer = (piece: Uint8Array | string) =>
  typeof piece === 'string' ? Buffer.from(piece) : Buffer.from(piece.buffer, piece.byteOffset, piece.length);

/** The input's chunks. `stop` ends a wait for the next one, however long the tap is silent. */
export async function* chunksOf(input: Input, stop: AbortSignal): AsyncIterable<Buffer> {
  const source = input instanceof Readable ? input : Readable.from(input, { highWaterMark: 1 });
  const pieces = source[Symbol.asyncIterator]() as AsyncIterator<Uint8Array | string>;
  let interrupt: (reason: unknown) => void = () => undefined;
  const onStop = () => {
    interrupt(stop.reason);
  };
  stop.addEventListener('abort', onStop);
  try {
    for (;;) {
      stop.throwIfAborted();
      // Not Promise.race, which would keep every chunk until the stop came.
      const next = await new Promise<IteratorResult<Uint8Array | string>>((resolve, reject) => {
        interrupt = reject;
        pieces.next().then(resolve, (cause: unknown) => {
          reject(new InputFailed('the input failed', { cause }));
        });
      });
      if (next.done) return;
      yield toBuffer(next.value);
    }
  } finally {
    stop.removeEventListener('abort', onStop);
    source.destroy();
  }
}
