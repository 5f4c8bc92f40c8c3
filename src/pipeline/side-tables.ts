// The side tables of a stored table, for commands other than a load. A load's own list is in open-table.ts.
import { HELD_KEYS, LAST_WORDS } from '../bookkeeping/holds.js';
import { deleteRejects } from '../bookkeeping/rejects.js';
import { fingerprintSideTable } from '../fingerprints/side-table.js';
import { FINGERPRINTS } from '../fingerprints/stored.js';
import { findStored } from '../history/history.js';
import { HistorySideTable } from '../history/side-table.js';
import { CORRECTIONS } from '../history/undo/corrections.js';
import { UndoNotes } from '../history/undo/side-table.js';
import { STAMPS } from '../history/undo/stamp-log.js';
import { heldLastWords } from '../history/write/held-last-words.js';
import { erasableWrites } from '../merge/overlap.js';
import type { FindStoredTable, SideTable } from '../merge/side-table.js';
import { refreshSideTable } from '../refresh/side-table.js';
import { ifAstray } from '../tables/upkeep.js';
import { existingWorkTables } from '../tables/work-tables.js';

/** Every kind of work table that a side table keeps. Schema changes, Citus and erasure reach only those listed here. */
export const SIDE_KINDS = [FINGERPRINTS, HELD_KEYS, LAST_WORDS, STAMPS, CORRECTIONS];

export const findStoredTable: FindStoredTable = async (db, entry) => {
  const { table, relation, history, historyRelation } = await findStored(db, entry);
  const leader = table ?? { id: entry.id, distributedBy: undefined, isReference: false };
  const workTables = await existingWorkTables(db, leader, SIDE_KINDS);
  const [heldKeys, lastWords, fingerprints] = [HELD_KEYS, LAST_WORDS, FINGERPRINTS].map(({ role }) =>
    workTables.find((work) => work.role === role),
  );

  const sideTables: SideTable[] = [
    refreshSideTable(db, entry, leader, heldKeys),
    { afterErase: ({ rejectIds }) => [deleteRejects(db, rejectIds)] },
  ];
  sideTables.push(erasableWrites(db, entry.id, table));
  if (lastWords) sideTables.push(heldLastWords(lastWords, history));
  if (history) sideTables.push(new HistorySideTable(history));
  sideTables.push(new UndoNotes(db, history, workTables));
  // `readyForWriting` drops fingerprints that are not colocated with their table.
  if (table && fingerprints && !(await ifAstray(db, fingerprints))) sideTables.push(fingerprintSideTable(db, table));
  return { table, relation, historyRelation, sideTables, sideKinds: SIDE_KINDS };
};
