import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';

/** Format 2's part for erasures that follow `belongs_to`. */
export const addLinkedErasure = (meta: Database['meta']): Sql[] => [
  sql`ALTER TABLE ${meta('tables')} ADD COLUMN erasure json`,
  sql`ALTER TABLE ${meta('erasures')} ADD COLUMN role text`,
  sql`
    ALTER TABLE ${meta('erased_keys')}
      ADD COLUMN reaches_children boolean NOT NULL DEFAULT false,
      ADD COLUMN receipts integer[] NOT NULL DEFAULT '{}'`,
  sql`
    CREATE TABLE ${meta('erased_children')} (
      hasher_id integer,
      key_hash text,
      parent_hasher_id integer,
      parent_key_hash text,
      link text,
      PRIMARY KEY (hasher_id, key_hash, parent_hasher_id, parent_key_hash, link)
    )`,
  sql`CREATE INDEX ON ${meta('erased_children')} (parent_hasher_id, parent_key_hash)`,
  sql`
    CREATE TABLE ${meta('erasure_sweeps')} (
      id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      table_id integer NOT NULL
    )`,
];
