import { type Summary, countsToShow } from '../../pipeline/summary.js';
import type { Reporter } from './reporter.js';
import { drawTable, formatCount, harmless } from './terminal.js';

const REDRAW_MILLIS = 200;
const CLEAR_LINE = '\r\x1b[K';

const recordsIn = ({ streams }: Summary) => streams.reduce((sum, { records }) => sum + records, 0);

/** Plain sentences, one line of progress that redraws itself, and a table at the end. */
export class TerminalReporter implements Reporter {
  #timer: NodeJS.Timeout | undefined;
  #startedAt = performance.now();

  info(_: object, message: string): void {
    this.#say(message);
  }

  warn(_: object, message: string): void {
    this.#say(`warning: ${message}`);
  }

  error(_: object, message: string): void {
    this.#say(`error: ${message}`);
  }

  follow(progress: () => Summary): void {
    this.#startedAt = performance.now();
    this.#timer = setInterval(() => {
      // The cursor goes back to the start, so that a STATE on the same terminal writes over this line.
      process.stderr.write(`${CLEAR_LINE}${this.#pace(progress())}\r`);
    }, REDRAW_MILLIS).unref();
  }

  summarize(summary: Summary): void {
    clearInterval(this.#timer);
    const { streams, run } = summary;
    const names = countsToShow(streams);
    const rows = streams.map((stream) => [stream.table, ...names.map((name) => formatCount(stream[name]))]);
    const table = rows.length > 0 ? drawTable(['table', ...names], rows, [false, ...names.map(() => true)]) : '';
    process.stderr.write(`${CLEAR_LINE}${table}Run ${run}: ${this.#pace(summary)}\n`);
  }

  #pace(summary: Summary): string {
    const [records, seconds] = [recordsIn(summary), (performance.now() - this.#startedAt) / 1000];
    return `${formatCount(records)} rows in ${seconds.toFixed(1)} s, ${formatCount(records / seconds)} rows/s`;
  }

  #say(message: string): void {
    process.stderr.write(`${CLEAR_LINE}${harmless(message)}\n`);
  }
}
