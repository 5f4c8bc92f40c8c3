// Tells the user what came of an extract, wherever they could have expected deletes. A healthy run gets no warning.
import { counted } from '../common/counted.js';
import type { Log } from '../common/log.js';
import { type SkipReason, WHY_HELD, explainHold, explainSkip } from './explanations.js';
import { type ExtractEnd, type Extract, deletesMissingRows } from './proof/extract.js';
import type { Outcome } from './proof/outcome.js';

type Level = 'warn' | 'info' | undefined;

/** What the log needs to know of an extract. Take it before the extract is concluded, which changes what it remembers. */
export function circumstancesOf(extract: Extract, { tapSucceeded }: ExtractEnd) {
  const { settings, watch, start, declared } = extract;
  return {
    settings,
    wasEmpty: start.empty,
    sentRecords: watch.records > 0,
    lacksItsClosing: watch.hasUnnamedVersion && !tapSucceeded && !declared.incremental,
    hasSignOfWhole: extract.hasSignOfWhole,
    needsHintToAsk: extract.needsHintToAsk,
    stoppedThereTwice: extract.stopsWhereItLastDid,
  };
}

type Circumstances = ReturnType<typeof circumstancesOf>;

function reasonToSkip(why: SkipReason, { settings, lacksItsClosing }: Circumstances): SkipReason {
  if (!deletesMissingRows(settings)) return 'load-method';
  // The sign would have been the closing ACTIVATE_VERSION, so advice to pass --full-refresh would mislead.
  return why === 'no-sign' && lacksItsClosing ? 'never-closed' : why;
}

function levelOfSkip(why: SkipReason, facts: Circumstances, runIsAsked: boolean): Level {
  const asked = facts.settings.fullRefresh === true;
  switch (why) {
    case 'load-method':
    case 'turned-off':
      return (asked || runIsAsked) && !facts.wasEmpty ? 'info' : undefined;
    case 'bookmark':
    case 'log-based':
      return asked ? 'warn' : undefined;
    case 'child':
      return asked || facts.hasSignOfWhole ? 'warn' : undefined;
    case 'position':
      return facts.needsHintToAsk ? 'info' : undefined;
    case 'resumed':
    case 'already-applied':
    case 'no-sign':
      return asked ? 'warn' : facts.sentRecords && !facts.wasEmpty ? 'info' : undefined;
    case 'never-closed':
      return 'warn';
    default:
      return facts.wasEmpty ? undefined : 'warn';
  }
}

interface Reported {
  stream: string;
  table: string;
  /** Undefined in a dry run, which leaves no hold for `finalize`. */
  run: number | undefined;
  /** The run has `--full-refresh`, whatever the stream's own setting says. */
  runIsAsked: boolean;
  expectsFinalize: boolean;
}

/** Gives the `why` of a skip or a hold. */
export function reportOutcome(log: Log, outcome: Outcome, facts: Circumstances, about: Reported): string | undefined {
  const { stream, table, run } = about;
  if (outcome.kind === 'applied') return undefined;
  if (outcome.kind === 'held') {
    const { why, missing } = outcome;
    const isRoutine =
      why !== 'guard' && why !== 'cut-short' && (about.expectsFinalize || facts.settings.requireConfirmation);
    const message =
      run === undefined
        ? `Would hold the deletes of ${counted(missing, 'row')} of ${table}, because ${WHY_HELD[why]}.`
        : `Held ${explainHold(table, missing, { run, reason: why, stoppedThereTwice: facts.stoppedThereTwice })}`;
    log[isRoutine ? 'info' : 'warn']({ stream, why, held: missing, run }, message);
    return why;
  }
  const why = reasonToSkip(outcome.why, facts);
  const level = levelOfSkip(why, facts, about.runIsAsked);
  if (level) log[level]({ stream, why }, explainSkip(stream, why));
  return why;
}
