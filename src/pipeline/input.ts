import { Readable } from 'node:stream';

/** Singer messages as text: a readable stream, or any source of its pieces. */
export type Input = AsyncIterable<Piece> | Iterable<Piece>;
/** A piece's bytes may be used again once the next is asked for. */
type Piece = Uint8Array | string;
type Pieces = AsyncIterable<Piece>;

/** An error that the input threw, as opposed to one about what it held. */
export class InputFailed extends Error {}

const toBuffer = (piece: Piece) =>
  typeof piece === 'string' ? Buffer.from(piece) : Buffer.from(piece.buffer, piece.byteOffset, piece.length);

/**
 * The input's chunks. `stop` ends a wait for the next one, however long the tap is silent.
 * @internal So that the types of the API compile without those of Node.
 */
export async function* chunksOf(input: Input, stop: AbortSignal): AsyncIterable<Buffer> {
  const pieces =
    Symbol.asyncIterator in Object(input)
      ? (input as Pieces)[Symbol.asyncIterator]()
      : (Readable.from(input)[Symbol.asyncIterator]() as AsyncIterator<Piece>);
  let interrupt: (reason: unknown) => void = () => undefined;
  const onStop = () => {
    interrupt(stop.reason);
  };
  stop.addEventListener('abort', onStop);
  try {
    for (;;) {
      stop.throwIfAborted();
      // Not Promise.race, which would keep every chunk until the stop came.
      const next = await new Promise<IteratorResult<Piece>>((resolve, reject) => {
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
    // An iterator that is waiting for its next piece ends only after that, so a stream is destroyed as well.
    if (input instanceof Readable) input.destroy();
    pieces.return?.().catch(() => undefined);
  }
}
