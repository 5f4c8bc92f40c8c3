import { counted } from '../common/counted.js';
import { WHY_BROKEN, WHY_HELD, WHY_NOT_FULL, howToApply } from '../refresh/explanations.js';
import { type Outcome, type Refresh, deletesMissingRows } from '../refresh/refresh.js';
import type { NotFull } from '../refresh/verdict.js';
import type { RunContext } from './context.js';
import type { StreamSummary } from './summary.js';

/** The ordinary reasons for a load to be partial, which need no word unless a full refresh was asked for. */
const EXPECTED: NotFull[] = ['turned-off', 'bookmark', 'log-based'];

/** Says why missing rows were not deleted, wherever someone could have expected them to be. */
export function logOutcome(
  { log, run, settings: { fullRefreshAsked } }: RunContext,
  { stream, table }: StreamSummary,
  outcome: Outcome,
  { settings, start, watch }: Refresh,
): void {
  if (!deletesMissingRows(settings)) {
    const message = `The refresh of stream ${stream} deletes nothing, because its load_method is ${settings.loadMethod}.`;
    if (settings.fullRefresh === true && !start.empty) log.info({ stream, why: 'load-method' }, message);
    return;
  }
  if (outcome.kind === 'applied') return;
  const warnBroken = (why: keyof typeof WHY_BROKEN) => {
    log.warn({ stream, why }, `The refresh of stream ${stream} deletes nothing, because ${WHY_BROKEN[why]}.`);
  };
  const fields = { stream, why: outcome.why };
  if (outcome.kind === 'held') {
    const doubt = outcome.why === 'guard' && !outcome.confirmed ? ', and nothing confirms that the tap finished' : '';
    const message =
      `Held the deletes of ${counted(outcome.missing, 'row')} of ${table}, because ${WHY_HELD[outcome.why]}${doubt}. ` +
      howToApply(run.number, outcome.why);
    log.warn({ ...fields, held: outcome.missing, run: run.number }, message);
  } else if (outcome.kind === 'broken') {
    if (!start.empty || outcome.why === 'never-closed') warnBroken(outcome.why);
  } else if (outcome.why === 'no-sign' && watch.hasUnnamedVersion) {
    // The sign would have been the closing ACTIVATE_VERSION, so advice to pass --full-refresh would mislead.
    warnBroken('never-closed');
  } else {
    const message = `Stream ${stream} is not a full refresh, because ${WHY_NOT_FULL[outcome.why]}.`;
    if (fullRefreshAsked || settings.fullRefresh === true || outcome.why === 'child') log.warn(fields, message);
    else if (!start.empty && watch.sentRecord && !EXPECTED.includes(outcome.why)) log.info(fields, message);
  }
}
