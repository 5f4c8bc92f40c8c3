// Commands that read a history take no writer's lock, so loads and migrations go on beside them.
import { UsageError } from '../../common/errors.js';
import { readRelation } from '../../postgres/catalog.js';
import { LOCK_ONLY_HERE } from '../../postgres/citus.js';
import type { Database } from '../../postgres/database.js';
import { sql } from '../../postgres/sql.js';
import { label } from '../../tables/names.js';
import { type TableEntry, readEntries } from '../../bookkeeping/registry.js';
import { describeTable, tableRef } from '../../tables/table.js';
import { History, findTableAndHistory } from '../history.js';

/** Runs `work` on one snapshot. It gets the table's entry as of that snapshot, so the mode fits the versions. */
export async function inSnapshot<T>(db: Database, found: TableEntry, work: (entry: TableEntry) => Promise<T>) {
  const kept = found.history;
  const names = [found, ...(kept ? [{ schema: found.schema, name: kept.table }] : [])];
  const tables = [];
  for (const name of names) if (await readRelation(db, name)) tables.push(tableRef(name));
  // A widening rewrites a table, which then looks empty to an older snapshot. LOCK waits for it, and takes none.
  const locks = tables.map((table) => sql`LOCK ${table} IN ACCESS SHARE MODE`);
  return db.transaction(async () => {
    await db.together([...(db.hasCitus ? [LOCK_ONLY_HERE] : []), ...locks]);
    return work((await readEntries(db, sql`id = ${found.id}`))[0]!);
  }, 'read only');
}

/** The history that `work` gets has the columns of the history table, whatever has become of the current one. */
export function readHistory<T>(db: Database, found: TableEntry, work: (history: History) => Promise<T>): Promise<T> {
  return inSnapshot(db, found, async (entry) => {
    const { history, historyRelation } = await findTableAndHistory(db, entry);
    if (!history) throw new UsageError(`Table ${label(entry)} has no history`, 'Load it with load_method scd2.');
    return work(new History(describeTable(entry, historyRelation!), history.entry, history.limits));
  });
}
