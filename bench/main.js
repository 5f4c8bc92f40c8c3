import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { SHORTCUT_NAMES } from '../dist/config/shortcuts.js';
import { startPostgres } from '../tests/support/postgres.js';
import { chart } from './chart.js';
import { databasesOn } from './databases.js';
import { Inputs } from './inputs.js';
import { markdown } from './report.js';
import { Results } from './results.js';
import { stepsOn } from './steps.js';
import * as copiers from './suites/copiers.js';
import * as core from './suites/core.js';
import * as erasure from './suites/erasure.js';
import * as history from './suites/history.js';
import * as lines from './suites/lines.js';
import * as maps from './suites/maps.js';
import * as peers from './suites/peers.js';
import * as people from './suites/people.js';
import * as scale from './suites/scale.js';
import * as shapes from './suites/shapes.js';
import * as shortcuts from './suites/shortcuts.js';

/** A suite's `prepare` writes its inputs, and its `run` measures them. */
const SUITES = { core, erasure, people, history, scale, shapes, maps, lines, peers, copiers, shortcuts };

const atLeast = (least) => (text) => {
  if (!/^\d+$/.test(text) || Number(text) < least) throw new InvalidArgumentError(`Give a whole number from ${least}.`);
  return Number(text);
};

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const readSaved = (path) => (existsSync(path) ? readJson(path) : {});

function describeMachine() {
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GiB of memory`;
  return `${os.availableParallelism()} cores of ${os.cpus()[0].model}, ${memory}, ${os.type()} ${os.machine()}`;
}

async function findVersions({ admin }) {
  const [{ version }] = await admin.query("SELECT split_part(current_setting('server_version'), ' ', 1) AS version");
  if (parseInt(version) < 15)
    program.error('The benchmark needs PostgreSQL 15 or later. Set TEST_PG_BIN to its programs.');
  const ours = readJson(new URL('../package.json', import.meta.url)).version;
  return { 'target-scd': ours, Node: process.versions.node, PostgreSQL: version };
}

async function runSuite(name, shared) {
  const { options } = shared;
  const bench = { ...shared, results: new Results(), versions: { ...shared.versions } };
  console.error(`Suite ${name}`);
  const prepared = await SUITES[name].prepare(bench);
  if (options.prepare) return;
  const started = performance.now();
  await SUITES[name].run(bench, prepared);
  console.error(`Suite ${name} took ${Math.round((performance.now() - started) / 1000)} s`);
  const outcome = { machine: describeMachine(), versions: bench.versions, rows: bench.results.rows };
  if (outcome.rows.length === 0) return;
  console.log(markdown(name, outcome));
  if (!options.save) return;
  writeFileSync(options.save, `${JSON.stringify({ ...readSaved(options.save), [name]: outcome }, null, 2)}\n`);
}

async function measure(names, options) {
  const scratch = mkdtempSync(join(os.tmpdir(), 'scd-bench-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.on(signal, () => process.exit(128 + os.constants.signals[signal]));
  const server = await startPostgres();
  try {
    const databases = databasesOn(server);
    const versions = await findVersions(databases);
    const inputs = new Inputs(resolve(options.inputs ?? scratch), databases);
    const steps = stepsOn({ server, databases, scratch });
    for (const name of names) await runSuite(name, { options, server, databases, scratch, inputs, steps, versions });
  } finally {
    await server.stop();
  }
}

program.name('npm run bench --').description('Time target-scd on a throwaway PostgreSQL with default settings.');

program
  .command('run', { isDefault: true })
  .description('measure (the default command)')
  .addArgument(new Argument('[suites...]').choices([...Object.keys(SUITES), 'all']).default(['core'], 'core'))
  .option('--rows <count>', 'the size of core; the other suites are sized in proportion', atLeast(10_000), 1_000_000)
  .option(
    '--repeat <count>',
    'repetitions (default: 3, with 6 for erasure, 4 for the refreshes of people, and 1 for peers)',
    atLeast(1),
  )
  .option('--inputs <folder>', 'keep the generated inputs here, and reuse them')
  .option('--prepare', 'only write the inputs')
  .option('--save <file>', 'save the results as JSON, beside those of other suites that the file has')
  .addOption(new Option('--shapes <names...>', 'only these shapes').choices(Object.keys(shapes.CASES)))
  .addOption(new Option('--shortcuts <names...>', 'switch off only these shortcuts').choices(SHORTCUT_NAMES))
  .option('--venvs <folders...>', 'Python virtual environments in which to look for peers', [])
  .action((names, options) => {
    if (options.prepare && !options.inputs)
      program.error('--prepare needs --inputs, or its files would be thrown away.');
    return measure(names.includes('all') ? Object.keys(SUITES) : names, options);
  });

program
  .command('report <results>')
  .description('print saved results as Markdown')
  .action((results) => {
    for (const [name, outcome] of Object.entries(readJson(results))) console.log(markdown(name, outcome));
  });

program
  .command('chart <results> <svg>')
  .description('draw saved results of core and peers')
  .action((results, svg) => writeFileSync(svg, chart(readJson(results))));

await program.parseAsync();
