import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

/** A tap that is silent for this long has nothing more for now. */
const SILENCE_MILLIS = 50;
/** One that trickles must not hold up what it has already sent. */
const MAX_WAIT_MILLIS = 300;

/** The input's chunks, with a way to look at those that have already arrived. */
export class ReadAhead implements AsyncIterable<Buffer> {
  readonly #source: AsyncIterator<Buffer>;
  readonly #arrived: Buffer[] = [];
  /** What comes after those, if it was asked for. It may be the end, or a failure that must wait its turn. */
  #asked: Promise<IteratorResult<Buffer>> | undefined;

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#source = chunks[Symbol.asyncIterator]();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Buffer> {
    try {
      for (;;) {
        while (this.#arrived.length > 0) {
          // Lets the database's answers in, so that the last group is written while this one is read.
          await setImmediate();
          yield this.#arrived.shift()!;
        }
        const asked = this.#asked ?? this.#source.next();
        this.#asked = undefined;
        const next = await asked;
        if (next.done) return;
        yield next.value;
      }
    } finally {
      // If a chunk was asked for, this ends only once the source is stopped.
      this.#source.return?.().catch(() => undefined);
    }
  }

  /** The chunks after the current one, up to about `bytes`. The source may then write over the current one. */
  async peek(bytes: number): Promise<Buffer[]> {
    let total = this.#arrived.reduce((sum, chunk) => sum + chunk.length, 0);
    const deadline = performance.now() + MAX_WAIT_MILLIS;
    while (total < bytes && performance.now() < deadline) {
      this.#asked ??= this.#source.next();
      const next = await Promise.race([this.#asked.catch(() => undefined), sleep(SILENCE_MILLIS)]);
      if (!next || next.done) break;
      this.#asked = undefined;
      this.#arrived.push(Buffer.from(next.value));
      total += next.value.length;
    }
    return [...this.#arrived];
  }
}
