// Rejects are lines of JSON. To match them as a table's rows are matched, their values are first given column types.
import { readRejectLines } from '../../bookkeeping/rejects.js';
import { Misfit } from '../../codecs/codec.js';
import { codecFor } from '../../codecs/index.js';
import { Kind } from '../../json/scan.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Transaction } from '../../postgres/database.js';
import { isDataError } from '../../postgres/errors.js';
import { sql } from '../../postgres/sql.js';
import { RecordValues } from '../../rows/record-values.js';
import { EXTRA } from '../../schema/sdc-columns.js';
import { Lines } from '../../singer/lines.js';
import type { RecordMessage } from '../../singer/messages.js';
import { MessageParser } from '../../singer/parser.js';
import { type Column, slotted } from '../../tables/table.js';
import { WorkTable, onCoordinator, wireColumns } from '../../tables/work-tables.js';
import type { Member } from '../family.js';
import { pathOf } from '../fields.js';
import type { Source } from '../stores.js';
import type { Lookup, SearchedField } from './filter.js';

/** A row for each reject of a table, with its `id`. A value that cannot be read is NULL. */
export interface Rejects extends Source {
  work: WorkTable;
  lookup: Lookup;
}

const stored = slotted('stored');

export function recordIn(line: string): RecordMessage {
  const lines = new Lines();
  lines.push(Buffer.from(`${line}\n`));
  lines.next();
  return new MessageParser(lines).parseInFull() as RecordMessage;
}

function writeOrNull(values: RecordValues, index: number, { codec }: Column, out: CopyBuffer): void {
  const start = out.length;
  try {
    if (values.kind(index) !== Kind.Null) values.write(index, codec.encode, out);
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    out.length = start;
  }
  if (out.length === start) out.nullField();
}

/** A value of a type that only Postgres can read may be the very one that it refused, and then matches nothing. */
async function clearUnreadable(tx: Transaction, { ref }: WorkTable, column: Column): Promise<void> {
  const slot = sql.raw(column.slot);
  const { rows } = await tx.query<{ ids: string }>(sql`
    SELECT array_agg(id)::text AS ids FROM ${ref} WHERE ${slot} IS NOT NULL GROUP BY ${slot}`);
  for (const { ids } of rows) {
    const these = sql`id = ANY (${ids})`;
    const read = sql`SELECT ${stored(column)} FROM ${ref} AS stored WHERE ${these} LIMIT 1`;
    try {
      await tx.together([sql`SAVEPOINT readable`, read, sql`RELEASE readable`]);
    } catch (error) {
      if (!isDataError(error)) throw error;
      const clear = sql`UPDATE ${ref} SET ${slot} = NULL WHERE ${these}`;
      await tx.together([sql`ROLLBACK TO readable`, sql`RELEASE readable`, clear]);
    }
  }
}

/** Stages the values that a search needs: the key, the links to parents, and what the filter is about. */
export async function stageRejects(
  tx: Transaction,
  { entry, table, links }: Member,
  searchedFields: SearchedField[],
): Promise<Rejects> {
  const types = new Map([
    ...[...table.key, ...links.flatMap((link) => link.columns)].map(({ name, type }) => [name, type] as const),
    ...searchedFields.map(({ name, column }) => [name, column?.type ?? 'jsonb'] as const),
  ]);
  const columns = [...types].map(([name, type], i): Column => {
    return { name, type, codec: codecFor(type), id: sql.id(name), slot: `c${i}` };
  });
  // One reader for each, since one column's path can lead into another's.
  const readers = columns.map(({ name }) => new RecordValues([name === EXTRA ? undefined : pathOf(entry, name)]));
  // Not distributed, as a reject's key can be NULL.
  const work = new WorkTable(tx, onCoordinator(table), 'candidates');
  await tx.together(work.create([sql`id bigint`, ...wireColumns(columns)]));

  for await (const rejects of readRejectLines(tx, table.id)) {
    const out = new CopyBuffer();
    for (const { id, line } of rejects) {
      const { bytes, start, end } = recordIn(line);
      out.startRow(columns.length + 1);
      out.int64Field(id);
      for (const [index, values] of readers.entries()) {
        values.read(bytes, start, end);
        writeOrNull(values, 0, columns[index]!, out);
      }
    }
    await tx.together([copyInto(work.ref, out.payload())]);
  }
  for (const column of columns) {
    if (column.codec.wireType !== column.codec.valueType) await clearUnreadable(tx, work, column);
  }
  const value = ({ name }: { name: string }) => stored(columns.find((column) => column.name === name)!);
  const lookup: Lookup = (searched) => (searched.column ? { column: value(searched) } : { field: value(searched) });
  return { work, ref: work.ref, value, lookup };
}
