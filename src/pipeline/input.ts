import { Readable } from 'node:stream';
import { types } from 'node:util';
import { UsageError } from '../common/errors.js';

/** Singer messages as text: all of it, a readable stream, or any source of its pieces. */
export type Input = Piece | AsyncIterable<Piece> | Iterable<Piece>;
/** A piece's bytes may be used again once the next is asked for. */
type Piece = Uint8Array | string;

/** An error that the input threw, as opposed to one about what it held. */
export class InputFailed extends Error {}

const isPiece = (value: unknown): value is Piece => typeof value === 'string' || types.isUint8Array(value);

/**
 * Keeps a stream as it is while `work` gets ready to read it, and closes it afterwards. Left alone, a stream that
 * fails would end the whole program, and Node would throw away the output of a child process that has exited.
 */
export async function keepingIntact<T>(input: Input, work: () => Promise<T>): Promise<T> {
  if (!(input instanceof Readable)) return work();
  for (const event of ['error', 'readable']) input.on(event, () => undefined);
  try {
    return await work();
  } finally {
    input.destroy();
  }
}

/** Not Readable.from, which reads ahead, and so asks for a piece while the last one is in use. */
async function* piecesOf(input: Input): AsyncGenerator<unknown, void> {
  for await (const piece of isPiece(input) ? [input] : input) yield piece;
}

/** Turns pieces into bytes. The first half of a character that a string ends with waits for its second. */
class PieceEncoder {
  #half = '';

  encode(piece: unknown): Buffer {
    if (!isPiece(piece)) {
      const remedy = 'Give each message as a line of JSON: JSON.stringify(message) + "\\n".';
      throw new UsageError('The input holds something other than strings or bytes', remedy);
    }
    if (typeof piece !== 'string') {
      const bytes = Buffer.from(piece.buffer, piece.byteOffset, piece.length);
      return this.#half ? Buffer.concat([this.rest(), bytes]) : bytes;
    }
    const text = this.#half + piece;
    this.#half = /^[\ud800-\udbff]/.exec(text.slice(-1))?.[0] ?? '';
    return Buffer.from(text.slice(0, text.length - this.#half.length));
  }

  rest(): Buffer {
    const rest = Buffer.from(this.#half);
    this.#half = '';
    return rest;
  }
}

/**
 * The input's chunks. `stop` ends a wait for the next one, however long the tap is silent.
 * @internal So that the types of the API compile without those of Node.
 */
export async function* chunksOf(input: Input, stop: AbortSignal): AsyncIterable<Buffer> {
  const pieces = piecesOf(input);
  const encoder = new PieceEncoder();
  let interrupt: (reason: unknown) => void = () => undefined;
  const onStop = () => {
    interrupt(stop.reason);
  };
  stop.addEventListener('abort', onStop);
  try {
    for (;;) {
      stop.throwIfAborted();
      // Not Promise.race, which would keep every chunk until the stop came.
      const next = await new Promise<IteratorResult<unknown>>((resolve, reject) => {
        interrupt = reject;
        pieces.next().then(resolve, (cause: unknown) => {
          reject(new InputFailed('the input failed', { cause }));
        });
      });
      const chunk = next.done ? encoder.rest() : encoder.encode(next.value);
      if (chunk.length > 0) yield chunk;
      if (next.done) return;
    }
  } finally {
    stop.removeEventListener('abort', onStop);
    // An iterator that is waiting for its next piece ends only after that, so a stream is destroyed as well.
    if (input instanceof Readable) input.destroy();
    pieces.return().catch(() => undefined);
  }
}
