import { DatabaseFailure } from '../common/errors.js';
import type { Database } from '../postgres/database.js';
import { SqlState, isDatabaseError } from '../postgres/errors.js';
import {
  holdersOf,
  isSharedByOthers,
  lockForSession,
  lockForTransaction,
  passLock,
  tryLockForSession,
  unlockForSession,
} from '../postgres/locks.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type TableName, label } from './names.js';
import { type TableEntry, readEntries } from '../bookkeeping/registry.js';

const lockOf = ({ schema, name }: TableName) => ['table', schema, name];
/** Held while a load's second connection commits. The next writer waits for that, should the first be gone. */
const commitLockOf = ({ schema, name }: TableName) => ['second commit', schema, name];

/** As `lockTable`, but gives false at once if the table has another writer. */
export async function tryLockTable(db: Database, table: TableName): Promise<boolean> {
  const [tried] = await db.together([tryLockForSession(lockOf(table), isSharedByOthers(...commitLockOf(table)))]);
  return tried!.rows[0]!.taken as boolean;
}

/** Undoes one `lockTable`. */
export const unlockTable = (table: TableName): Sql => unlockForSession(...lockOf(table));

/** Makes this connection the table's one writer, until it ends. */
export async function lockTable(db: Database, table: TableName, beforeWaiting?: () => Promise<void>): Promise<void> {
  if (await tryLockTable(db, table)) return;
  await beforeWaiting?.();
  db.log.info({ table: label(table) }, `Waiting for another target-scd, which is writing table ${label(table)}.`);
  try {
    await db.together([lockForSession(...lockOf(table)), passLock(...commitLockOf(table))]);
  } catch (error) {
    if (!isDatabaseError(error, SqlState.LockNotAvailable, SqlState.Deadlock)) throw error;
    const outcome =
      error.code === SqlState.Deadlock
        ? 'and it waits for a table that this one has'
        : `and it did not end within lock_timeout (${db.lockTimeoutSeconds} s)`;
    throw new DatabaseFailure(
      `Another target-scd is writing table ${label(table)}, ${outcome}`,
      'Run again when it has ended, or raise lock_timeout.',
    );
  }
}

/**
 * For a load's second connection. `check` fails unless the first is still the table's writer. After `hold`, a passed
 * check stays true until the transaction ends.
 */
export function writeUnderFirstLock({ firstPid }: Database, table: TableName): { check: Sql; hold: Sql } {
  const steps = sql`
    BEGIN
      IF ${firstPid!} NOT IN ${holdersOf(...lockOf(table))} THEN
        RAISE connection_failure USING MESSAGE = 'the connection that had locked the table was lost';
      END IF;
    END`;
  return { check: sql`DO ${steps.inlined()}`, hold: lockForTransaction(...commitLockOf(table)) };
}

/** The entry as it is once no one else can change it. */
export async function lockEntry(db: Database, entry: TableEntry): Promise<TableEntry> {
  await lockTable(db, entry);
  return (await readEntries(db, sql`id = ${entry.id}`))[0]!;
}
