import assert from 'node:assert/strict';
import { TAPS } from './plan.js';

export function assertSucceeded(outcome, what) {
  if (outcome.code !== 0) throw Object.assign(new Error(`${what} failed`), { outcomes: [outcome] });
}

export function checkExit({ code, loadCode, log, states }, { killsTap, overlaps }, { tap, command }) {
  assert(!/Unexpected failure|\n +at /.test(log), 'The loader failed with no explanation');
  const counts = states.map(({ records }) => records);
  assert(
    counts.every((count, i) => i === 0 || count >= counts[i - 1]),
    'STATE went backwards',
  );
  const { underRun, finalizes } = command ? {} : TAPS[tap];
  let expected = [0, 1, 'SIGKILL', 'SIGTERM'];
  // `run` passes a signal on to the tap, and reports that the tap failed.
  if (underRun) expected.push(5);
  // A last line that is cut off is bad input.
  if (killsTap) expected = underRun ? [5] : [0, 3];
  // A `finalize` cannot tell which of two overlapping runs it confirms.
  if (overlaps) expected = loadCode === 0 && finalizes ? [0, 2] : [0];
  assert(expected.includes(code), `The exit code was ${code}, not ${expected.join(' or ')}`);
}
