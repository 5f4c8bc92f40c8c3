import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, statfsSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const DEBIAN_FOLDER = '/usr/lib/postgresql';
const MEMORY_FOLDER = '/dev/shm';
const ROOM_NEEDED = 2 * 2 ** 30;
const pathFolders = () => (process.env.PATH ?? '').split(delimiter).filter(Boolean);

/** The full path of a program, or undefined. */
export function findProgram(name) {
  return [...pathFolders(), '/usr/sbin'].map((folder) => join(folder, name)).find(existsSync);
}

/** The folder of PostgreSQL's server programs, or undefined. `TEST_PG_BIN=none` acts as if there were none. */
export function findPostgres() {
  const hasServer = (folder) => ['initdb', 'postgres'].every((name) => existsSync(join(folder, name)));
  const chosen = process.env.TEST_PG_BIN;
  if (chosen === 'none') return undefined;
  if (chosen && !hasServer(chosen)) throw new Error(`TEST_PG_BIN is ${chosen}, which has no initdb and postgres.`);
  if (chosen) return chosen;
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER).sort((a, b) => b - a) : [];
  return [...versions.map((version) => join(DEBIAN_FOLDER, version, 'bin')), ...pathFolders()].find(hasServer);
}

/** Options for `spawn`. PostgreSQL and PgBouncer refuse to run as root. */
export function serverAccount() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

export function giveTo({ uid, gid }, path) {
  if (uid !== undefined) chownSync(path, uid, gid);
}

/** A folder in memory if there is one with room, since tests make and remove tens of thousands of tables' files. */
export function fastFolder() {
  const room = existsSync(MEMORY_FOLDER) && statfsSync(MEMORY_FOLDER);
  return room && room.bavail * room.bsize > ROOM_NEEDED ? MEMORY_FOLDER : tmpdir();
}

/** A new temporary folder that `account` owns. */
export function folderFor(account, parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, 'scd-'));
  giveTo(account, folder);
  return folder;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
