import { guardStops, judge, reasonToHold } from '../../src/refresh/verdict.js';

const NO_EVIDENCE = {
  fullRefresh: 'auto',
  overwrite: false,
  beganFromBookmark: false,
  resumed: false,
  logBased: false,
  incremental: false,
  childOfIncremental: false,
  sentActivateVersion: false,
  versionAlreadyApplied: false,
  sentRecord: true,
  echoesBookmark: false,
  broken: false,
  closed: false,
  tapSucceeded: false,
  unnamedVersion: false,
};
const asked = { fullRefresh: true };
const versioned = { sentActivateVersion: true };
const closed = { ...versioned, closed: true };
const restarted = { incremental: true, echoesBookmark: true };

test.each([
  [{ ...closed, fullRefresh: false }, 'turned-off'],
  [{ ...asked, ...closed, beganFromBookmark: true }, 'bookmark'],
  [{ ...asked, ...closed, resumed: true }, 'resumed'],
  [{ ...asked, logBased: true, tapSucceeded: true }, 'log-based'],
  [{ ...closed, logBased: true }, 'confirmed'],
  [{ ...asked, ...closed, childOfIncremental: true }, 'child'],
  [asked, 'unconfirmed'],
  [{ ...asked, incremental: true }, 'unconfirmed'],
  [{ ...asked, ...versioned, versionAlreadyApplied: true }, 'unconfirmed'],
  [{ overwrite: true }, 'unconfirmed'],
  [{ overwrite: true, incremental: true }, 'no-sign'],
  [versioned, 'unconfirmed'],
  [{ ...closed, versionAlreadyApplied: true }, 'already-applied'],
  [{ ...closed, incremental: true }, 'no-sign'],
  [restarted, 'unconfirmed'],
  [{ ...restarted, sentRecord: false }, 'no-sign'],
  [{ ...restarted, incremental: false }, 'no-sign'],
  [{ tapSucceeded: true }, 'no-sign'],
  [{ broken: true }, 'no-sign'],
  [{ ...closed, broken: true, tapSucceeded: true }, 'interrupted'],
  [closed, 'confirmed'],
  [{ ...asked, tapSucceeded: true, unnamedVersion: true }, 'confirmed'],
  [{ ...asked, unnamedVersion: true }, 'never-closed'],
])('the evidence %j is judged %s', (evidence, expected) => {
  const { why, confirmed } = judge({ ...NO_EVIDENCE, ...evidence });
  expect(why ?? (confirmed ? 'confirmed' : 'unconfirmed')).toBe(expected);
});

test.each([
  [100, 101, 0.2, false, false],
  [101, 504, 0.2, false, true],
  [101, 505, 0.2, false, false],
  [101, 1e6, 0, false, true],
  [3, 3, 0.2, false, true],
  [3, 3, 0.2, true, false],
  [101, 101, 0.2, true, true],
  [1000, 1000, 1, false, false],
  [0, 0, 0.2, false, false],
])('losing %d of %d rows at ratio %d (scoped: %s) stops the guard: %s', (lost, live, maxDeleteRatio, scoped, stops) => {
  expect(guardStops(lost, { live, maxDeleteRatio, scoped })).toBe(stops);
});

const doubts = { requireConfirmation: true, scoped: true, takenOver: true, reachedEnd: false };

test.each([
  [{}, undefined],
  [{ reachedEnd: false }, 'end-not-reached'],
  [{ requireConfirmation: true }, 'confirmation-required'],
  [{ scoped: true }, 'scoped'],
  [{ takenOver: true }, 'taken-over'],
  [{ ...doubts, missing: 0 }, undefined],
  [{ ...doubts, confirmed: true }, undefined],
  [{ confirmed: true, guardStops: true }, 'guard'],
])('a refresh with %j is held for the reason %s', (circumstances, reason) => {
  expect(reasonToHold({ missing: 1, reachedEnd: true, ...circumstances })).toBe(reason);
});
