// The one list of side tables. Merges, deletes, schema changes, erasures and Citus reach only those that are here.
import { HELD_KEYS, LAST_WORDS } from '../bookkeeping/holds.js';
import type { TableEntry } from '../bookkeeping/registry.js';
import { deleteRejects } from '../bookkeeping/rejects.js';
import type { FingerprintCache } from '../fingerprints/cache.js';
import { fingerprintSideTable } from '../fingerprints/side-table.js';
import { FINGERPRINTS } from '../fingerprints/stored.js';
import { type History, findTableAndHistory } from '../history/history.js';
import { HistorySideTable, NO_HISTORY } from '../history/side-table.js';
import { CORRECTIONS } from '../history/undo/corrections.js';
import { UndoNotes } from '../history/undo/side-table.js';
import { STAMPS } from '../history/undo/stamp-log.js';
import { heldLastWords } from '../history/write/held-last-words.js';
import type { HistoryWriter } from '../history/write/writer.js';
import { erasableWrites, recentWrites } from '../merge/overlap.js';
import type { FindStoredTable, SideTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { HOLD_DURING_LOAD, refreshSideTable } from '../refresh/side-table.js';
import type { Table } from '../tables/table.js';
import { type SideKind, type WorkTable, existingWorkTables, onCoordinator } from '../tables/work-tables.js';

/** A table as a load has opened it. */
interface Loading {
  db: Database;
  run: number;
  table: Table;
  historyWriter: HistoryWriter | undefined;
  fingerprints: FingerprintCache;
}

/** A table as another command finds it. */
interface Found {
  db: Database;
  entry: TableEntry;
  table: Table | undefined;
  history: History | undefined;
  /** Those of this side table's `kinds` that exist. */
  workTables: WorkTable[];
}

interface ListedSideTable {
  /** The work tables in which it keeps its rows. */
  kinds?: SideKind[];
  forLoad?: (loading: Loading) => SideTable;
  /** Every side table has this, since `erase` must reach it. Undefined if it has nothing stored. */
  forCommand: (found: Found) => SideTable | undefined | Promise<SideTable | undefined>;
}

const SIDE_TABLES: ListedSideTable[] = [
  {
    kinds: [HELD_KEYS],
    forLoad: () => HOLD_DURING_LOAD,
    forCommand: ({ db, entry, table, workTables: [held] }) => refreshSideTable(db, entry, table, held),
  },
  {
    forCommand: ({ db }) => ({ afterErase: ({ rejectIds }) => [deleteRejects(db, rejectIds)] }),
  },
  {
    kinds: [LAST_WORDS],
    forCommand: ({ history, workTables: [lastWords] }) => lastWords && heldLastWords(lastWords, history),
  },
  {
    forLoad: ({ historyWriter }) => historyWriter ?? NO_HISTORY,
    forCommand: ({ history }) => history && new HistorySideTable(history),
  },
  {
    kinds: [STAMPS, CORRECTIONS],
    forLoad: ({ db, historyWriter }) => new UndoNotes(db, historyWriter?.history),
    forCommand: ({ db, history, workTables }) => new UndoNotes(db, history, workTables),
  },
  {
    forLoad: ({ db, table, run }) => recentWrites(db, table, run),
    forCommand: ({ db, entry, table }) => erasableWrites(db, entry.id, table),
  },
  // Fingerprints come last, because they note what the others wrote.
  {
    kinds: [FINGERPRINTS],
    forLoad: ({ fingerprints }) => fingerprints,
    forCommand: ({ db, table, workTables: [stored] }) => table && stored && fingerprintSideTable(db, table),
  },
];

export const SIDE_KINDS = SIDE_TABLES.flatMap(({ kinds = [] }) => kinds);

export const sideTablesForLoad = (loading: Loading) => SIDE_TABLES.flatMap(({ forLoad }) => forLoad?.(loading) ?? []);

export const findStoredTable: FindStoredTable = async (db, entry) => {
  const { table, relation, history, historyRelation } = await findTableAndHistory(db, entry);
  const existing = await existingWorkTables(db, table ?? onCoordinator(entry), SIDE_KINDS);
  const sideTables: SideTable[] = [];
  for (const { kinds = [], forCommand } of SIDE_TABLES) {
    const workTables = existing.filter((work) => kinds.some(({ role }) => role === work.role));
    const side = await forCommand({ db, entry, table, history, workTables });
    if (side) sideTables.push(side);
  }
  return { table, relation, historyRelation, sideTables, sideKinds: SIDE_KINDS };
};
