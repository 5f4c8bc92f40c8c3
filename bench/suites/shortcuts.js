import { SHORTCUT_NAMES } from '../../dist/config/shortcuts.js';
import { checkCount } from '../checks.js';
import { allChanged } from '../extracts.js';
import { MANY_STREAMS, ORDERS } from '../shapes.js';

const SCD2 = { load_method: 'scd2' };
/** One row in a hundred breaks a constraint. */
const REFUSALS = {
  settings: { on_invalid_record: 'reject', max_rejects: 1_000_000 },
  setUp: 'ALTER TABLE orders ADD CHECK (id % 100 <> 0) NOT VALID',
  check: (db, { rows }) => checkCount(db, '_scd.rejects', 'true', Math.floor(rows / 100)),
};

/** The work that each shortcut is there for. `day` is the input that is timed; any but the first follows a first load. */
const WORK = {
  directCopy: { day: 'first' },
  versionsFromRows: { day: 'first', settings: SCD2 },
  recordLayouts: { day: 'first' },
  fingerprints: { day: 'next' },
  skipInRuns: { day: 'next' },
  narrowSearch: { day: 'next' },
  plainUpdates: { day: 'changed' },
  headStart: { day: 'changed' },
  refusalSearch: { day: 'changed', shape: 'fewOrders', ...REFUSALS },
  streamGroups: { day: 'next', shape: 'streams' },
};

export async function prepare({ inputs, options: { rows } }) {
  const threeDays = async (size) => ({
    ...(await inputs.twoDays(ORDERS, size)),
    changed: await inputs.singer(allChanged(ORDERS, size)),
  });
  const { length } = MANY_STREAMS.streams;
  return {
    orders: await threeDays(rows),
    fewOrders: await threeDays(Math.ceil(rows / 10)),
    streams: await inputs.twoDays(MANY_STREAMS, Math.ceil(rows / 10 / length) * length),
  };
}

/** Each shortcut is switched off in turn. */
export async function run({ steps, results, databases, options }, inputs) {
  for (const name of options.shortcuts ?? SHORTCUT_NAMES) {
    const { day, shape = 'orders', settings, setUp, check } = WORK[name];
    const days = inputs[shape];
    const start = await databases.create();
    if (day !== 'first') await steps.load(start, days.first, { settings });
    if (setUp) await start.query(setUp);
    await start.restOvernight();
    for (let repetition = 0; repetition < (options.repeat ?? 3); repetition++) {
      const on = await steps.loadClone(start, days[day], { settings, check });
      const off = await steps.loadClone(start, days[day], { settings, check, env: { SCD_SHORTCUTS: `${name}=off` } });
      results.add(`Without ${name}`, off, on, { rows: days[day].rows, against: 'with it' });
    }
    await start.drop();
  }
}
