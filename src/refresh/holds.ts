import { LAST_WORDS, HELD_KEYS, type Hold, deleteHold, readHolds } from '../bookkeeping/holds.js';
import { saveMemory, storedMemory } from '../bookkeeping/refresh-memory.js';
import type { TableEntry } from '../bookkeeping/registry.js';
import type { Database } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import type { Table } from '../tables/table.js';
import { WorkTable, onCoordinator } from '../tables/work-tables.js';
import { HeldKeys } from './keyed/held-keys.js';
import { heldSurplus } from './keyless/surplus.js';
import { afterUndoing } from './proof/memory.js';
import type { HeldRows } from './strategy.js';

/** Call its methods in a transaction. */
export const heldRows = (tx: Database, table: Table, hold: Hold): HeldRows =>
  hold.terms.keyless ? heldSurplus(tx, table, hold) : new HeldKeys(tx, table).rowsOf(hold);

export const dropHold = (db: Database, table: WorkTable['table']): Sql[] => [
  deleteHold(db, table.id),
  new WorkTable(db, table, HELD_KEYS).drop(),
  new WorkTable(db, table, LAST_WORDS).drop(),
];

/** Statements for `undo`: the run's hold goes, its version is new again, and nothing that it showed proves a refresh. */
export async function forgetRun(db: Database, entry: TableEntry, run: number): Promise<Sql[]> {
  const [hold] = await readHolds(db, { tableId: entry.id, runs: [run] });
  const memory = storedMemory(entry);
  return [
    ...(hold ? dropHold(db, onCoordinator(entry)) : []),
    ...(memory ? [saveMemory(db, entry.id, afterUndoing(memory, run))] : []),
  ];
}
