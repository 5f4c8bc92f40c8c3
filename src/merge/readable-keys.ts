import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { copyInto } from '../postgres/copy/copy-in.js';
import type { Database } from '../postgres/database.js';
import { isDataError } from '../postgres/errors.js';
import { sql } from '../postgres/sql.js';
import { type Table, slotted, valueList } from '../tables/table.js';
import { WorkTable, wireColumns } from '../tables/work-tables.js';

/**
 * Whether the keys of rejected records, each as its COPY fields, are values of their types. For an enum or the like,
 * only Postgres can say.
 */
export async function areReadableKeys(db: Database, table: Table, keys: Buffer[]): Promise<boolean> {
  if (table.key.every(({ codec }) => codec.wireType === codec.valueType)) return true;
  const rows = new CopyBuffer();
  for (const fields of keys) {
    rows.startRow(table.key.length);
    rows.append(fields, 0, fields.length);
  }
  const work = new WorkTable(db, table, 'keys');
  try {
    await db.transaction((tx) =>
      tx.commitWith([
        ...work.create(wireColumns(table.key)),
        copyInto(work.ref, rows.payload()),
        sql`SELECT ${valueList(table.key, slotted('given'))} FROM ${work.ref} AS given`,
        work.drop(),
      ]),
    );
    return true;
  } catch (error) {
    if (isDataError(error)) return false;
    throw error;
  }
}
