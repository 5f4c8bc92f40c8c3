import { DatabaseFailure, UsageError } from '../common/errors.js';
import type { Database } from '../postgres/database.js';
import { SqlState, isDatabaseError } from '../postgres/errors.js';
import { lockForTransaction } from '../postgres/locks.js';
import { sql } from '../postgres/sql.js';
import { toFormat1 } from './formats/format-1.js';
import { toFormat2 } from './formats/format-2.js';
import { toFormat3 } from './formats/format-3.js';
import { toFormat4 } from './formats/format-4.js';

/** Each step takes the bookkeeping from one format to the next. A released step never changes. */
const MIGRATIONS = [toFormat1, toFormat2, toFormat3, toFormat4];

export const FORMAT = MIGRATIONS.length;

const USE_ANOTHER = 'Set metadata_schema to a schema that this role owns and that has no tables with those names.';
const GRANT = 'Grant this role CREATE on that, or set metadata_schema to a schema that it owns.';

const cannotSetUp = (schema: string, why: string, remedy = USE_ANOTHER) =>
  new UsageError(`The bookkeeping cannot be set up in schema ${schema}: ${why}`, remedy);

/** 0 if there is no bookkeeping yet. */
export async function storedFormat({ query, meta, metadataSchema }: Database): Promise<number> {
  // Not to_regclass, whose cache can miss a table that another session has just made.
  const { count } = await query(sql`
    SELECT FROM pg_tables WHERE schemaname = ${metadataSchema} AND tablename = 'format'`);
  if (count === 0) return 0;
  const { rows } = await query<{ version?: unknown }>(sql`SELECT * FROM ${meta('format')} LIMIT 2`);
  const version = rows.length === 1 ? rows[0]!.version : undefined;
  if (typeof version !== 'number') throw cannotSetUp(metadataSchema, 'its table format holds no version of ours');
  if (version > FORMAT) {
    const problem = `The bookkeeping in ${metadataSchema} has format ${version}, and this release knows up to ${FORMAT}`;
    throw new DatabaseFailure(problem, 'Upgrade target-scd.');
  }
  return version;
}

/** Safe beside other loaders that do the same, and needs no privilege if the schema is there. */
export async function ensureSchema({ query, together }: Database, schema: string): Promise<void> {
  const exists = sql`SELECT FROM pg_namespace WHERE nspname = ${schema}`;
  const [, found] = await together([lockForTransaction('schema', schema), exists]);
  if (found!.count === 0) await query(sql`CREATE SCHEMA ${sql.id(schema)}`);
}

/** Brings the bookkeeping up to `format` in one transaction, and creates it if there is none. */
export async function migrate(db: Database, format = FORMAT): Promise<void> {
  const { metadataSchema } = db;
  let stored = 0;
  try {
    await db.transaction(async (tx) => {
      await ensureSchema(tx, metadataSchema);
      stored = await storedFormat(tx);
      const steps = MIGRATIONS.slice(stored, format).flatMap((step) => step(tx));
      await tx.commitWith([...steps, sql`UPDATE ${db.meta('format')} SET version = ${format}`]);
    });
  } catch (error) {
    if (stored > 0 && isDatabaseError(error, SqlState.InsufficientPrivilege, SqlState.ReadOnly)) {
      const problem = `The bookkeeping in ${metadataSchema} has format ${stored}, and this connection may not upgrade it`;
      throw new UsageError(problem, 'Run target-scd status once on the primary server, as the role that loads.');
    }
    if (!isDatabaseError(error, SqlState.InsufficientPrivilege, SqlState.DuplicateTable)) throw error;
    throw cannotSetUp(metadataSchema, error.message, error.code === SqlState.DuplicateTable ? USE_ANOTHER : GRANT);
  }
}
