// Keys on their way from a record to a query. They travel by COPY, because a server that logs statements logs their
// parameters too.
import { UsageError } from '../../common/errors.js';
import { Kind } from '../../json/scan.js';
import { stringAt } from '../../json/text.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { readLiteral } from '../../rows/literal.js';
import type { RecordValues } from '../../rows/record-values.js';
import type { Column, ColumnRef, Table } from '../../tables/table.js';
import { WorkTable, onCoordinator } from '../../tables/work-tables.js';

/** Some of a record's values as a user would type them, by column. Unlike COPY fields, they outlast a widening. */
export type TypedValues = Map<string, string>;

/** `values` are those of `all`, in that order. */
export function typedValues(values: RecordValues, all: Column[], columns = all): TypedValues {
  const typed: TypedValues = new Map();
  for (const column of columns) {
    const index = all.indexOf(column);
    const [kind, start, end] = [values.kind(index), values.starts[index]!, values.ends[index]!];
    if (kind === Kind.String) typed.set(column.name, stringAt(values.bytes, start, end));
    else if (kind !== Kind.Null) typed.set(column.name, values.bytes.toString('utf8', start, end));
  }
  return typed;
}

/** A JSON list of the values as Postgres reads them. Undefined if one is absent, or its column cannot hold it. */
export function textsOf(typed: TypedValues, columns: Column[]): string | undefined {
  if (!columns.every(({ name }) => typed.has(name))) return undefined;
  try {
    return JSON.stringify(columns.map((column) => readLiteral(column, typed.get(column.name)!).text));
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

/** A table `given` of `lists`, each with its `position`. `value` names their `columns`. */
export function stageTexts(db: Database, table: Table, columns: Column[], lists: string[]) {
  const work = new WorkTable(db, onCoordinator(table), 'given');
  const out = new CopyBuffer();
  for (const [position, texts] of lists.entries()) {
    out.startRow(2);
    out.int32Field(position);
    out.bytesField(Buffer.from(texts));
  }
  const fill: Sql[] = [...work.create([sql`position integer`, sql`texts json`]), copyInto(work.ref, out.payload())];
  const value: ColumnRef = (column) =>
    sql.raw(`(given.texts ->> ${columns.indexOf(column)})::${column.codec.valueType}`);
  return { fill, value, from: sql`${work.ref} AS given`, drop: work.drop() };
}
