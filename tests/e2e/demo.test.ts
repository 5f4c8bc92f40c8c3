import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { tempFile } from '../support/target.js';

const DEMO = fileURLToPath(new URL('../../examples/demo.mjs', import.meta.url));

/** The rows of each table that is drawn, less its heading. */
const tablesIn = (output) =>
  [...output.matchAll(/├.*\n([^└]*)/g)].map(([, body]) =>
    body.match(/.+/g).map((line) =>
      line
        .split('│')
        .slice(1, -1)
        .map((cell) => cell.trim()),
    ),
  );

test('the demo shows a delete, a return, a crash that deletes nothing and a timeline, and leaves no file', async () => {
  const folder = `${tempFile('')}-demo`;
  mkdirSync(folder);
  const env = { TMPDIR: folder, TARGET_SCD_HARD_DELETE: 'true', PGHOST: folder, PGUSER: 'gardener' };
  const { stdout } = await promisify(execFile)(process.execPath, [DEMO], { cwd: folder, env });
  const [first, second, third, crashed, timeline] = tablesIn(stdout);
  const plants = (ivyPrice, mossDeleted = '') => [
    ['1', 'fern', '12.5', ''],
    ['2', 'moss', '4', mossDeleted],
    ['3', 'ivy', ivyPrice, ''],
    ['4', 'sage', '3.75', ''],
  ];

  expect([first, second, third, crashed]).toStrictEqual([
    plants('8.25'),
    plants('9.5', '2025-06-02T00:00:00Z'),
    plants('9.5'),
    plants('9.5'),
  ]);
  expect(stdout).toContain('the tap did not finish');
  expect(timeline.filter(([from]) => from).map(([from, event]) => [from, event])).toStrictEqual([
    ['2025-06-01T00:00:00Z', 'inserted'],
    ['2025-06-02T00:00:00Z', 'deleted'],
    ['2025-06-03T00:00:00Z', 'returned'],
  ]);
  expect(readdirSync(folder)).toStrictEqual([]);
}, 300_000);
