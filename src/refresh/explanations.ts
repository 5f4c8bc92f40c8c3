// Says why deletes were skipped or held, and what would settle it.
import type { HoldReason } from '../bookkeeping/holds.js';
import { counted } from '../common/counted.js';
import type { BrokenReason, PartialReason } from './proof/verdict.js';

export type SkipReason = PartialReason | BrokenReason | 'load-method';

const WITHOUT_STATE = 'To find its deletes, run the tap without its state.';
const RUN_AGAIN = 'Run the tap again.';

const SKIPS: Record<SkipReason, [because: string, settledBy: string]> = {
  'load-method': ['its load_method keeps missing rows', 'Use upsert-soft-delete, scd2 or overwrite to delete them.'],
  'turned-off': ['its full_refresh setting is false', 'Remove that setting if it carries every row.'],
  bookmark: ['it began from a bookmark, so it carried only some rows', WITHOUT_STATE],
  position: [
    'its STATE held a position before its first record, so it may have carried only some rows',
    'If that is only a start date, pass --full-refresh or set full_refresh to true.',
  ],
  resumed: ['it went on with a scan that was left unfinished', WITHOUT_STATE],
  'log-based': [
    'it is log-based and sent no closing ACTIVATE_VERSION, so only its delete records count',
    'To find other deletes, have the tap take a new snapshot.',
  ],
  child: [
    'it is a child stream in a run that began from a bookmark, so it may cover only the parents that changed',
    "Set its refresh_scope to the parent's key, or its full_refresh to true if it always carries every row.",
  ],
  'already-applied': [
    'its ACTIVATE_VERSION names a version that was already applied',
    'If it carries every row, pass --full-refresh.',
  ],
  'no-sign': [
    'nothing says that it carried every row',
    'If it does, pass --full-refresh or set full_refresh to true, and the rows that it lacks will be marked deleted.',
  ],
  interrupted: ['it was interrupted', RUN_AGAIN],
  'unknown-rows': [
    'a rejected record had no readable key, or its key changed midway, so some rows cannot be told from missing ones',
    'Mend any such record, and run the tap again.',
  ],
  'never-closed': ['the tap did not finish: it never sent the ACTIVATE_VERSION that closes its records', RUN_AGAIN],
  'keys-lost': ['the record of the keys that it carried was lost, as when a server restarts', RUN_AGAIN],
  overlapped: [
    'it has no key, and another job added rows after this one began, which cannot be told from missing ones on Citus or once a column has widened',
    'Refresh it while no other job loads it, or name a key in key_properties.',
  ],
  unmatched: [
    'it proved whole only after its records were loaded, so they were not matched with the stored rows',
    'The next refresh deletes what is gone. Pass --full-refresh to be sure of that.',
  ],
};

export function explainSkip(stream: string, why: SkipReason): string {
  const [because, settledBy] = SKIPS[why];
  return `Stream ${stream} deletes no missing rows, because ${because}. ${settledBy}`;
}

const UNCONFIRMED = 'nothing confirms that the tap finished';

export const WHY_HELD: Record<HoldReason, string> = {
  guard: 'the guard finds them too many (over max_delete_ratio, or nearly every live row)',
  'cut-short': 'the tap seems to have died before the end of the stream',
  'confirmation-required': `${UNCONFIRMED}, and require_confirmation is set`,
  scoped: `${UNCONFIRMED}, and a refresh with a refresh_scope shows no end`,
  'taken-over': `${UNCONFIRMED}, and no earlier refresh shows how this table's extracts end`,
  unconfirmed: UNCONFIRMED,
};

interface HoldFacts {
  run: number;
  reason: HoldReason;
  stoppedThereTwice?: boolean;
}

/** Undefined for a tap that seems to have died, whose deletes no one should apply. */
export function commandToApply({ run, reason, stoppedThereTwice }: HoldFacts): string | undefined {
  if (reason === 'cut-short' && !stoppedThereTwice) return undefined;
  return `target-scd finalize --run ${run}${reason === 'guard' || reason === 'cut-short' ? ' --force' : ''}`;
}

function howToSettle(hold: HoldFacts): string {
  const command = commandToApply(hold);
  if (!command) return 'Run the tap again; finalize does not apply them.';
  const twice = hold.reason === 'cut-short' ? 'It stopped at the same row last time. ' : '';
  return `${twice}If they are really gone from the source, run this with the same settings: ${command}`;
}

export const explainHold = (table: string, rows: number, hold: HoldFacts) =>
  `the deletes of ${counted(rows, 'row')} of ${table}, because ${WHY_HELD[hold.reason]}. ${howToSettle(hold)}`;
