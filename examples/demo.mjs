// `npm run demo`: four days of a small source, loaded into an embedded database in a temporary folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const [TAP, TARGET] = ['tap-plants.mjs', '../dist/cli/main.js'].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);
const QUERY = 'SELECT id, name, price, _sdc_deleted_at FROM plants ORDER BY id';
const DAYS = [
  { story: 'The first load. Setting up the database takes a few seconds.' },
  { story: 'The source deleted moss, and ivy costs more. The tap sends only what is left.' },
  { story: 'Moss is back in the source, so its row is live again.' },
  { story: 'The tap crashes after one row. The three that it never sent stay live.', crash: true },
];

const folder = mkdtempSync(join(tmpdir(), 'target-scd-demo-'));
// The user's own variables must not send the sample data to a real database.
const inherited = Object.entries(process.env).filter(([name]) => !/^(TARGET_SCD_|PG|MELTANO_)/.test(name));
const env = { ...Object.fromEntries(inherited), TARGET_SCD_LOAD_METHOD: 'scd2' };
const node = (args, stdio) => spawn(process.execPath, args, { cwd: folder, env, stdio });

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
process.stdout.on('error', () => stop.abort());

const styled = (code, line) => (process.stdout.hasColors?.() ? `\x1b[${code}m${line}\x1b[0m` : line);
const heading = (line) => console.log(`\n${styled(1, line)}`);
const prompt = (line) => console.log(styled(36, `$ ${line}`));

/** Runs the built command, and gives its log unless that went to the terminal. */
async function target(args, stdin, stderr) {
  stop.signal.throwIfAborted();
  // These runs are over before optimizing the embedded database's WebAssembly would pay.
  const child = node(['--liftoff-only', TARGET, ...args], [stdin, 'inherit', stderr]);
  stop.signal.onabort = () => child.kill();
  const [[code], log] = await Promise.all([once(child, 'close'), child.stderr ? text(child.stderr) : '']);
  stop.signal.throwIfAborted();
  if (code !== 0) throw new Error(`${log}target-scd exited with code ${code}.`);
  return log;
}

async function loadDay(day, { story, crash }) {
  const tapArgs = [String(day), ...(crash ? ['--crash'] : [])];
  const args = ['--effective-at', `2025-06-0${day}`];
  heading(`Day ${day}. ${story}`);
  prompt(`node examples/tap-plants.mjs ${tapArgs.join(' ')} | target-scd ${args.join(' ')}`);
  const tap = node([TAP, ...tapArgs], ['ignore', 'pipe', 'inherit']);
  const log = await target(args, tap.stdout, process.stderr.isTTY ? 'inherit' : 'pipe');
  tap.stdout.destroy();
  // Away from a terminal the log is JSON, of which a reader wants only the sentences.
  for (const line of log.match(/^\{.*/gm) ?? []) console.log(JSON.parse(line).msg);
}

async function show(...args) {
  prompt(`target-scd ${args.map((arg) => (arg.includes(' ') ? `'${arg}'` : arg)).join(' ')}`);
  await target([...args, '--format', 'table'], 'ignore', 'pipe');
}

try {
  heading('A tap sends a table of plants each day. target-scd works out what was deleted.');
  prompt('alias target-scd="$PWD/dist/cli/main.js"');
  prompt(`export TARGET_SCD_LOAD_METHOD=${env.TARGET_SCD_LOAD_METHOD}   # also keep every version of every row`);
  for (const [index, day] of DAYS.entries()) {
    await loadDay(index + 1, day);
    await show('sql', QUERY);
  }
  heading('The history has all that happened to moss.');
  await show('history', 'plants', '--key', 'id=2');
  console.log('\nThe demo leaves nothing behind. With no PG* variable set, its commands also work by hand.');
} catch (error) {
  console.error(stop.signal.aborted ? 'The demo was stopped.' : error.message);
  process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
