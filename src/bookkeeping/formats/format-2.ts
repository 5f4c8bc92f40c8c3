import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { unloggedIn } from '../../postgres/temporary.js';
import { addLinkedErasure } from './format-2-erasure.js';
import { addRunLog } from './format-2-run-log.js';

/** Takes the bookkeeping from format 1 to format 2. */
export const toFormat2 = ({ meta, metadataSchema }: Database): Sql[] => [
  ...addRunLog(meta, metadataSchema),
  ...addLinkedErasure(meta),

  // How far back a history can be read and changed.
  sql`ALTER TABLE ${meta('tables')} ADD COLUMN history_limits jsonb NOT NULL DEFAULT '{}'`,

  // What `undo` needs of the log. The runs that are there already get `predates_log`.
  sql`ALTER TABLE ${meta('runs')} ADD COLUMN predates_log boolean NOT NULL DEFAULT true`,
  sql`ALTER TABLE ${meta('runs')} ALTER predates_log SET DEFAULT false`,
  sql`
    ALTER TABLE ${meta('run_tables')}
    ADD COLUMN refresh_times timestamptz[] NOT NULL DEFAULT '{}', ADD COLUMN sync_times bigint[] NOT NULL DEFAULT '{}',
    ADD COLUMN undone boolean NOT NULL DEFAULT false`,

  // Whether a `finalize` followed the table's last full refresh, so that one is expected after the next.
  sql`ALTER TABLE ${meta('tables')} ADD COLUMN expects_finalize boolean NOT NULL DEFAULT false`,

  // For jobs that overlap.
  sql`
    CREATE ${unloggedIn(metadataSchema)} TABLE ${meta('recent_writes')} (
      table_id integer NOT NULL,
      run integer NOT NULL,
      written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
      key_hash bigint
    )`,
  sql`CREATE INDEX ON ${meta('recent_writes')} (table_id, key_hash)`,

  // Fingerprints have a random key. Those that were made without one are dropped, and the next load makes new ones.
  sql`CREATE TABLE ${meta('secrets')} (fingerprint_key text PRIMARY KEY)`,
  sql`INSERT INTO ${meta('secrets')} VALUES (gen_random_uuid()::text || gen_random_uuid()::text)`,
  sql`DO ${sql`
    DECLARE stored regclass;
    BEGIN
      FOR stored IN SELECT to_regclass(format('%I.scd_fingerprints_%s', ${metadataSchema}::text, id)) FROM ${meta('tables')} LOOP
        IF stored IS NOT NULL THEN EXECUTE format('DROP TABLE %s', stored); END IF;
      END LOOP;
    END`.inlined()}`,
];
