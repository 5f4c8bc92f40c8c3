import { checkCount, checkRows } from '../checks.js';
import { increment } from '../extracts.js';
import { isoTime, ORDERS, startOfDay } from '../shapes.js';

const SMALL_ROWS = 10_000;
const CHANGED_ROWS = 1000;

export async function prepare({ inputs, options: { rows, repeat = 3 } }) {
  async function table(size, incrementCount) {
    const increments = [];
    for (let index = 0; index < incrementCount; index++) {
      increments.push(await inputs.singer(increment(ORDERS, size, CHANGED_ROWS, 2 + index)));
    }
    return { ...(await inputs.twoDays(ORDERS, size, { floor: false })), size, increments };
  }
  return { small: await table(SMALL_ROWS, repeat), usual: await table(rows, 0), large: await table(rows * 10, repeat) };
}

async function checkIncrement(db, input) {
  await checkRows(db, input, 'orders', `updated_at = '${isoTime(startOfDay(input.day))}'`);
  await checkCount(db, 'orders', '_sdc_deleted_at IS NULL', input.rows);
}

const perRow = (step, { size }) => ({ ...step, microsecondsPerRow: (step.seconds * 1e6) / size });
const rowsText = ({ size }) => `${size.toLocaleString('en-US')} rows`;

/** The large table is loaded once, and each repetition at the usual size is compared with that. */
export async function run({ steps, results, options: { repeat = 3 } }, { small, usual, large }) {
  const [inSmall, inLarge] = [await steps.twoDays(small), await steps.twoDays(large)];
  for (const { db } of [inSmall, inLarge]) await db.restOvernight();
  for (let index = 0; index < repeat; index++) {
    const base = await steps.load(inSmall.db, small.increments[index], { check: checkIncrement });
    const step = await steps.load(inLarge.db, large.increments[index], { check: checkIncrement });
    results.add('1,000 changed rows', step, base, {
      rows: large.size,
      against: `into ${rowsText(small)}`,
      target: 1.5,
    });
  }
  for (const { db } of [inSmall, inLarge]) await db.drop();

  const options = { rows: large.size, against: `at ${rowsText(usual)}`, target: 1.3, figure: 'microsecondsPerRow' };
  for (let index = 0; index < repeat; index++) {
    const { db, loaded, refreshed } = await steps.twoDays(usual);
    await db.drop();
    results.add('First load, per row', perRow(inLarge.loaded, large), perRow(loaded, usual), options);
    results.add('Refresh, per row', perRow(inLarge.refreshed, large), perRow(refreshed, usual), options);
  }
}
