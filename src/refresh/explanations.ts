import type { HoldReason, NotFull, Verdict } from './verdict.js';

export const WHY_NOT_FULL: Record<NotFull, string> = {
  'turned-off': 'its full_refresh setting is false',
  bookmark: "it began from a bookmark, so it carried only some rows. Run it without the tap's state",
  resumed: "it went on with a scan that an earlier run left unfinished. Run it without the tap's state",
  'log-based': 'it is log-based and sent no closing ACTIVATE_VERSION, so only its delete records count',
  child:
    'it is a child stream in a run that began from a bookmark, so it may cover only the parents that changed. ' +
    "Set its refresh_scope to the parent's key, or its full_refresh to true if it always carries every row",
  'already-applied': 'its ACTIVATE_VERSION names a version that was already applied',
  'no-sign':
    'nothing says that it carried every row. If it does, pass --full-refresh or set full_refresh to true, ' +
    'and the rows that it lacks will be marked deleted',
};

export const WHY_BROKEN: Record<Extract<Verdict, { kind: 'broken' }>['why'] | 'keys-lost', string> = {
  interrupted: 'it was interrupted, or a rejected record had no readable key',
  'never-closed': 'the tap did not finish: it never sent the ACTIVATE_VERSION that closes its records',
  'keys-lost': 'the record of the keys that it carried was lost, as when a server restarts',
};

export const WHY_HELD: Record<HoldReason, string> = {
  guard: 'the guard finds them too many (over max_delete_ratio, or every live row)',
  'confirmation-required': 'nothing confirms that the tap finished, and require_confirmation is set',
  scoped: 'nothing confirms that the tap finished, and a refresh with a refresh_scope shows no end',
  'taken-over': 'nothing confirms that the tap finished, and no earlier refresh shows where this table ends',
  'end-not-reached': 'nothing confirms that the tap finished, and it did not reach the rows that came last before',
};

export const commandToApply = (run: number, reason: HoldReason) =>
  `target-scd finalize --run ${run}${reason === 'guard' ? ' --force' : ''}`;

export const howToApply = (run: number, reason: HoldReason) =>
  `If they are really gone from the source, run this with the same settings: ${commandToApply(run, reason)}`;
