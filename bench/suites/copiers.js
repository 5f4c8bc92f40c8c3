import { fileURLToPath } from 'node:url';
import { checkRows, digestOf } from '../checks.js';
import { ORDERS } from '../shapes.js';
import { PEER_SCHEMA, findPeers, runPeer } from '../venvs.js';

const ARROW_SCRIPT = fileURLToPath(new URL('../arrow_load.py', import.meta.url));

/** These check nothing and cannot refresh a table, so they show the limit for a first load. */
const COPIERS = [
  {
    title: 'pyarrow with ADBC',
    distribution: 'adbc-driver-postgresql',
    command: (bin, config) => [`${bin}/python`, ARROW_SCRIPT, config],
    leavesOut: 'attributes',
  },
];

export async function prepare({ inputs, options }) {
  const { first } = await inputs.twoDays(ORDERS, options.rows);
  return { first, copiers: await findPeers(COPIERS, options.venvs) };
}

export async function run(bench, { first, copiers }) {
  const { steps, results, databases, versions } = bench;
  const { rows, repeat = 3 } = bench.options;
  if (copiers.length === 0) return;
  for (const { distribution, version } of copiers) versions[distribution] = version;
  for (let repetition = 0; repetition < repeat; repetition++) {
    const floor = await steps.copy(first);
    const ours = await databases.create();
    results.add('target-scd: first load', await steps.load(ours, first), floor, { rows });
    for (const copier of copiers) {
      const db = await databases.create();
      results.add(`${copier.title}: first load`, await runPeer(copier, bench, db)(first), floor, { rows });
      // Our own table was checked against the source, so it can stand in for that with fewer columns.
      const shape = { columns: ORDERS.columns.filter(({ name }) => name !== copier.leavesOut) };
      const [digest] = await ours.query(digestOf(shape, 'orders'));
      await checkRows(db, { ...first, shape, digest }, `${PEER_SCHEMA}.orders`);
      await db.drop();
    }
    await ours.drop();
  }
}
