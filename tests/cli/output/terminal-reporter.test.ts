import { jest } from '@jest/globals';
import { TerminalReporter } from '../../../src/cli/output/terminal-reporter.js';
import { newStreamSummary } from '../../../src/pipeline/summary.js';

const plants = { ...newStreamSummary('plants', 'public.plants'), records: 3000, inserted: 2999, rejected: 1 };
const summary = { run: 7, streams: [plants] };

/** What `act` writes to stderr, with each clearing of the line shown as a broom. */
function written(act) {
  let text = '';
  jest.useFakeTimers();
  const write = jest.spyOn(process.stderr, 'write').mockImplementation((more) => (text += more));
  try {
    act(new TerminalReporter());
  } finally {
    write.mockRestore();
    jest.useRealTimers();
  }
  return text.replaceAll('\r\x1b[K', '🧹');
}

test('progress redraws one line, and a table of the counts replaces it', () => {
  const text = written((reporter) => {
    reporter.follow(() => summary);
    jest.advanceTimersByTime(400);
    reporter.summarize(summary);
    jest.advanceTimersByTime(400);
  });
  expect(text.split(/[\r\n]/)).toStrictEqual([
    '🧹3,000 rows in 0.2 s, 15,000 rows/s',
    '🧹3,000 rows in 0.4 s, 7,500 rows/s',
    '🧹┌───────────────┬──────────┬─────────┬───────────┬─────────┬──────────┬──────┬──────────┐',
    '│ table         │ inserted │ updated │ unchanged │ deleted │ returned │ held │ rejected │',
    '├───────────────┼──────────┼─────────┼───────────┼─────────┼──────────┼──────┼──────────┤',
    '│ public.plants │    2,999 │       0 │         0 │       0 │        0 │    0 │        1 │',
    '└───────────────┴──────────┴─────────┴───────────┴─────────┴──────────┴──────┴──────────┘',
    'Run 7: 3,000 rows in 0.4 s, 7,500 rows/s',
    '',
  ]);
});

test("a stream's name cannot command the terminal", () => {
  expect(written((reporter) => reporter.info({}, 'Stream \x1b[2J\n'))).toBe('🧹Stream \\u001b[2J\\n\n');
});

test('a command to copy has a line of its own', () => {
  const text = written((reporter) => reporter.info({}, 'Run this: target-scd finalize --run 7'));
  expect(text).toBe('🧹Run this:\n  target-scd finalize --run 7\n');
});
