import type { Outcome } from '../refresh/proof/outcome.js';

/** What a run did to one stream. Each record is in exactly one of the counts from `inserted` to `erased`. */
export interface StreamSummary {
  stream: string;
  /** `schema.table`. */
  table: string;
  records: number;
  inserted: number;
  updated: number;
  unchanged: number;
  /** Deleted rows that are live again. */
  returned: number;
  /** By a delete record. Rows that a full refresh lacked, which have no record, are counted here too. */
  deleted: number;
  /** Older than the stored row, so they went only into history, if anywhere. */
  late: number;
  rejected: number;
  /** Dropped on arrival, because their keys were erased. */
  erased: number;
  redacted: number;
  /** Missing rows whose deletes wait for `finalize`. */
  held: number;
  /** NULs and lone surrogates that became U+FFFD. */
  replacedCharacters: number;
  /** Bare NaNs and infinities in a document that became strings. */
  quotedNumbers: number;
  /** Blank times, dates and decimals, and all-zero dates, that became NULL. */
  nulledValues: number;
  /** Times whose digits below a microsecond were cut off. */
  truncatedTimes: number;
  /** Values of undeclared fields that were not stored. */
  droppedFields: number;
  /** What came of it as a full refresh. */
  refresh: 'none' | 'applied' | 'held' | 'broken';
  /** Such as `added column note (text)`. */
  schemaChanges: string[];
  /** Why its deletes were skipped or held, as in the log. */
  why?: string;
}

export interface Summary {
  /** What `finalize --run` takes. */
  run: number;
  streams: StreamSummary[];
  /** The last STATE value whose records are all committed, as JSON. */
  state: string | undefined;
  /** The deletes of a confirmed refresh were held, as too many or as cut short. The command exits 4. */
  stoppedByGuard: boolean;
  /** The counts are what the load would have done, and `run` is the number that it would have had. */
  dryRun: boolean;
}

export const newStreamSummary = (stream: string, table: string): StreamSummary => ({
  stream,
  table,
  records: 0,
  inserted: 0,
  updated: 0,
  unchanged: 0,
  returned: 0,
  deleted: 0,
  late: 0,
  rejected: 0,
  erased: 0,
  redacted: 0,
  held: 0,
  replacedCharacters: 0,
  quotedNumbers: 0,
  nulledValues: 0,
  truncatedTimes: 0,
  droppedFields: 0,
  refresh: 'none',
  schemaChanges: [],
});

/** @internal Adds what came of a refresh. */
export function noteOutcome(summary: StreamSummary, outcome: Outcome, why: string | undefined): void {
  // A partial extract takes nothing back from a refresh that came before it in the same input.
  if (outcome.kind === 'partial' && summary.refresh !== 'none') return;
  summary.refresh = outcome.kind === 'partial' ? 'none' : outcome.kind;
  summary.why = why;
  if (outcome.kind === 'partial' || outcome.kind === 'broken') return;
  if (outcome.kind === 'applied') summary.deleted += outcome.missing;
  summary.held = outcome.kind === 'held' ? outcome.missing : 0;
}

const MAIN_COUNTS = ['inserted', 'updated', 'unchanged', 'deleted', 'returned', 'held'] as const;
const RARE_COUNTS = ['late', 'rejected', 'erased', 'redacted'] as const;
const VALUE_COUNTS = [
  'nulledValues',
  'truncatedTimes',
  'replacedCharacters',
  'quotedNumbers',
  'droppedFields',
] as const;

/** A count's name as words, such as `nulled values`. */
export const countLabel = (name: string) => name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

/** The counts worth showing for these streams. */
export const countsToShow = (streams: StreamSummary[]) => [
  ...MAIN_COUNTS,
  ...[...RARE_COUNTS, ...VALUE_COUNTS].filter((name) => streams.some((stream) => stream[name] > 0)),
];
