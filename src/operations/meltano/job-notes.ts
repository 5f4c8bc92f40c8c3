// Each load of a `meltano run` leaves a note, from which the finalize step of that same run learns what to confirm.
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Log } from '../../common/log.js';
import type { Settings } from '../../config/types.js';
import { parentIdentity } from './parent-process.js';

/** A job with no finalize step leaves its notes behind. */
const KEPT_MILLIS = 14 * 24 * 60 * 60 * 1000;

interface JobNote {
  /** The plugin's name, which differs from ours if it inherits. */
  loader: string;
  run: number;
  /** As `destinationOf` gives it. A run's number means nothing in another database. */
  destination: string;
}

const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 32);

export function destinationOf({ connection, metadataSchema }: Settings): string {
  const place = connection.kind === 'server' ? [connection.host, connection.port, connection.database] : [];
  return digest(JSON.stringify([...place, metadataSchema]));
}

/** Undefined where a run cannot be told from another: on Windows, a launcher stands between Meltano and a plugin. */
function notesFile(env: NodeJS.ProcessEnv): string | undefined {
  const folder = env.MELTANO_SYS_DIR_ROOT;
  if (!folder || process.platform === 'win32') return undefined;
  return join(folder, 'run', 'target-scd-jobs', digest(parentIdentity()));
}

function forgetOldNotes(folder: string): void {
  for (const file of readdirSync(folder).map((name) => join(folder, name))) {
    const written = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (written < Date.now() - KEPT_MILLIS) rmSync(file, { force: true });
  }
}

/** Does nothing unless Meltano started this process as a loader. The load is committed, so a failure only warns. */
export function noteLoad(env: NodeJS.ProcessEnv, settings: Settings, run: number, log: Log): void {
  const loader = env.MELTANO_LOADER_NAME;
  const file = loader && notesFile(env);
  if (!loader || !file) return;
  const folder = dirname(file);
  const note: JobNote = { loader, run, destination: destinationOf(settings) };
  try {
    mkdirSync(folder, { recursive: true });
    appendFileSync(file, `${JSON.stringify(note)}\n`);
    forgetOldNotes(folder);
  } catch (error) {
    const { code = 'unknown error' } = error as NodeJS.ErrnoException;
    log.warn(
      { run },
      `The folder ${folder} cannot be written (${code}), so target-scd-finalize may not find this load. ` +
        `Make it writable. To apply any held deletes now, run: target-scd finalize --run ${run}`,
    );
  }
}

/** The loads of this `meltano run` since its last finalize step. */
export function takeNotes(env: NodeJS.ProcessEnv): JobNote[] {
  const file = notesFile(env);
  if (!file || !existsSync(file)) return [];
  const lines = readFileSync(file, 'utf8').trim().split('\n');
  rmSync(file);
  return lines.map((line) => JSON.parse(line) as JobNote);
}
