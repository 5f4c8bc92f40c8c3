// Keeps a load's rows in the run log, in a few statements however many streams it has.
import { type TableOutcome, endingOf, logTables } from '../bookkeeping/run-log.js';
import { type Run, finishRun, forgetOwnOldWrites } from '../bookkeeping/runs.js';
import { type ExitCode, InputError } from '../common/errors.js';
import type { Settings } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import { type TableName, label, tableNameFor } from '../tables/names.js';
import type { StreamSummary } from './summary.js';

/** How old the counts of a run that is killed can be. */
const PROGRESS_MILLIS = 5000;

interface LoggedStream {
  table: TableName;
  summary: StreamSummary;
  /** The stream went on after a refresh. */
  goesOn: boolean;
}

/** A table whose refresh was applied is done, whatever becomes of the run. */
const soFar = ({ table, summary, goesOn }: LoggedStream): [TableName, TableOutcome] => [
  table,
  { ...summary, result: summary.refresh === 'applied' && !goesOn ? 'done' : null },
];

export class LoadLog {
  readonly #streams = new Map<string, LoggedStream>();
  /** The stream in whose work each error arose. */
  readonly #faults = new Map<unknown, string>();
  #savedAt = performance.now();

  constructor(
    private readonly db: Database,
    private readonly run: Run,
    private readonly settings: Settings,
  ) {}

  /** `summary` is read whenever the log is written. */
  follow(table: TableName, summary: StreamSummary): void {
    this.#streams.set(summary.stream, { table, summary, goesOn: this.#streams.has(summary.stream) });
  }

  /** Gives `error` back, to be thrown. */
  blame<E>(stream: string, error: E): E {
    if (!this.#faults.has(error)) this.#faults.set(error, stream);
    return error;
  }

  /** Gives the statement that brings the stream's row up to date, to be sent as its table is let go. */
  noteReleased(name: string): Sql {
    const stream = this.#streams.get(name)!;
    stream.goesOn = false;
    return logTables(this.db, this.run, [soFar(stream)]);
  }

  async saveProgressIfDue(): Promise<void> {
    if (performance.now() - this.#savedAt < PROGRESS_MILLIS) return;
    // Set first, since the streams of a group ask side by side.
    this.#savedAt = performance.now();
    const { db, run } = this;
    await db.together([logTables(db, run, [...this.#streams.values()].map(soFar)), forgetOwnOldWrites(db, run)]);
  }

  finish(exitCode: ExitCode): Promise<void> {
    const outcomes = [...this.#streams.values()].map(soFar);
    for (const [, outcome] of outcomes) outcome.result = 'done';
    return finishRun(this.db, this.run, { exitCode }, this.#statements(outcomes));
  }

  fail(error: unknown): Promise<void> {
    const outcomes = new Map([...this.#streams.values()].map((stream) => [label(stream.table), soFar(stream)]));
    for (const [, outcome] of outcomes.values()) outcome.result ??= 'cut short';
    const atFault = this.#faults.get(error) ?? (error instanceof InputError ? error.at.stream : undefined);
    if (atFault !== undefined) {
      const table = this.#streams.get(atFault)?.table ?? tableNameFor(atFault, this.settings.forStream(atFault));
      outcomes.set(label(table), [table, { ...outcomes.get(label(table))?.[1], result: 'failed' }]);
    }
    return finishRun(this.db, this.run, endingOf(error), this.#statements([...outcomes.values()]));
  }

  #statements(outcomes: [TableName, TableOutcome][]): Sql[] {
    return outcomes.length > 0 ? [logTables(this.db, this.run, outcomes)] : [];
  }
}
