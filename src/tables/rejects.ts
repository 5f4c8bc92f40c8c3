import { createHash } from 'node:crypto';
import type { Database } from '../postgres/database.js';
import { isDataError } from '../postgres/errors.js';
import { sql } from '../postgres/sql.js';
import { storable } from '../singer/json-text.js';
import type { Batch, Source } from './batch.js';
import type { TableEntry } from './registry.js';
import { stageRows } from './stage.js';
import { type Column, type Table, slotted, valueList } from './table.js';

const DAYS_KEPT = 90;

export interface Reject {
  lineNumber: number;
  reason: string;
  source: Source;
}

/** A record that is rejected run after run stays one row, so that the table does not grow with every refresh. */
export async function storeReject({ session, meta }: Database, entry: TableEntry, run: number, reject: Reject) {
  const { line, start, end } = reject.source;
  const digest = createHash('sha256').update(line.subarray(start, end)).digest('hex');
  await session.query(sql`
    INSERT INTO ${meta('rejects')} AS earlier (table_id, stream, run, line_number, reason, line, digest)
    VALUES (${entry.id}, ${entry.stream}, ${run}, ${reject.lineNumber}, ${storable(reject.reason)}, ${line.toString()},
            decode(${digest}, 'hex'))
    ON CONFLICT (table_id, digest) DO UPDATE
    SET (run, line_number, reason, line, times, rejected_at) =
        (excluded.run, excluded.line_number, excluded.reason, excluded.line, earlier.times + 1, now())`);
}

/** A source that sends another bad record in each run would otherwise fill the table. */
export async function forgetOldRejects({ session, meta, log }: Database): Promise<void> {
  const { count } = await session.query(sql`
    DELETE FROM ${meta('rejects')} WHERE id IN (
      SELECT id FROM ${meta('rejects')} WHERE rejected_at < now() - make_interval(days => ${DAYS_KEPT})
      FOR UPDATE SKIP LOCKED)`);
  if (count > 0) log.warn({ dropped: count }, `Dropped ${count} rejects that last came over ${DAYS_KEPT} days ago.`);
}

/** Whether the key of a refused row is itself a value of its type. For an enum or the like, only Postgres can say. */
export async function hasReadableKey(db: Database, table: Table, columns: Column[], row: Batch): Promise<boolean> {
  if (table.key.every(({ codec }) => codec.wireType === codec.valueType)) return true;
  try {
    await db.session.transaction(async () => {
      const { stage } = await stageRows(db, table, columns, row);
      await db.session.script([
        sql`SELECT ${valueList(table.key, slotted('staged'))} FROM ${stage.ref} AS staged`,
        stage.drop(),
      ]);
    });
    return true;
  } catch (error) {
    if (isDataError(error)) return false;
    throw error;
  }
}
