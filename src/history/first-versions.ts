// The first load of an empty table has nothing to compare with, so each of its rows simply becomes a version.
import { pagesIn } from '../postgres/catalog.js';
import type { CopyBuffer } from '../postgres/copy-buffer.js';
import { copyInto } from '../postgres/copy-in.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Batch, type BatchRow, FIELDS_OFFSET, payloadOf } from '../tables/batch.js';
import { timestampValue } from '../tables/codecs/times.js';
import { named } from '../tables/table.js';
import { asInstant } from '../tables/types.js';
import { type History, instant } from './history.js';
import { type Writer, horizon } from './versioning.js';
import { insertVersions, runNumber, versionColumns } from './versions.js';

const OWN_FIELDS = 6;
/** Postgres adds up to this many pages at a time, so a batch's rows can start that far before the table's end. */
const SPARE_PAGES = 64;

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
  const [now, limit] = [timestampValue(writer.loadTime), timestampValue(horizon(writer.loadTime))];
  const openEnd = entry.validToCurrent === undefined ? undefined : timestampValue(entry.validToCurrent);
  const payload = payloadOf(batch, (out, row) => {
    const updated = updatedIndex < 0 ? undefined : timestampAt(buffer, row, updatedIndex);
    out.startRow(table.data.length + OWN_FIELDS);
    out.appendFrom(buffer, row.start + FIELDS_OFFSET, row.dataEnd);
    out.bigIntField(updated === undefined || updated > limit ? now : updated);
    if (openEnd === undefined) out.nullField();
    else out.bigIntField(openEnd);
    out.booleanField(false);
    out.int32Field(1);
    out.int32Field(writer.mark);
    out.nullField();
  });
  return copyInto(sql`${history.ref} (${versionColumns(history)})`, payload);
}

/** Versions of the rows that this transaction wrote, of those whose `ctid` meets `where`. */
function versionsFromRows(history: History, { loadTime, mark }: Writer, where: Sql): Sql {
  const { table, updatedAt } = history;
  const stored = named('stored');
  const updated = updatedAt && asInstant(stored(updatedAt), updatedAt.type);
  const now = instant(loadTime);
  const from = updated
    ? sql`CASE WHEN ${updated} <= ${instant(horizon(loadTime))} THEN ${updated} ELSE ${now} END`
    : now;
  const source = sql`FROM ${table.ref} AS stored WHERE stored.ctid ${where} AND stored.xmin = (SELECT pg_current_xact_id()::xid)`;
  return insertVersions(history, { value: stored, from, revision: sql`1`, openedBy: runNumber(mark) }, source);
}

/** Writes the versions of batches that are copied straight into their table. */
export class FirstVersions {
  /** The page from which the next batch's rows are expected. Undefined if they are sent a second time instead. */
  #page: number | undefined;

  /** Reading the rows back saves Postgres a third of the work. Only a table that we made is sure to have them as sent. */
  constructor(
    readonly db: Database,
    tableIsNew: boolean,
  ) {
    this.#page = tableIsNew && db.scansRanges && !db.hasCitus ? 0 : undefined;
  }

  /** For the transaction that copied the batch's rows. */
  async write(history: History, writer: Writer, batch: Batch): Promise<void> {
    const { session } = this.db;
    if (this.#page === undefined) {
      session.defer(copyVersions(history, writer, batch));
      return;
    }
    const first = sql`${`(${this.#page},0)`}::tid`;
    const [inserted, size] = await session.script([
      versionsFromRows(history, writer, sql`>= ${first}`),
      sql`SELECT ${pagesIn(history.table.ref)} AS pages`,
    ]);
    this.#page = Math.max(0, (size!.rows[0]!.pages as number) - SPARE_PAGES);
    if (inserted!.count === batch.rows.length) return;
    // Some went into room that a vacuum found in earlier pages.
    session.defer(versionsFromRows(history, writer, sql`< ${first}`));
    this.#page = undefined;
  }
}
