import type { Database } from '../../postgres/database.js';
import { identifyByAllColumns } from '../../postgres/replica-identity.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { isTemporarySchema } from '../../postgres/temporary.js';

/** Takes the bookkeeping from format 3 to format 4. */
export const toFormat4 = ({ meta, metadataSchema }: Database): Sql[] => [
  // Every write is noted, so a note holds many keys. Hashes do not compress. Dropping a column drops its index.
  sql`TRUNCATE ${meta('recent_writes')}`,
  sql`
    ALTER TABLE ${meta('recent_writes')}
    DROP COLUMN key_hash, ADD COLUMN key_hashes bigint[], ALTER key_hashes SET STORAGE EXTERNAL`,
  sql`CREATE INDEX ON ${meta('recent_writes')} (table_id, written_at)`,
  // A load that has yet to connect outlives a crash, and needs the notes from before it.
  identifyByAllColumns(meta('recent_writes')),
  ...(isTemporarySchema(metadataSchema) ? [] : [sql`ALTER TABLE ${meta('recent_writes')} SET LOGGED`]),
];
