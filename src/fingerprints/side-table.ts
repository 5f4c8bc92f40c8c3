import type { SideTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { type Table, slotted } from '../tables/table.js';
import { findIfNotColocated } from '../tables/upkeep.js';
import { StoredFingerprints } from './stored.js';

/** For a table whose fingerprints are known to exist. `readyForWriting` drops them if they are not colocated with it. */
export async function fingerprintSideTable(db: Database, table: Table): Promise<SideTable | undefined> {
  const stored = new StoredFingerprints(db, table);
  if (await findIfNotColocated(db, stored.work)) return undefined;
  return {
    afterDelete: ({ keys }) => [stored.clear(keys)],
    afterErase({ includes, tableIsGone }) {
      if (tableIsGone) return [stored.work.drop()];
      return includes ? [sql`DELETE FROM ${stored.work.ref} AS print WHERE ${includes(slotted('print'))}`] : [];
    },
  };
}
