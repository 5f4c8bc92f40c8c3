import { strictEqual } from 'node:assert';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { ORDERS } from '../shapes.js';
import { timeCommand } from '../steps.js';

const COUNTER = fileURLToPath(new URL('../count-lines.js', import.meta.url));

export const prepare = ({ inputs, options }) => inputs.twoDays(ORDERS, options.rows);

/** Only cutting the input into lines, against `\copy`, to show how much of a refresh's target each reader uses up. */
export async function run({ steps, results, versions, options: { rows, repeat = 3 } }, { first }) {
  versions.split2 = createRequire(import.meta.url)('split2/package.json').version;
  const expected = Number((await timeCommand(['wc', '-l'], first)).stdout);
  async function count(reader) {
    const step = await steps.measure([process.execPath, COUNTER, reader], { file: first.file });
    strictEqual(Number(step.stdout), expected, `${reader} counted ${step.stdout.trim()} of ${expected} lines`);
    return step;
  }
  for (let repetition = 0; repetition < repeat; repetition++) {
    const floor = await steps.copy(first);
    results.add('Lines alone, with split2', await count('split2'), floor, { rows });
    results.add('Lines alone, with our reader', await count('lines'), floor, { rows });
  }
}
