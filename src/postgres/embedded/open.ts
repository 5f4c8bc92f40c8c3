import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { DatabaseFailure, TargetError } from '../../common/errors.js';
import type { Log } from '../../common/log.js';
import { EmbeddedSocket } from './socket.js';
import { type FolderLock, lockFolder } from './folder-lock.js';
import { Client, type ConnectedClient } from '../connection/link.js';

/** The PostgreSQL inside the PGlite that package.json pins. No other major version can read its files. */
export const EMBEDDED_MAJOR = '19';

// The folder may hold other things, so we touch only these names in it.
const DATA = 'target-scd-data';
const UNFINISHED = 'target-scd-data.unfinished';
const LOCK = 'target-scd-lock';

/** Opens the PGlite database in `path`, making it if need be, and keeps other processes out until it is closed. */
export async function openEmbedded(path: string, lockTimeoutSeconds: number, log: Log): Promise<ConnectedClient> {
  const name = `the embedded database in ${path}`;
  log.info({ embedded_path: path }, `Using ${name}, not a PostgreSQL server`);
  let lock: FolderLock | undefined;
  let database: PGlite | undefined;
  const close = async () => {
    try {
      await database?.close();
    } finally {
      lock?.release();
    }
  };
  try {
    lock = await takeLock(path, lockTimeoutSeconds, log);
    database = await start(path, log);
    const socket = new EmbeddedSocket(database);
    const client = new Client(socket, () => socket.destroy(), { user: 'postgres', database: 'postgres' });
    await client.connect();
    return { client, name, embedded: { expectCopy: socket.expectCopy.bind(socket), close } };
  } catch (error) {
    await close();
    if (error instanceof TargetError) throw error;
    throw new DatabaseFailure(
      // PGlite's file system throws objects that have no message.
      `Cannot open ${name}: ${(error as Partial<Error>).message ?? JSON.stringify(error)}`,
      'Check that the folder can be written and the disk has room, or set embedded_path to another folder.',
    );
  }
}

async function takeLock(path: string, timeoutSeconds: number, log: Log): Promise<FolderLock> {
  const lock = await lockFolder(join(path, LOCK), timeoutSeconds, ({ pid }) => {
    log.info({ embedded_path: path }, `Waiting for process ${pid}, which has the embedded database open`);
  });
  if ('release' in lock) return lock;
  const problem = `The embedded database in ${path} is in use by process ${lock.pid}`;
  const remedy = 'It takes one process at a time: wait for that one to end, or raise lock_timeout.';
  throw lock.local
    ? new DatabaseFailure(problem, remedy)
    : new DatabaseFailure(
        `${problem} of another machine or container`,
        `${remedy} If it has ended, delete ${lock.file}.`,
      );
}

async function start(path: string, log: Log): Promise<PGlite> {
  const [data, unfinished] = [join(path, DATA), join(path, UNFINISHED)];
  if (!existsSync(data) || existsSync(unfinished)) {
    log.info({ embedded_path: path }, 'Creating the embedded database, which takes some seconds');
    // PGlite would take the remains of an interrupted first start for a database.
    writeFileSync(unfinished, '');
    rmSync(data, { recursive: true, force: true });
  } else {
    checkMajor(data);
  }
  const { PGlite } = await import('@electric-sql/pglite');
  const database = await PGlite.create(data);
  rmSync(unfinished, { force: true });
  return database;
}

function checkMajor(data: string): void {
  const major = readFileSync(join(data, 'PG_VERSION'), 'utf8').trim();
  if (major === EMBEDDED_MAJOR) return;
  throw new DatabaseFailure(
    `The embedded database in ${data} was made by PostgreSQL ${major}, and this release embeds ${EMBEDDED_MAJOR}`,
    'Open it with the release of target-scd that made it, or set embedded_path to another folder.',
  );
}
