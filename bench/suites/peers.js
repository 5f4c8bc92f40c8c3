import { existsSync, mkdtempSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkRows } from '../checks.js';
import { droppedSql } from '../extracts.js';
import { ORDERS } from '../shapes.js';
import { timeCommand } from '../steps.js';

const DLT_SCRIPT = fileURLToPath(new URL('../dlt_load.py', import.meta.url));
const LIST_PACKAGES =
  'import importlib.metadata as m, json; print(json.dumps({d.name: d.version for d in m.distributions()}))';
const NO_TELEMETRY = { RUNTIME__DLTHUB_TELEMETRY: 'false', MELTANO_SEND_ANONYMOUS_USAGE_STATS: 'false' };
const SCHEMA = 'peer';

const singerTarget = (bin, config) => [join(bin, 'target-postgres'), '--config', config];
const dlt = (strategy) => (bin, config) => [join(bin, 'python'), DLT_SCRIPT, config, strategy];

/** `live` picks the current rows. A peer without it is not asked to notice the rows that left the source. */
const PEERS = [
  {
    title: 'meltanolabs-target-postgres',
    distribution: 'meltanolabs-target-postgres',
    command: singerTarget,
    settings: { use_copy: true },
  },
  { title: 'pipelinewise-target-postgres', distribution: 'pipelinewise-target-postgres', command: singerTarget },
  { title: 'dlt, merge', distribution: 'dlt', command: dlt('delete-insert') },
  { title: 'dlt, scd2', distribution: 'dlt', command: dlt('scd2'), live: '_dlt_valid_to IS NULL' },
];

async function findPeers(venvs) {
  const environments = [];
  for (const bin of venvs.map((folder) => resolve(folder, 'bin'))) {
    if (!existsSync(join(bin, 'python'))) throw new Error(`${bin} has no python. Give --venvs virtual environments.`);
    const { stdout } = await timeCommand([join(bin, 'python'), '-c', LIST_PACKAGES]);
    environments.push({ bin, packages: JSON.parse(stdout) });
  }
  return PEERS.flatMap((peer) => {
    const found = environments.find(({ packages }) => peer.distribution in packages);
    if (!found) console.error(`  Skipping ${peer.title}: none of --venvs has ${peer.distribution}.`);
    return found ? [{ ...peer, bin: found.bin, version: found.packages[peer.distribution] }] : [];
  });
}

export async function prepare({ inputs, options }) {
  const rows = Math.ceil(options.rows / 10);
  return { rows, days: await inputs.twoDays(ORDERS, rows), peers: await findPeers(options.venvs) };
}

async function twoDaysOf(peer, { steps, databases, scratch }, { first, next }) {
  const db = await databases.create();
  const { database } = db.settings;
  // The server trusts everyone, but the peers insist on a password.
  const settings = { ...db.settings, dbname: database, password: 'unused', default_target_schema: SCHEMA };
  const config = steps.writeScratch('peer.json', JSON.stringify({ ...settings, ...peer.settings }));
  const home = mkdtempSync(join(scratch, 'peer-'));
  async function load(input) {
    const env = { ...NO_TELEMETRY, HOME: home, TMPDIR: home, DLT_DATA_DIR: home };
    const step = await steps.measure(peer.command(peer.bin, config), { file: input.file, env, cwd: home });
    const stillInSource = input.dropped > 0 ? `NOT (${droppedSql(input.rows)})` : 'true';
    await checkRows(db, input, `${SCHEMA}.orders`, peer.live ?? stillInSource);
    return step;
  }
  const loaded = await load(first);
  await db.restOvernight();
  return { db, loaded, refreshed: await load(next) };
}

export async function run(bench, { rows, days, peers }) {
  const { steps, results, versions, options } = bench;
  if (peers.length === 0) return;
  for (const { distribution, version } of peers) versions[distribution] = version;
  const loaders = [
    ['target-scd', () => steps.twoDays(days)],
    ['target-scd, scd2', () => steps.twoDays(days, { settings: { load_method: 'scd2' } })],
    ...peers.map((peer) => [peer.title, () => twoDaysOf(peer, bench, days)]),
  ];
  for (let repetition = 0; repetition < (options.repeat ?? 1); repetition++) {
    const floor = await steps.copy(days.first);
    for (const [title, twoDays] of loaders) {
      const { db, loaded, refreshed } = await twoDays();
      await db.drop();
      results.add(`${title}: first load`, loaded, floor, { rows });
      results.add(`${title}: refresh`, refreshed, floor, { rows });
    }
  }
}
