import type { StreamLoad } from './stream-load.js';

/** Across all streams. One such amount is being written while the next is read. */
const FULL_BYTES = 12 * 1024 * 1024;
/** This much is enough if memory is tight, or if Postgres has nothing to do: less is then left when the input ends. */
const HALF_BYTES = FULL_BYTES / 2;
const TICK_MILLIS = 200;
/** Half of the ten seconds that are promised, which leaves the other half for the commit itself. */
const MAX_WAIT_MILLIS = 5000;

/**
 * Runs all of a load's database work in order, while the next batch is read. A STATE goes out once the work before it
 * is committed. After a failure nothing more runs.
 */
export class Committer {
  failure: Error | undefined;
  /** Bytes that the streams hold and no commit has been started for. */
  #pendingBytes = 0;
  readonly #dirty = new Set<StreamLoad>();
  /** In the order of their first records. Always written so, a parent goes before the rows that refer to it. */
  readonly #streams = new Set<StreamLoad>();
  readonly #timer: NodeJS.Timeout;
  #state: string | undefined;
  #tail = Promise.resolve();
  #queued = 0;
  #waitingSince: number | undefined;
  #inputSinceTick = false;

  constructor(
    private readonly emit: (state: string) => void | Promise<void>,
    private readonly onFailure: (error: Error) => void,
  ) {
    this.#timer = setInterval(() => {
      this.#tick();
    }, TICK_MILLIS);
  }

  /** Enough was taken in for a commit. */
  isDue(memoryIsTight: boolean): boolean {
    return this.#pendingBytes >= (memoryIsTight || this.#queued === 0 ? HALF_BYTES : FULL_BYTES);
  }

  noteInput(): void {
    this.#inputSinceTick = true;
  }

  noteRecord(stream: StreamLoad, bytes: number): void {
    this.#dirty.add(stream);
    this.#pendingBytes += bytes;
  }

  noteState(value: string): void {
    this.#state = value;
  }

  /** Starts to commit all that was taken in. Resolves when the work before it is done, which holds the reader back. */
  commit(): Promise<void> {
    const earlier = this.#tail;
    for (const stream of this.#dirty) this.#streams.add(stream);
    const works = [...this.#streams]
      .filter((stream) => this.#dirty.has(stream))
      .map((stream) => ({ stream, work: stream.intake.take() }));
    const state = this.#state;
    this.#dirty.clear();
    this.#state = this.#waitingSince = undefined;
    this.#pendingBytes = 0;
    void this.#enqueue(async () => {
      for (const { stream, work } of works) if (work) await stream.write(work);
      if (state !== undefined) await this.emit(state);
    });
    return this.#orFailure(earlier);
  }

  /** Runs `job` after the commits that were started. */
  run(job: () => Promise<void>): Promise<void> {
    return this.#orFailure(this.#enqueue(job));
  }

  /** Commits all that was taken in, and then runs `job`. */
  async commitThen(job: () => Promise<void> = () => Promise.resolve()): Promise<void> {
    await this.commit();
    await this.run(job);
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await this.#tail;
  }

  #enqueue(job: () => Promise<void>): Promise<void> {
    this.#queued++;
    return (this.#tail = this.#tail.then(async () => {
      try {
        if (!this.failure) await job();
      } catch (error) {
        this.onFailure((this.failure = error as Error));
      }
      this.#queued--;
    }));
  }

  async #orFailure(done: Promise<void>): Promise<void> {
    await done;
    if (this.failure) throw this.failure;
  }

  /** A tap that pauses after a STATE gets it back at once; one that trickles, within the longest wait. */
  #tick(): void {
    const paused = !this.#inputSinceTick;
    this.#inputSinceTick = false;
    if (this.#dirty.size === 0 && this.#state === undefined) return;
    this.#waitingSince ??= performance.now();
    const due = (paused && this.#state !== undefined) || performance.now() - this.#waitingSince >= MAX_WAIT_MILLIS;
    // A failure reaches the reader through onFailure.
    if (due && this.#queued === 0) this.commit().catch(() => undefined);
  }
}
