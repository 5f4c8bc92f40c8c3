// Applies or discards the deletes that a run held.
import { type Hold, type HoldReason, noteRefreshApplied, readHolds } from '../bookkeeping/holds.js';
import { saveMemory, storedMemory } from '../bookkeeping/refresh-memory.js';
import { type TableEntry, takeMark } from '../bookkeeping/registry.js';
import { logTable } from '../bookkeeping/run-log.js';
import { logRefreshTime } from '../bookkeeping/run-writes.js';
import type { Run } from '../bookkeeping/runs.js';
import { recentWrites } from '../merge/overlap.js';
import { type FindStoredTable, versionsAmong } from '../merge/side-table.js';
import type { Database, Transaction } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import { columnName } from '../schema/identifiers.js';
import { checkIdentifying } from '../tables/survey.js';
import { readyForWriting } from '../tables/upkeep.js';
import { lockEntry, unlockTable } from '../tables/writer-lock.js';
import { dropHold, heldRows } from './holds.js';
import { afterApplying } from './proof/memory.js';
import { guardStops } from './proof/outcome.js';
import type { HeldRows } from './strategy.js';

interface Settling {
  /** The loads whose holds are meant. */
  runs: number[];
  action: 'apply' | 'force' | 'discard';
  /** The run that does it. With none, it only counts. */
  run: Run | undefined;
}

export interface SettledHold {
  hold: Hold;
  rows: number;
  /** Set if the deletes are still held. */
  refusedBy: HoldReason | undefined;
}

async function reasonToRefuse({ reason, terms }: Hold, held: HeldRows, rows: number): Promise<HoldReason | undefined> {
  if (rows === 0) return undefined;
  if (reason === 'cut-short') return reason;
  return guardStops(await held.lost(), terms) ? 'guard' : undefined;
}

function memoryOnceSettled(tx: Database, entry: TableEntry, appliedBy: number[] | undefined): Sql[] {
  const memory = storedMemory(entry);
  if (!memory?.heldEnding) return [];
  const settled = appliedBy
    ? afterApplying(memory, memory.heldEnding, { runs: appliedBy, proven: true })
    : { ...memory, heldEnding: null };
  return [saveMemory(tx, entry.id, settled)];
}

async function settleLocked(db: Database, entry: TableEntry, { runs, action, run }: Settling, find: FindStoredTable) {
  // While we waited for the lock, a later refresh may have replaced the hold.
  const [hold] = await readHolds(db, { tableId: entry.id, runs });
  const { table, relation, sideTables: stored, sideKinds } = await find(db, entry);
  if (!hold || !table || !relation) return undefined;
  const { terms } = hold;
  const identifying = terms.keyless ? (terms.keyless.scope ?? []).map(columnName) : entry.key;
  if (action !== 'discard') checkIdentifying(entry, relation, identifying);

  const discard = (tx: Transaction, by: Run, rows: number) => [
    ...dropHold(tx, table),
    ...memoryOnceSettled(tx, entry, undefined),
    logTable(tx, by, entry, { refresh: 'none', why: 'discarded', details: { discarded: rows } }),
  ];
  const apply = async (tx: Transaction, by: Run, held: HeldRows, rows: number) => {
    const sideTables = [recentWrites(db, table, by.number), ...stored];
    await readyForWriting(tx, table, sideKinds, versionsAmong(sideTables) !== undefined);
    const mark = await takeMark(tx, entry.id, by);
    await held.apply({ table, sideTables, mark });
    let updated = 0;
    for (const side of sideTables) {
      updated += (await side.afterFinalize?.(tx, { loadTime: terms.loadTime, mark, sideTables })) ?? 0;
    }
    return [
      ...dropHold(tx, table),
      ...memoryOnceSettled(tx, entry, [hold.run, by.number]),
      noteRefreshApplied(tx, table.id, terms.loadTime),
      logRefreshTime(tx, by.number, entry, terms.loadTime),
      logTable(tx, by, entry, { refresh: 'applied', deleted: rows, updated }),
    ];
  };
  return db.transaction(async (tx): Promise<SettledHold> => {
    const held = heldRows(tx, table, hold);
    const rows = await held.count();
    const refusedBy = action === 'apply' ? await reasonToRefuse(hold, held, rows) : undefined;
    if (run && refusedBy)
      await tx.commitWith([logTable(tx, run, entry, { refresh: 'held', why: refusedBy, held: rows })]);
    else if (run) await tx.commitWith(action === 'discard' ? discard(tx, run, rows) : await apply(tx, run, held, rows));
    return { hold, rows, refusedBy };
  });
}

/** One transaction, with the settings and the load time of the run that held. Undefined if the table has no such hold. */
export async function settleHold(
  db: Database,
  entry: TableEntry,
  settling: Settling,
  find: FindStoredTable,
): Promise<SettledHold | undefined> {
  const settled = await settleLocked(db, await lockEntry(db, entry), settling, find);
  // A load that has the next table may be waiting for this one.
  await db.together([unlockTable(entry)]);
  return settled;
}
