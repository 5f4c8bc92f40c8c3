// When a missing row is a deleted row. The rules are the tables of docs/reference/deletes.md, in the same order.
import type { HoldReason } from '../../bookkeeping/holds.js';
import type { Position } from './positions.js';

/** What shows whether an extract was meant to carry every row. */
export interface SignsOfWhole {
  turnedOff: boolean;
  asked: boolean;
  overwrites: boolean;
  position: Position;
  endsWithPosition: boolean;
  /** It went on with a scan that was left unfinished, without that scan's first key. */
  resumed: boolean;
  logBased: boolean;
  /** A child with no scope or `full_refresh` of its own, in a run that opened with a position. */
  childOfIncremental: boolean;
  hasBookmarkProperties: boolean;
  sentRecords: boolean;
  /** It sent a closing ACTIVATE_VERSION. */
  closed: boolean;
  /** An ACTIVATE_VERSION that counts: one that `opens-and-closes` its records, or some other. */
  activation: 'none' | 'counts' | 'opens-and-closes';
  versionIsNew: boolean;
  /** An earlier run showed that the tap repeats a position that it is given. */
  echoesPosition: boolean;
}

/** What shows whether the tap got to the end of an extract. */
interface SignsOfEnd {
  /** A cut-off line, a signal, an error or a failed tap came first. */
  interrupted: boolean;
  /** A row cannot be told from a missing one: its rejected record had no readable key, or the key changed midway. */
  unknownRows: boolean;
  /** Its records carry a version that no ACTIVATE_VERSION names. */
  unnamedVersion: boolean;
  closed: boolean;
  hasProgressMarks: boolean;
  isSdk: boolean;
  closingState: boolean;
  /** It carries none of the keys that ended the last applied refresh. */
  missesOldEnd: boolean;
  tapSucceeded: boolean;
  requireConfirmation: boolean;
  scoped: boolean;
  takenOver: boolean;
  /** False in the first run on a table that was loaded before the tap's habits were remembered. */
  knowsHabits: boolean;
  asked: boolean;
  overwrites: boolean;
  cameWithState: boolean;
  /** Its keys rise, as they did in the last applied refresh. */
  keysRise: boolean;
}

export type Evidence = SignsOfWhole & SignsOfEnd;

export type PartialReason =
  'turned-off' | 'bookmark' | 'resumed' | 'log-based' | 'child' | 'position' | 'already-applied' | 'no-sign';
export type BrokenReason = 'interrupted' | 'unknown-rows' | 'never-closed' | 'keys-lost' | 'unmatched' | 'overlapped';
/** Rising keys prove the end only if no missing key is above the last one sent. */
type Proof = 'closing-version' | 'exit-code' | 'closing-state' | 'rising-keys';

export type Verdict =
  | { kind: 'partial'; why: PartialReason }
  | { kind: 'broken'; why: BrokenReason }
  | { kind: 'finished'; proof: Proof }
  | { kind: 'doubted'; why: Exclude<HoldReason, 'guard'> };

interface Rule<Signs, Result> {
  when: (signs: Signs) => boolean;
  gives: Result;
}

type Wholeness = 'whole' | PartialReason;

/** Signs that need no one's word. They count only for an extract with no position. */
const UNASKED_SIGNS: Rule<SignsOfWhole, Wholeness>[] = [
  { when: (e) => !e.hasBookmarkProperties && !e.endsWithPosition && e.overwrites, gives: 'whole' },
  { when: (e) => !e.hasBookmarkProperties && e.activation !== 'none' && e.versionIsNew, gives: 'whole' },
  { when: (e) => !e.hasBookmarkProperties && e.activation !== 'none', gives: 'already-applied' },
  { when: (e) => e.sentRecords && e.echoesPosition, gives: 'whole' },
];

const WAS_IT_WHOLE: Rule<SignsOfWhole, Wholeness>[] = [
  { when: (e) => e.turnedOff, gives: 'turned-off' },
  { when: (e) => e.position === 'named', gives: 'bookmark' },
  { when: (e) => e.resumed, gives: 'resumed' },
  { when: (e) => e.logBased && !e.closed, gives: 'log-based' },
  { when: (e) => e.childOfIncremental, gives: 'child' },
  { when: (e) => !e.hasBookmarkProperties && e.activation === 'opens-and-closes' && e.versionIsNew, gives: 'whole' },
  { when: (e) => e.position === 'sure', gives: 'bookmark' },
  { when: (e) => e.asked, gives: 'whole' },
  { when: (e) => e.position === 'unsure', gives: 'position' },
  ...UNASKED_SIGNS,
];

const broken = (why: BrokenReason): Verdict => ({ kind: 'broken', why });
const finished = (proof: Proof): Verdict => ({ kind: 'finished', proof });
const doubted = (why: Exclude<HoldReason, 'guard'>): Verdict => ({ kind: 'doubted', why });

const DID_IT_FINISH: Rule<SignsOfEnd, Verdict>[] = [
  { when: (e) => e.interrupted, gives: broken('interrupted') },
  { when: (e) => e.unknownRows, gives: broken('unknown-rows') },
  { when: (e) => e.closed, gives: finished('closing-version') },
  { when: (e) => e.unnamedVersion && !e.tapSucceeded, gives: broken('never-closed') },
  { when: (e) => e.hasProgressMarks || (e.isSdk && !e.closingState && e.missesOldEnd), gives: doubted('cut-short') },
  { when: (e) => e.tapSucceeded, gives: finished('exit-code') },
  { when: (e) => e.requireConfirmation, gives: doubted('confirmation-required') },
  { when: (e) => e.scoped, gives: doubted('scoped') },
  { when: (e) => e.takenOver, gives: doubted('taken-over') },
  { when: (e) => e.knowsHabits && e.closingState, gives: finished('closing-state') },
  {
    when: (e) => e.knowsHabits && (e.asked || e.overwrites) && !e.cameWithState && e.keysRise,
    gives: finished('rising-keys'),
  },
];

const firstFit = <Signs, Result>(rules: Rule<Signs, Result>[], signs: Signs) =>
  rules.find(({ when }) => when(signs))?.gives;

export const wasItWhole = (signs: SignsOfWhole): Wholeness => firstFit(WAS_IT_WHOLE, signs) ?? 'no-sign';

/** Whether the extract would be whole, were it not for its position. */
export const hasSignOfWhole = (signs: SignsOfWhole) => firstFit(UNASKED_SIGNS, signs) === 'whole';

export function judge(evidence: Evidence): Verdict {
  const wholeness = wasItWhole(evidence);
  if (wholeness !== 'whole') return { kind: 'partial', why: wholeness };
  return firstFit(DID_IT_FINISH, evidence) ?? doubted('unconfirmed');
}
