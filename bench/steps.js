import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { checkHistory, checkRows, checkTables } from './checks.js';
import { createTableSql } from './databases.js';

const COMMAND = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const MEMORY_HOOK = new URL('peak-memory.js', import.meta.url).href;

/**
 * Runs a command with a file on stdin, and times it from start to exit. It sees no setting from our environment.
 * The shell forks it (hence `exit`), because on Linux a direct child starts with its parent's peak memory.
 */
export async function timeCommand(command, { file = '/dev/null', piped = false, env, cwd } = {}) {
  const script = piped ? 'cat "$0" | "$@"' : '"$@" < "$0"; exit';
  const started = performance.now();
  const child = spawn('sh', ['-c', script, file, ...command], {
    cwd,
    env: { PATH: process.env.PATH, LC_ALL: 'C.UTF-8', ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const [[code], stdout, log, kibibytes] = await Promise.all([once(child, 'exit'), ...child.stdio.slice(1).map(text)]);
  const seconds = (performance.now() - started) / 1000;
  if (code !== 0) throw new Error(`${command.slice(0, 6).join(' ')} exited with ${code}:\n${log.slice(-3000)}`);
  return { seconds, stdout, peakMegabytes: kibibytes ? (kibibytes * 1024) / 1e6 : undefined };
}

/** The timed steps. Each starts from a checkpoint, and throws unless it leaves the right rows. */
export function stepsOn({ server, databases, scratch }) {
  const { admin } = databases;

  function writeScratch(name, content) {
    const path = join(scratch, name);
    writeFileSync(path, content);
    return path;
  }

  /** `source` is read first, so that the command finds it in the page cache. */
  async function measure(command, { proxy, file, source = file, ...options } = {}) {
    await admin.query('CHECKPOINT');
    await timeCommand(['wc', '-l'], { file: source });
    const [{ start }] = await admin.query('SELECT pg_current_wal_insert_lsn() AS start');
    const tripsBefore = proxy?.roundTrips();
    const timing = await timeCommand(command, { file, ...options });
    const [{ bytes }] = await admin.query(`SELECT pg_current_wal_insert_lsn() - '${start}' AS bytes`);
    return { ...timing, walMegabytes: bytes / 1e6, roundTrips: proxy && proxy.roundTrips() - tripsBefore };
  }

  const address = (db, proxy) => ({ ...db.settings, port: (proxy ?? server).port });

  function target(db, args, { settings, proxy } = {}) {
    const config = writeScratch('config.json', JSON.stringify({ ...address(db, proxy), ...settings }));
    return [process.execPath, '--import', MEMORY_HOOK, COMMAND, ...args, '--config', config];
  }

  /** The floor: psql copies the same rows into empty tables that have a primary key. With `creates`, it makes them too. */
  async function copy(input, { proxy, creates } = {}) {
    const { shape, copyFile } = input;
    const db = await databases.create();
    const create = shape.streams.map((table) => `${createTableSql(shape, table, { floor: true })};\n`).join('');
    if (!creates) await db.query(create);
    const quotedFile = `'${copyFile.replaceAll("'", "''")}'`;
    const script = shape.streams.map((table) => `\\copy ${table} FROM ${quotedFile}\n`).join('');
    const { host, port, user, database } = address(db, proxy);
    const url = `postgresql://${user}@${host}:${port}/${database}?client_encoding=UTF8`;
    const command = [
      server.program('psql'),
      '-X',
      '-v',
      'ON_ERROR_STOP=1',
      '-f',
      writeScratch('copy.sql', (creates ? create : '') + script),
      url,
    ];
    const result = await measure(command, { proxy, source: copyFile });
    await checkRows(db, input, shape.streams.at(-1));
    await db.drop();
    return result;
  }

  async function load(db, input, { settings, piped, proxy, env, check = checkTables } = {}) {
    const result = await measure(target(db, [], { settings, proxy }), { file: input.file, piped, proxy, env });
    await check(db, input);
    if (settings?.load_method === 'scd2') await checkHistory(db, input);
    return result;
  }

  /** Leaves `db` as it is, for other loads to start from. */
  async function loadClone(db, input, options) {
    const clone = await db.clone();
    const result = await load(clone, input, options);
    await clone.drop();
    return result;
  }

  /** A first load and the next day's refresh, in a database that the caller drops. */
  async function twoDays({ first, next }, options) {
    const db = await databases.create();
    const loaded = await load(db, first, options);
    await db.restOvernight();
    return { db, loaded, refreshed: await load(db, next, options) };
  }

  const command = (db, args, { settings, file } = {}) => measure(target(db, args, { settings }), { file });

  function psql(db, statement) {
    const { host, port, user, database } = address(db);
    const url = `postgresql://${user}@${host}:${port}/${database}`;
    return measure([server.program('psql'), '-X', '-c', statement, url]);
  }

  return { measure, writeScratch, copy, load, loadClone, twoDays, command, psql };
}
