import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { fastFolder, findPostgres, folderFor, freePort, giveTo, serverAccount } from './programs.js';

const PORT_ATTEMPTS = 3;

/**
 * Starts a throwaway PostgreSQL on loopback, whose superuser `postgres` needs no password.
 *
 * `settings` are server settings, over PostgreSQL's defaults. `files` maps names to text, to put in the data folder:
 * certificates, or another `pg_hba.conf`. The result's `folder` holds the Unix socket, `server.log` and `data/`.
 * With `fsync` off, that folder is in memory if there is room.
 */
export async function startPostgres({ settings = {}, files = {} } = {}) {
  const programs = findPostgres();
  if (!programs) throw new Error('No PostgreSQL server programs were found. Install them, or set TEST_PG_BIN.');
  const program = (name) => join(programs, name);
  const account = serverAccount();
  const folder = folderFor(account, settings.fsync === 'off' ? fastFolder() : undefined);
  const [data, logFile] = [join(folder, 'data'), join(folder, 'server.log')];
  const options = { ...account, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  let server;
  let port;

  const running = () => server?.exitCode === null && server.signalCode === null;

  // A direct child, unlike one from pg_ctl, also gets the terminal's Ctrl-C.
  async function launch() {
    const all = { listen_addresses: '127.0.0.1', unix_socket_directories: folder, ...settings, port };
    const flags = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const log = openSync(logFile, 'a');
    server = spawn(program('postgres'), ['-D', data, ...flags], { ...options, stdio: ['ignore', log, log] });
    closeSync(log);
    while (running() && !isReady(data, server.pid)) await sleep(20);
    return running();
  }

  /** SIGQUIT ends the server with no checkpoint, so that its next start is a crash recovery. */
  async function halt() {
    if (!running()) return;
    server.kill('SIGQUIT');
    await once(server, 'exit');
  }

  function cleanUp() {
    server?.kill('SIGQUIT');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }

  async function stop() {
    process.off('exit', cleanUp);
    await halt();
    cleanUp();
  }

  const failedToStart = () => new Error(`PostgreSQL did not start:\n${readFileSync(logFile, 'utf8')}`);

  process.on('exit', cleanUp);
  try {
    const flags = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync'];
    await promisify(execFile)(program('initdb'), ['-D', data, ...flags], options);
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(data, name), text, { mode: 0o600 });
      giveTo(account, join(data, name));
    }
    // Another process may take the port before the server does.
    for (let attempt = 1; !running(); attempt++) {
      if (attempt > PORT_ATTEMPTS) throw failedToStart();
      port = await freePort();
      await launch();
    }
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    port,
    folder,
    url: `postgresql://postgres@127.0.0.1:${port}/postgres`,
    program,
    crash: halt,
    async crashAndRestart() {
      await halt();
      if (!(await launch())) throw failedToStart();
    },
    stop,
  };
}

function isReady(data, pid) {
  try {
    const lines = readFileSync(join(data, 'postmaster.pid'), 'utf8').split('\n');
    return Number(lines[0]) === pid && lines[7]?.trim() === 'ready';
  } catch (error) {
    if (error.code === 'ENOENT') return false;
    throw error;
  }
}
