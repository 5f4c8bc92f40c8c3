// A table with no history keeps no old values, so all that an undo can do there is to clear the run's stamps.
import type { LaterRuns, LoggedWrite } from '../../bookkeeping/run-writes.js';
import { fromInstant } from '../../codecs/types.js';
import type { Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { SYNC_STARTED_AT } from '../../schema/sdc-columns.js';
import { type Table, named } from '../../tables/table.js';
import { instant } from '../history.js';
import { holdsOnlyKey } from './undo-context.js';

const stored = named('stored');

const isStampedAt = ({ deletedAt }: Table, times: string[]): Sql =>
  times.length > 0
    ? sql`${stored(deletedAt)} IN (${sql.join(times.map((time) => fromInstant(instant(time), deletedAt.type)))})`
    : sql`false`;

/** A delete record has a time of its own, so only the metadata columns can show which run stored it. */
function isStampedByRecord(table: Table, { syncTimes, otherRefreshTimes }: LoggedWrite): Sql {
  const sync = table.metadata.find(({ name }) => name === SYNC_STARTED_AT);
  // With no key, a delete record is a row of its own.
  if (!sync || table.appended) return sql`false`;
  return sql`(
    ${stored(table.deletedAt)} IS NOT NULL AND ${stored(sync)} = ANY (${syncTimes}::bigint[])
    AND NOT ${isStampedAt(table, otherRefreshTimes)} AND NOT ${holdsOnlyKey(table, stored)})`;
}

/** With no key, a row that returns is added anew, and nothing ties it to the stamped one. */
export const mayBeAddedAgain = (table: Table, { laterAddedRows }: LaterRuns) => table.appended && laterAddedRows;

/**
 * A stamp is `skipped` if its row may have been added again, or if another run's refresh had the same load time, since
 * either could have written it.
 */
export async function clearStamps(tx: Transaction, table: Table, write: LoggedWrite, laterRuns: LaterRuns) {
  const { refreshTimes, otherRefreshTimes } = write;
  const [isOwn, isOthers] = [isStampedAt(table, refreshTimes), isStampedAt(table, otherRefreshTimes)];
  const isCleared = mayBeAddedAgain(table, laterRuns)
    ? sql`false`
    : sql`${isOwn} AND NOT ${isOthers} OR ${isStampedByRecord(table, write)}`;
  const [cleared, left] = await tx.together([
    sql`UPDATE ${table.ref} AS stored SET ${table.deletedAt.id} = NULL WHERE ${isCleared}`,
    sql`SELECT count(*) FROM ${table.ref} AS stored WHERE ${isOwn}`,
  ]);
  return { restored: cleared!.count, skipped: left!.rows[0]!.count as number };
}
