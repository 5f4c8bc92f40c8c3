import type { Lockstep } from '../postgres/lockstep/lockstep.js';
import { inGroups } from './groups/in-groups.js';
import type { Judging } from './judging.js';
import type { PendingWork } from './pending-work.js';
import type { StreamLoad } from './stream-load.js';

/** Across all streams. One such amount is being written while the next is read. */
const FULL_BYTES = 12 * 1024 * 1024;
/** This much is enough if memory is tight, or if Postgres has nothing to do: less is then left when the input ends. */
const HALF_BYTES = FULL_BYTES / 2;
const TICK_MILLIS = 200;
/** Half of the ten seconds that are promised, which leaves the other half for the commit itself. */
const MAX_WAIT_MILLIS = 5000;

/** A place in the input that a commit must honour even if what comes after it fails. */
interface Checkpoint {
  /** The streams that were closed there, and are yet to be judged. */
  closed: StreamLoad[];
  state: string | undefined;
}

interface Write {
  stream: StreamLoad;
  work: PendingWork;
  /** How many checkpoints came before its first record. */
  after: number;
}

/**
 * Runs all of a load's database work in order, while the next batch is read. A STATE goes out once the work before it
 * is committed. After a failure nothing more runs.
 */
export class Committer {
  failure: Error | undefined;
  /** Set once no STATE may go out any more. */
  withholdsState = false;
  /** Bytes that the streams hold and no commit has been started for. */
  #pendingBytes = 0;
  /** The streams with such bytes, each with how many checkpoints came before the first of them. */
  readonly #dirty = new Map<StreamLoad, number>();
  #checkpoints: Checkpoint[] = [];
  /** In the order of their first records. Always written so, a parent goes before the rows that refer to it. */
  readonly #streams = new Set<StreamLoad>();
  readonly #timer: NodeJS.Timeout;
  #state: string | undefined;
  /** A STATE whose work is committed, and that has not gone out. */
  #dueState: string | undefined;
  #tail = Promise.resolve();
  #queued = 0;
  #waitingSince: number | undefined;
  #inputSinceTick = false;

  constructor(
    private readonly emit: (state: string) => void | Promise<void>,
    private readonly onFailure: (error: Error) => void,
    private readonly lockstep: Lockstep,
    private readonly judging: Judging,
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
    if (!this.#dirty.has(stream)) this.#dirty.set(stream, this.#checkpoints.length);
    this.#pendingBytes += bytes;
  }

  noteState(value: string): void {
    this.#state = value;
  }

  /** Stands in for a commit at this place. The next real one also judges the `closed` streams, before the last STATE. */
  noteCheckpoint(closed: StreamLoad[] = []): void {
    this.#checkpoints.push({ closed, state: this.#state });
    this.#state = undefined;
  }

  /** Starts to commit all that was taken in. Resolves when the work before it is done, which holds the reader back. */
  commit(): Promise<void> {
    const earlier = this.#tail;
    for (const stream of this.#dirty.keys()) this.#streams.add(stream);
    const writes = [...this.#streams].flatMap((stream) => {
      const after = this.#dirty.get(stream);
      const work = after === undefined ? undefined : stream.intake.take();
      return work ? [{ stream, work, after: after! }] : [];
    });
    for (const { stream, work } of writes) stream.announce(work);
    this.noteCheckpoint();
    const checkpoints = this.#checkpoints.splice(0);
    this.#dirty.clear();
    this.#waitingSince = undefined;
    this.#pendingBytes = 0;
    void this.#enqueue(() => this.#carryOut(writes, checkpoints));
    return this.#orFailure(earlier);
  }

  /** Runs `job` after the commits that were started. */
  run(job: () => Promise<void>): Promise<void> {
    return this.#orFailure(this.#enqueue(job));
  }

  /** Commits all that was taken in, and then runs `job`. */
  async commitThen(job: () => Promise<void> = () => Promise.resolve()): Promise<void> {
    await this.commit();
    await this.run(() => job().then(() => this.#emitDueState()));
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await this.#tail;
  }

  async #carryOut(writes: Write[], checkpoints: Checkpoint[]): Promise<void> {
    const canShare = ({ stream }: Write) => stream.canShare;
    const unwritten = await inGroups(this.lockstep, writes, canShare, ({ stream, work }) => stream.write(work));
    const reached = checkpoints.slice(0, Math.min(...(unwritten?.undone.map(({ after }) => after) ?? [])));
    const closed = reached.flatMap((checkpoint) => checkpoint.closed);
    const unjudged = closed.length > 0 ? await this.judging.close(closed) : undefined;

    for (const checkpoint of reached) {
      if (checkpoint.closed.some((stream) => unjudged?.undone.includes(stream))) break;
      this.withholdsState ||= checkpoint.closed.length > 0 && this.judging.lostDeletes(checkpoint.closed);
      if (!this.withholdsState) this.#dueState = checkpoint.state ?? this.#dueState;
    }
    await this.#emitDueState();
    const failure = unjudged ?? unwritten;
    if (failure) throw failure.error;
  }

  async #emitDueState(): Promise<void> {
    const state = this.#dueState;
    if (state === undefined || [...this.#streams].some(({ refresh }) => refresh.holdsBack(state))) return;
    this.#dueState = undefined;
    await this.emit(state);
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
    const hasState = this.#state !== undefined || this.#checkpoints.length > 0;
    if (this.#dirty.size === 0 && !hasState) return;
    this.#waitingSince ??= performance.now();
    const due = (paused && hasState) || performance.now() - this.#waitingSince >= MAX_WAIT_MILLIS;
    // A failure reaches the reader through onFailure.
    if (due && this.#queued === 0) this.commit().catch(() => undefined);
  }
}
