// Rejects are lines of JSON. To match them as a table's rows are matched, their values are first given column types.
import { CopyBuffer } from '../postgres/copy-buffer.js';
import { pages } from '../postgres/cursor.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { Kind } from '../singer/json-scan.js';
import { Lines } from '../singer/lines.js';
import type { RecordMessage } from '../singer/messages.js';
import { MessageParser } from '../singer/parser.js';
import { Misfit } from '../tables/codecs/codec.js';
import { codecFor } from '../tables/codecs/index.js';
import { RecordValues } from '../tables/record-values.js';
import type { TableEntry } from '../tables/registry.js';
import { copyInto } from '../tables/stage.js';
import { type Column, type Table, slotted } from '../tables/table.js';
import { WorkTable, wireColumns } from '../tables/work-tables.js';
import type { ColumnFilter } from './filter.js';

export interface Candidates {
  /** A row for each reject of the table: `id`, and the key's slots, which are NULL where they cannot be read. */
  work: WorkTable;
  /** Whether the row `candidate` matches the filter. */
  matches: Sql;
}

function recordIn(line: string): RecordMessage {
  const lines = new Lines();
  lines.push(Buffer.from(`${line}\n`));
  lines.next();
  return new MessageParser(lines).parse() as RecordMessage;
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

/** Call it in a transaction. */
export async function readCandidates(
  db: Database,
  entry: TableEntry,
  table: Table,
  filter: ColumnFilter[],
): Promise<Candidates> {
  const others = filter
    .filter(({ column }) => !table.key.some(({ name }) => name === column.name))
    .map(({ column: { name, type } }, i): Column => ({
      name,
      type,
      codec: codecFor(type),
      id: sql.id(name),
      slot: `f${i}`,
    }));
  const columns = [...table.key, ...others];
  const values = new RecordValues(
    columns.map(({ name }) => entry.columns.find((known) => known.name === name)?.path ?? [name]),
  );
  // Not distributed, as a reject's key can be NULL.
  const work = new WorkTable(db, { ...table, distributedBy: undefined }, 'candidates');
  db.session.defer(...work.create([sql`id bigint`, ...wireColumns(columns)]));

  for await (const { rows } of pages(
    db.session,
    sql`SELECT id, line FROM ${db.meta('rejects')} WHERE table_id = ${table.id}`,
  )) {
    const out = new CopyBuffer();
    for (const [id, line] of rows) {
      const { bytes, start, end } = recordIn(line!);
      values.read(bytes, start, end);
      out.startRow(columns.length + 1);
      out.int64Field(Number(id));
      for (const [index, column] of columns.entries()) writeOrNull(values, index, column, out);
    }
    if (rows.length > 0) await db.session.copyIn(copyInto(work.ref), out.payload());
  }
  // A value of a type that only Postgres can read may be the very one that it refused, so those are compared as text.
  const test = (part: ColumnFilter) => {
    const column = columns.find(({ name }) => name === part.column.name)!;
    if (column.codec.wireType === column.codec.valueType) return part.test(slotted('candidate')(column));
    const spellings = part.equals.map((value) => sql`lower(candidate.${sql.raw(column.slot)}) = lower(${value}::text)`);
    return sql.or(spellings);
  };
  return { work, matches: sql.and(filter.map(test)) };
}
