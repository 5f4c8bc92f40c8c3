import { startDelayProxy } from '../delay-proxy.js';
import { TARGETS } from '../results.js';
import * as shapes from '../shapes.js';

/** `share` is of `--rows`, chosen so that each shape takes about as long. */
export const CASES = {
  uuid: { title: 'uuid keys', shape: shapes.UUID_KEYS, share: 1 },
  composite: { title: 'Composite text keys', shape: shapes.COMPOSITE_KEYS, share: 1 },
  random: { title: 'Random order', shape: shapes.RANDOM_ORDER, share: 1 },
  wide: { title: '200 columns', shape: shapes.WIDE, share: 0.05 },
  documents: { title: '50 KB documents', shape: shapes.DOCUMENTS, share: 0.002 },
  streams: { title: '500 streams', shape: shapes.MANY_STREAMS, share: 0.1 },
  states: { title: 'A STATE after every record', shape: shapes.MANY_STATES, share: 1 },
  latency: { title: '20 ms round trip', shape: shapes.ORDERS, share: 1, roundTripMs: 20 },
};

export async function prepare({ inputs, options }) {
  const cases = [];
  for (const name of options.shapes ?? Object.keys(CASES)) {
    const { shape, share } = CASES[name];
    const rows = Math.ceil((options.rows * share) / shape.streams.length) * shape.streams.length;
    cases.push({ ...CASES[name], rows, days: await inputs.twoDays(shape, rows) });
  }
  return cases;
}

export async function run({ steps, results, server, options: { repeat = 3 } }, cases) {
  for (const { title, rows, days, roundTripMs } of cases) {
    const proxy = roundTripMs && (await startDelayProxy(server.port, roundTripMs));
    for (let repetition = 0; repetition < repeat; repetition++) {
      const floor = await steps.copy(days.first, { proxy });
      const { db, loaded, refreshed } = await steps.twoDays(days, { proxy });
      await db.drop();
      results.add(`${title}: first load`, loaded, floor, { rows, target: TARGETS.firstLoad });
      results.add(`${title}: refresh`, refreshed, floor, { rows, target: TARGETS.refresh });
    }
    await proxy?.stop();
  }
}
