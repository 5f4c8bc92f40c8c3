import type { Log } from '../common/log.js';
import { WHY_BROKEN, WHY_HELD, WHY_NOT_FULL, finalizeCommand } from '../refresh/explanations.js';
import type { Outcome, Refresh } from '../refresh/refresh.js';
import type { StreamSummary } from './summary.js';

/** Says why missing rows were not deleted, wherever someone could have expected them to be. */
export function logOutcome(
  log: Log,
  { stream, table }: StreamSummary,
  outcome: Outcome,
  { settings, start, watch, run }: Refresh,
): void {
  const fields = { stream, why: 'why' in outcome ? outcome.why : undefined };
  if (outcome.kind === 'held') {
    const command = finalizeCommand(run.number, outcome.why);
    const message =
      `Held the deletes of ${outcome.missing} rows of ${table}, because ${WHY_HELD[outcome.why]}. ` +
      `If they are really gone from the source, run: ${command}`;
    log.warn({ ...fields, held: outcome.missing, run: run.number }, message);
  } else if (outcome.kind === 'broken' && !start.empty) {
    log.warn(fields, `The refresh of stream ${stream} deletes nothing, because ${WHY_BROKEN[outcome.why]}.`);
  } else if (outcome.kind === 'not-full') {
    const message = `Stream ${stream} is not a full refresh, because ${WHY_NOT_FULL[outcome.why]}.`;
    if (settings.fullRefresh === true || outcome.why === 'child') log.warn(fields, message);
    else if (!start.empty && watch.sentRecord && !['turned-off', 'bookmark', 'log-based'].includes(outcome.why))
      log.info(fields, message);
  }
}
