// `_scd.tables.refresh`: what earlier runs showed about a table's tap. Keys and positions are here only as hashes.
import { randomBytes } from 'node:crypto';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { TableEntry } from './registry.js';

/** How a refresh ended. It is remembered once the refresh's deletes are applied. */
export interface RefreshEnding {
  activateVersion: string | undefined;
  /** Empty if the refresh covered only a part of the table. */
  endKeys: number[];
  keysRose: boolean;
  records: number;
}

/** What the tap's messages are like. This stays true when the table is emptied. */
export interface TapHabits {
  /** False until a run has been watched to its end, in a table whose earlier runs were not. */
  knowsHabits: boolean;
  isChild: boolean;
  isSdk: boolean;
  cameWithState: boolean;
  /** The last STATE of some run had a bookmark for the stream. */
  endsWithBookmark: boolean;
  /** The tap repeats a named position that it is given, before any record. */
  echoesPosition: boolean;
  /** Hashes of the shapes of STATEs that came between two records. */
  checkpointShapes: string[];
  /** The tap has been seen to get past this many records, so any checkpoint up to there is known. */
  mostRecords: number;
  /** For each of the last runs that moved the position: keyed hashes of the entries that it ended on. */
  reachedPositions: string[][];
  /**
   * Under `overwrite`: a keyed hash of the position in the last STATE that names no stream. It `isHarmless` once a run
   * has begun and ended on it and lacked no row.
   */
  unclaimedPosition: { hash: string; isHarmless: boolean } | null;
  /** The key of those hashes. */
  salt: string;
  versions: string[];
  wasWhole: boolean;
  toldHowToAsk: boolean;
  /** The latest run's `_sdc_sync_started_at`. */
  lastSync: number;
}

export interface RefreshMemory extends TapHabits {
  /** The keys that ended the last applied refresh, or else the first load, and the runs that set them. */
  endKeys: number[];
  endKeysBy: number[];
  keysRose: boolean;
  unfinished: { activateVersion: string; firstKey: number | null }[];
  applied: { activateVersion: string; runs: number[] }[];
  /** The last key of the latest refresh, if that was cut short. */
  cutAt: number | null;
  heldEnding: RefreshEnding | null;
  /** The table had rows before our first load, and no refresh has been applied since. */
  takenOver: boolean;
  /** With no key: the rows that refreshes added without being applied, and the most records that one of them sent. */
  unapplied: { added: number; records: number };
  /** An estimate, which only decides when fingerprints are worth reading. */
  rows: number;
}

/** The names that format 1 had for what is still remembered. */
interface Format1 {
  child?: boolean;
  echoesBookmark?: boolean;
  appliedVersions?: string[];
}

const NOTHING_OF_ROWS: Omit<RefreshMemory, keyof TapHabits> = {
  endKeys: [],
  endKeysBy: [],
  keysRose: false,
  unfinished: [],
  applied: [],
  cutAt: null,
  heldEnding: null,
  takenOver: false,
  unapplied: { added: 0, records: 0 },
  rows: 0,
};

export const blankMemory = (): RefreshMemory => ({
  knowsHabits: true,
  isChild: false,
  isSdk: false,
  cameWithState: false,
  endsWithBookmark: false,
  echoesPosition: false,
  checkpointShapes: [],
  mostRecords: 0,
  reachedPositions: [],
  unclaimedPosition: null,
  salt: randomBytes(18).toString('base64'),
  versions: [],
  wasWhole: false,
  toldHowToAsk: false,
  lastSync: 0,
  ...NOTHING_OF_ROWS,
});

/** For a table that is empty again. */
export const withoutRows = (memory: RefreshMemory): RefreshMemory => ({ ...memory, ...NOTHING_OF_ROWS });

function fromFormat1(stored: Partial<RefreshMemory> & Format1): RefreshMemory {
  const { endKeys = [], unfinished = [], appliedVersions = [], heldEnding } = stored;
  return {
    ...blankMemory(),
    knowsHabits: false,
    isChild: stored.child ?? false,
    echoesPosition: stored.echoesBookmark ?? false,
    versions: [...new Set([...appliedVersions, ...unfinished.map((run) => run.activateVersion)])],
    wasWhole: appliedVersions.length > 0,
    lastSync: stored.lastSync ?? 0,
    endKeys,
    unfinished,
    applied: appliedVersions.map((activateVersion) => ({ activateVersion, runs: [] })),
    heldEnding: heldEnding
      ? { activateVersion: heldEnding.activateVersion, endKeys: heldEnding.endKeys, keysRose: false, records: 0 }
      : null,
    takenOver: stored.takenOver ?? false,
    rows: stored.rows ?? 0,
  };
}

/** Undefined for a table that no run has opened before. */
export function storedMemory({ refresh }: Pick<TableEntry, 'refresh'>): RefreshMemory | undefined {
  const stored = refresh as Partial<RefreshMemory> | null;
  if (!stored) return undefined;
  return stored.salt === undefined ? fromFormat1(stored) : (stored as RefreshMemory);
}

export const saveMemory = ({ meta }: Database, tableId: number, memory: RefreshMemory): Sql =>
  sql`UPDATE ${meta('tables')} SET refresh = ${JSON.stringify(memory)} WHERE id = ${tableId}`;
