// When a missing row is a deleted row. Nothing here needs a database or a clock.

/** What a run showed about one stream. */
export interface Evidence {
  fullRefresh: boolean | 'auto';
  overwrite: boolean;
  beganFromBookmark: boolean;
  /** It went on with a version that an earlier run left unfinished, without that run's first key. */
  resumed: boolean;
  logBased: boolean;
  incremental: boolean;
  /** A child with no scope or `full_refresh` of its own, in a run whose opening STATE had a replication key's value. */
  childOfIncremental: boolean;
  sentActivateVersion: boolean;
  versionAlreadyApplied: boolean;
  sentRecord: boolean;
  /** An earlier run showed that the tap echoes the stream's bookmark before any record. */
  echoesBookmark: boolean;

  /** A cut-off line, a signal, an error, a reject with no key or a failed tap came first. */
  broken: boolean;
  /** It sent a closing ACTIVATE_VERSION. */
  closed: boolean;
  tapSucceeded: boolean;
  /** Its records carry a version that no ACTIVATE_VERSION names. */
  unnamedVersion: boolean;
}

export type NotFull = 'turned-off' | 'bookmark' | 'resumed' | 'log-based' | 'child' | 'already-applied' | 'no-sign';

export type Verdict =
  | { kind: 'not-full'; why: NotFull }
  | { kind: 'broken'; why: 'interrupted' | 'never-closed' }
  | { kind: 'full'; confirmed: boolean };

function whyNotFull(evidence: Evidence): NotFull | undefined {
  const { fullRefresh, incremental } = evidence;
  if (fullRefresh === false) return 'turned-off';
  if (evidence.beganFromBookmark) return 'bookmark';
  if (evidence.resumed) return 'resumed';
  if (evidence.logBased && !evidence.closed) return 'log-based';
  if (evidence.childOfIncremental) return 'child';
  if (fullRefresh === true || (!incremental && evidence.overwrite)) return undefined;
  if (evidence.sentActivateVersion && !incremental)
    return evidence.versionAlreadyApplied ? 'already-applied' : undefined;
  return incremental && evidence.sentRecord && evidence.echoesBookmark ? undefined : 'no-sign';
}

/** Was the stream meant to carry every row, and did it finish? */
export function judge(evidence: Evidence): Verdict {
  const why = whyNotFull(evidence);
  if (why) return { kind: 'not-full', why };
  if (evidence.broken) return { kind: 'broken', why: 'interrupted' };
  if (evidence.closed || evidence.tapSucceeded) return { kind: 'full', confirmed: true };
  if (evidence.unnamedVersion) return { kind: 'broken', why: 'never-closed' };
  return { kind: 'full', confirmed: false };
}

const ALWAYS_PLAUSIBLE = 100;

export interface GuardTerms {
  /** The rows that were live before the run. Those that a run stopped by the guard added are not among them. */
  live: number;
  maxDeleteRatio: number;
  scoped: boolean;
}

/** Is it implausible that `lost` of the live rows are gone? */
export function guardStops(lost: number, { live, maxDeleteRatio, scoped }: GuardTerms): boolean {
  if (maxDeleteRatio >= 1 || lost <= 0) return false;
  return (lost > ALWAYS_PLAUSIBLE && lost > maxDeleteRatio * live) || (!scoped && lost >= live);
}

export type HoldReason = 'guard' | 'confirmation-required' | 'scoped' | 'taken-over' | 'end-not-reached';

export interface Circumstances {
  confirmed: boolean;
  missing: number;
  guardStops: boolean;
  requireConfirmation: boolean;
  scoped: boolean;
  takenOver: boolean;
  reachedEnd: boolean;
}

/** Why the deletes of a full refresh must wait for `finalize`; undefined if they are applied now. */
export function reasonToHold(refresh: Circumstances): HoldReason | undefined {
  if (refresh.missing === 0) return undefined;
  if (refresh.guardStops) return 'guard';
  if (refresh.confirmed) return undefined;
  if (refresh.requireConfirmation) return 'confirmation-required';
  if (refresh.scoped) return 'scoped';
  if (refresh.takenOver) return 'taken-over';
  return refresh.reachedEnd ? undefined : 'end-not-reached';
}
