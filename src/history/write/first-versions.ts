// The first load of an empty table has nothing to compare with, so each of its rows simply becomes a version.
import { pagesIn } from '../../postgres/catalog.js';
import type { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type Batch, type BatchRow, FIELDS_OFFSET, payloadOf } from '../../rows/batch.js';
import { timestampValue } from '../../codecs/times.js';
import { named } from '../../tables/table.js';
import { wireTypes } from '../../tables/work-tables.js';
import { asInstant } from '../../codecs/types.js';
import { type History, instant } from '../history.js';
import { type Writer, latestPlausibleTime } from './versioning.js';
import { insertVersions, runNumber, versionColumns } from './versions.js';

const OWN_TYPES = ['timestamptz', 'timestamptz', 'boolean', 'integer', 'integer', 'integer'];
/** Postgres adds up to this many pages at a time, so a batch's rows can start that far before the table's end. */
const FIRST_LOOK_BACK = 64;
const LOOK_BACK_GROWTH = 8;

export const canCopyVersions = ({ updatedAt }: History) => updatedAt?.type !== 'date';

function timestampAt({ view }: CopyBuffer, row: BatchRow, index: number): bigint | undefined {
  let at = row.start + FIELDS_OFFSET;
  for (let i = 0; i < index; i++) at += 4 + Math.max(0, view.getInt32(at));
  return view.getInt32(at) < 0 ? undefined : view.getBigInt64(at + 4);
}

function copyVersions(history: History, writer: Writer, batch: Batch): Sql {
  const { table, updatedAt, entry } = history;
  const { buffer } = batch;
  const updatedIndex = updatedAt ? table.data.indexOf(updatedAt) : -1;
  const [now, limit] = [timestampValue(writer.loadTime), timestampValue(latestPlausibleTime(writer.loadTime))];
  const openEnd = entry.validToCurrent === undefined ? undefined : timestampValue(entry.validToCurrent);
  const payload = payloadOf(batch, (out, row) => {
    const updated = updatedIndex < 0 ? undefined : timestampAt(buffer, row, updatedIndex);
    out.startRow(table.data.length + OWN_TYPES.length);
    out.appendFrom(buffer, row.start + FIELDS_OFFSET, row.dataEnd);
    out.bigIntField(updated === undefined || updated > limit ? now : updated);
    if (openEnd === undefined) out.nullField();
    else out.bigIntField(openEnd);
    out.booleanField(false);
    out.int32Field(1);
    out.int32Field(writer.mark);
    out.nullField();
  });
  return copyInto(sql`${history.ref} (${versionColumns(history)})`, payload, [...wireTypes(table.data), ...OWN_TYPES]);
}

/** Versions of the rows that this transaction wrote, of those whose `ctid` meets `where`. */
function versionsFromRows(history: History, { loadTime, mark }: Writer, where: Sql): Sql {
  const { table, updatedAt } = history;
  const stored = named('stored');
  const updated = updatedAt && asInstant(stored(updatedAt), updatedAt.type);
  const now = instant(loadTime);
  const from = updated
    ? sql`CASE WHEN ${updated} <= ${instant(latestPlausibleTime(loadTime))} THEN ${updated} ELSE ${now} END`
    : now;
  const source = sql`FROM ${table.ref} AS stored WHERE stored.ctid ${where} AND stored.xmin = (SELECT pg_current_xact_id()::xid)`;
  return insertVersions(history, { value: stored, from, revision: sql`1`, openedBy: runNumber(mark) }, source);
}

/** Writes the versions of batches that are copied straight into their table. */
export class FirstVersions {
  /** The table's size when each connection last saw it. Each goes on from the page that it last wrote. */
  readonly #pages = new Map<number, number>();
  #lookBack = FIRST_LOOK_BACK;
  /** The fewest rows that are read back. It is infinite where rows are always sent a second time. */
  #minRows: number;

  /** Postgres reads rows back faster than it takes them again. A table that we did not make may have triggers or parts. */
  constructor(db: Database, tableIsNew: boolean, minRows: number) {
    this.#minRows = tableIsNew && db.scansRanges && !db.hasCitus ? minRows : Infinity;
  }

  /** For the transaction that copies the batch's rows with `unsent`. Gives the statements that are still to be sent. */
  async write(tx: Transaction, history: History, writer: Writer, batch: Batch, unsent: Sql[]): Promise<Sql[]> {
    if (batch.rows.length < this.#minRows) return [...unsent, copyVersions(history, writer, batch)];
    const first = sql`${`(${Math.max(0, (this.#pages.get(tx.pid) ?? 0) - this.#lookBack)},0)`}::tid`;
    const results = await tx.together([
      ...unsent,
      versionsFromRows(history, writer, sql`>= ${first}`),
      sql`SELECT ${pagesIn(history.table.ref)} AS pages`,
    ]);
    const [inserted, size] = results.slice(-2);
    this.#pages.set(tx.pid, size!.rows[0]!.pages as number);
    if (inserted!.count === batch.rows.length) return [];
    // Short rows fill the gaps that long ones left in earlier pages, and any rows fill what a vacuum freed.
    this.#lookBack *= LOOK_BACK_GROWTH;
    this.#minRows *= LOOK_BACK_GROWTH;
    return [versionsFromRows(history, writer, sql`< ${first}`)];
  }
}
