import { distribute, dropLocalCopy } from '../postgres/citus.js';
import type { Database } from '../postgres/database.js';
import { codecFor } from './codecs/index.js';
import { type Evolution, widenColumns } from './evolve.js';
import { Fingerprints } from './fingerprints.js';
import { label } from './names.js';
import { existingWorkTables } from './work-tables.js';

export interface Upkeep {
  hasFingerprints: boolean;
}

/**
 * Keeps the work tables that outlast a transaction in step with their table.
 * `first`: the run has only just opened the table, so any that belong to a run are what a killed one left behind.
 */
export async function tendWorkTables(
  db: Database,
  evolution: Evolution,
  { first, keepFingerprints }: { first: boolean; keepFingerprints: boolean },
) {
  const { table, newlyDistributed, created } = evolution;
  const keyWidenings = evolution.keyWidenings.map(({ column, from, to }) => ({
    column: table.key.find(({ name }) => name === column)!.slot,
    from: codecFor(from).valueType,
    to,
  }));
  const upkeep: Upkeep = { hasFingerprints: false };
  for (const work of await existingWorkTables(db, table)) {
    if (work.role === 'fingerprints') {
      const outdated = keyWidenings.length > 0 || newlyDistributed || created;
      upkeep.hasFingerprints = !outdated && (keepFingerprints || !first);
      db.session.defer(upkeep.hasFingerprints ? new Fingerprints(db, table).ensureIndex() : work.drop());
    } else if (first && work.role !== 'held') {
      db.session.defer(work.drop());
    } else {
      await widenColumns(db, work.ref, label(table), keyWidenings);
      if (newlyDistributed)
        db.session.defer(distribute(work.ref, table.distributedBy!.slot, table.ref), dropLocalCopy(work.ref));
    }
  }
  return upkeep;
}
