import { InputError, type Place } from '../common/errors.js';
import type { Log } from '../common/log.js';
import type { Settings } from '../config/types.js';
import type { Database } from '../postgres/database.js';
import { Lockstep } from '../postgres/lockstep/lockstep.js';
import type { Run } from '../bookkeeping/runs.js';
import type { Shortcuts } from '../config/shortcuts.js';
import { StandingBlocks } from '../erasure/standing-blocks.js';
import type { RunFingerprints } from '../fingerprints/run-fingerprints.js';
import { SecondConnection } from '../postgres/second-connection.js';
import { TableLocks } from './groups/table-locks.js';
import { MAX_WAIT_MILLIS } from './write/head-starts.js';
import { LoadLog } from './load-log.js';

/** What the streams of one run share. */
export class RunContext {
  readonly db: Database;
  readonly lockstep: Lockstep;
  /** Undefined where a load must keep to one connection. */
  readonly second: SecondConnection | undefined;
  readonly blocks: StandingBlocks;
  readonly loadLog: LoadLog;
  readonly locks: TableLocks;
  /** How many streams have had their table opened. */
  streamCount = 0;
  #rejects = 0;

  constructor(
    database: Database,
    readonly run: Run,
    readonly settings: Settings,
    readonly log: Log,
    readonly fingerprints: RunFingerprints,
  ) {
    this.lockstep = new Lockstep(database);
    const db = (this.db = this.lockstep.db);
    // Without temporary tables, both connections would need the same work tables.
    const allowsSecond = settings.secondConnection && !db.embedded && !db.hasCitus && db.allowsTemporaryTables;
    // The first may have to wait for the second, if only to extend a table's file.
    const outlastsSecond = settings.lockTimeoutSeconds * 1000 > MAX_WAIT_MILLIS;
    this.second = allowsSecond && outlastsSecond ? new SecondConnection(db, settings) : undefined;
    this.loadLog = new LoadLog(db, run, settings);
    this.locks = new TableLocks(db);
    this.blocks = new StandingBlocks(db, settings);
  }

  get shortcuts(): Shortcuts {
    return this.settings.shortcuts;
  }

  /** Whether small streams go in groups from now on. Citus needs a message for each work table anyway. */
  get usesGroups(): boolean {
    return this.streamCount >= this.shortcuts.streamGroups && !this.db.hasCitus && !this.settings.streamMaps;
  }

  /** How many more records the run may reject. */
  get rejectsLeft(): number {
    return this.settings.maxRejects - this.#rejects;
  }

  /** Throws once there are more than `max_rejects`. */
  countReject(at: Place, problem: string): void {
    const { maxRejects } = this.settings;
    if (++this.#rejects <= maxRejects) return;
    const remedy = `That is more than max_rejects (${maxRejects}) in one run. Fix the tap, or raise max_rejects.`;
    throw new InputError(at, problem, remedy);
  }
}
