import { setImmediate } from 'node:timers/promises';
import type { ExtractEnd } from '../refresh/proof/extract.js';
import type { RunContext } from './context.js';
import { type Failure, inGroups } from './groups/in-groups.js';
import type { StreamLoad } from './stream-load.js';

export const MIDWAY = { tapSucceeded: false, inputGoesOn: true };

/** Judges the streams that have ended. All that they took in must be written first. */
export class Judging {
  /** Closed streams that wait for their group, by name. No message of theirs may be taken in until they are judged. */
  readonly waiting = new Set<string>();

  /** Once `isInterrupted` is true, nothing that has come confirms a refresh. */
  constructor(
    private readonly context: RunContext,
    private readonly isInterrupted: () => boolean,
  ) {}

  /** Keeps the stream's evidence as it is now, while the input goes on. */
  postpone(stream: StreamLoad): void {
    this.waiting.add(stream.summary.stream);
    stream.refresh.extract.watch.freeze();
  }

  judge(streams: StreamLoad[], end: Omit<ExtractEnd, 'interrupted'>): Promise<Failure<StreamLoad> | undefined> {
    return this.#each(streams, (stream) => this.#judgeOne(stream, end));
  }

  /** For streams that a STATE has closed. Other jobs need not wait for the rest of this one, so their tables are let go. */
  close(streams: StreamLoad[]): Promise<Failure<StreamLoad> | undefined> {
    return this.#each(streams, async (stream) => {
      await this.#judgeOne(stream, MIDWAY);
      if (['applied', 'held'].includes(stream.summary.refresh)) await stream.release();
      stream.refresh.extract.watch.thaw();
      this.waiting.delete(stream.summary.stream);
    });
  }

  /** Whether a signal cost one of these its deletes. A tap that resumed from a later STATE would not send it again. */
  lostDeletes(streams: StreamLoad[]): boolean {
    return this.isInterrupted() && streams.some(({ summary }) => summary.refresh === 'broken');
  }

  async #each(streams: StreamLoad[], job: (stream: StreamLoad) => Promise<void>) {
    // Ctrl-C ends the tap too, and Node can report the closed pipe a poll ahead of a signal that came before it.
    // The first wait only ends this turn of the event loop; the second spans that poll.
    await setImmediate();
    await setImmediate();
    return inGroups(this.context.lockstep, streams, (stream) => stream.canShare, job);
  }

  async #judgeOne(stream: StreamLoad, end: Omit<ExtractEnd, 'interrupted'>): Promise<void> {
    if (!stream.refresh.extract.watch.isJudged) await stream.judge({ ...end, interrupted: this.isInterrupted() });
  }
}
