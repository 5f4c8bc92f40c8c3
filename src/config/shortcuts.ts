// A shortcut makes a load faster and never changes its result. Tests and the benchmark move their thresholds.
import { UsageError } from '../common/errors.js';

/** The size from which each shortcut is taken. */
const THRESHOLDS = {
  /** Rows in a batch that is copied straight into a table that was empty. */
  directCopy: 0,
  /** Rows in such a batch whose first versions are read back from the table, not sent again. */
  versionsFromRows: 256,
  /** Records of a stream after which those laid out alike are read in one pass. */
  recordLayouts: 0,
  /** Records of a stream after which fingerprints are kept, and unchanged records skipped. */
  fingerprints: 1000,
  /** Records of a stream after which unchanged ones that follow each other are skipped in one loop. */
  skipInRuns: 0,
  /** Fingerprints in memory whose misses narrow the search for missing rows. */
  narrowSearch: 0,
  /** Rows in a batch of only updates, after which the next batch is tried without a plan. */
  plainUpdates: 1000,
  /** Rows in a batch of new rows, or of only updates, that the second connection starts on while the one before it is written. */
  headStart: 1000,
  /** Rows in a refused batch that the server searches for the faulty ones. A smaller batch is halved instead. */
  refusalSearch: 16,
  /** Streams that a run has opened, after which small ones share their round trips and transactions. */
  streamGroups: 8,
};

export type Shortcuts = Readonly<typeof THRESHOLDS>;

export const SHORTCUT_NAMES = Object.keys(THRESHOLDS) as (keyof Shortcuts)[];

/** `SCD_SHORTCUTS` is a list such as `fingerprints=1,plainUpdates=off`. */
export function readShortcuts(env: Record<string, string | undefined>): Shortcuts {
  const thresholds = { ...THRESHOLDS };
  for (const item of env.SCD_SHORTCUTS?.split(',').filter(Boolean) ?? []) {
    const [, given, size] = /^(\w+)=(\d+|off)$/.exec(item.trim()) ?? [];
    const name = SHORTCUT_NAMES.find((known) => known === given);
    if (!name) {
      const remedy = `Write NAME=SIZE or NAME=off, with one of these names: ${SHORTCUT_NAMES.join(', ')}.`;
      throw new UsageError(`SCD_SHORTCUTS has ${item}, which is not a shortcut's threshold`, remedy);
    }
    thresholds[name] = size === 'off' ? Infinity : Number(size);
  }
  return thresholds;
}
