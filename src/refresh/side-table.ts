import { saveMemory, storedMemory } from '../bookkeeping/refresh-memory.js';
import type { TableEntry } from '../bookkeeping/registry.js';
import type { ErasedKeys, SideTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Table, slotted } from '../tables/table.js';
import { type WorkTable, onCoordinator } from '../tables/work-tables.js';
import { dropHold } from './holds.js';
import { rememberedKeys, withoutKeys } from './proof/memory.js';

/** With no key, `includesHash` is true for every hash once any row has changed. */
const ANY_ROW = 0;

export const HOLD_DURING_LOAD: SideTable = {
  /** The held keys lack the columns that the key gains. The hold goes at once, since the load reads it next. */
  async afterEvolve(tx, { evolution: { table, keyGained } }) {
    if (keyGained.length > 0) await tx.together(dropHold(tx, table));
    return [];
  },
};

/** A table's hold and its remembered keys. `held` is the hold's work table, if it has one. */
export function refreshSideTable(
  db: Database,
  entry: TableEntry,
  table: Table | undefined,
  held: WorkTable | undefined,
): SideTable {
  function eraseFromHold({ includes, includesHash, redacted, tableIsGone }: ErasedKeys): Sql[] {
    // With no rows left to delete, a hold is only a list of people, and no filter can search it.
    // With no key, it lists hashes of the rows' values, which cannot be searched either.
    if (tableIsGone || (held && entry.key.length === 0 && includesHash(ANY_ROW)))
      return dropHold(db, table ?? onCoordinator(entry));
    // A redacted row is still there, and so still held.
    if (!held || !includes || redacted) return [];
    return [sql`DELETE FROM ${held.ref} AS held WHERE ${includes(slotted('held'))}`];
  }

  return {
    afterErase(erased) {
      const memory = storedMemory(entry);
      const forgetKeys = memory ? [saveMemory(db, entry.id, withoutKeys(memory, erased.includesHash))] : [];
      return [...eraseFromHold(erased), ...forgetKeys];
    },
    countHashes({ includesHash }) {
      const memory = storedMemory(entry);
      const hashes = memory
        ? [rememberedKeys(memory), memory.heldEnding?.endKeys ?? [], memory.cutAt ?? []].flat()
        : [];
      return Promise.resolve(hashes.filter(includesHash).length);
    },
  };
}
