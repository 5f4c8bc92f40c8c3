// The first load of an empty table has nothing to compare with, so its history is copied in like its rows.
import type { CopyBuffer } from '../postgres/copy-buffer.js';
import { copyInto } from '../postgres/copy-in.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Batch, type BatchRow, FIELDS_OFFSET, payloadOf } from '../tables/batch.js';
import { timestampValue } from '../tables/codecs/times.js';
import type { History } from './history.js';
import { type Writer, horizon } from './versioning.js';
import { versionColumns } from './versions.js';

const OWN_FIELDS = 6;

export const canCopyVersions = ({ updatedAt }: History) => updatedAt?.type !== 'date';

function timestampAt({ view }: CopyBuffer, row: BatchRow, index: number): bigint | undefined {
  let at = row.start + FIELDS_OFFSET;
  for (let i = 0; i < index; i++) at += 4 + Math.max(0, view.getInt32(at));
  return view.getInt32(at) < 0 ? undefined : view.getBigInt64(at + 4);
}

export function copyFirstVersions(history: History, writer: Writer, batch: Batch): Sql {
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
