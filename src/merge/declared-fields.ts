// When a field that was kept in `_sdc_extra` gets a column, its stored values move there, in every version. They go
// through the same codecs as a record's, so a tap that sends the row again changes nothing.
import { codecFor } from '../codecs/index.js';
import { Kind } from '../json/scan.js';
import { findColumn } from '../postgres/catalog.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { copyInto } from '../postgres/copy/copy-in.js';
import { pages } from '../postgres/cursor.js';
import type { Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { FieldEncoder } from '../rows/field-encoder.js';
import { InvalidRecord } from '../rows/invalid-record.js';
import { RecordValues } from '../rows/record-values.js';
import type { Declaration } from '../schema/declaration.js';
import { EXTRA } from '../schema/sdc-columns.js';
import type { Survey } from '../tables/survey.js';
import { type Table, isExtra } from '../tables/table.js';
import { WorkTable, onCoordinator, wireColumns } from '../tables/work-tables.js';

const encodeJsonb = codecFor('jsonb').encode;

/** Splits a stored `_sdc_extra` into the values of the new columns, and what is left of it. */
class ExtraSplitter {
  readonly #whole: RecordValues;

  constructor(private readonly fields: FieldEncoder[]) {
    this.#whole = this.#readerWithout([]);
  }

  /** Adds a COPY row of the text, the new values and the rest. A value that its column cannot hold stays in the rest. */
  write(json: string, out: CopyBuffer): void {
    const bytes = Buffer.from(`${json}\n`);
    let values = this.#whole;
    values.read(bytes, 0, bytes.length - 1);
    if (values.notAnObject) return;
    out.startRow(this.fields.length + 2);
    out.bytesField(bytes, 0, bytes.length - 1);
    const misfits = this.fields.filter((field) => !writeOrNull(field, values, out));
    if (misfits.length > 0) (values = this.#readerWithout(misfits)).read(bytes, 0, bytes.length - 1);
    if (values.hasGathered) values.write(this.fields.length, encodeJsonb, out);
    else out.nullField();
  }

  #readerWithout(misfits: FieldEncoder[]): RecordValues {
    const paths = this.fields.map((field) => (misfits.includes(field) ? undefined : field.field!.path));
    return new RecordValues([...paths, []], [], { index: paths.length, overflow: [], keptUnder: [[]] });
  }
}

/** False if the column cannot hold the value, which is then written as NULL. */
function writeOrNull(field: FieldEncoder, values: RecordValues, out: CopyBuffer): boolean {
  const start = out.length;
  const isNull = values.kind(field.index) === Kind.Null;
  try {
    if (!isNull && field.write(values, out)) return true;
  } catch (error) {
    if (!(error instanceof InvalidRecord)) throw error;
  }
  out.length = start;
  out.nullField();
  return isNull;
}

/**
 * Prepares the move, and gives the statements that make it. They must run once the table and its history have the new
 * columns. `found` is the table as it was before.
 */
export async function moveDeclaredFields(
  tx: Transaction,
  table: Table,
  declaration: Declaration,
  found: Survey,
  history: Sql | undefined,
): Promise<Sql[]> {
  const before = found.entry?.columns ?? [];
  if (!table.extra || !before.some(isExtra)) return [];
  const known = new Set(before.map(({ name }) => name));
  const fields = declaration.fields
    .filter(({ column }) => !known.has(column))
    .flatMap((field) => {
      const column = table.data.find(({ name }) => name === field.column);
      // Only Postgres can say whether an enum or the like holds a value, and it would say so by failing the load.
      return column && column.codec.wireType === column.codec.valueType ? { column, field } : [];
    })
    .map(({ column, field }, index) => new FieldEncoder(index, column, field, false, column.fixed ?? false));
  if (fields.length === 0) return [];

  const extra = sql.id(EXTRA);
  const names = fields.map(({ field }) => field!.path[0]!);
  const hasFields = sql`jsonb_typeof(${extra}) = 'object' AND ${extra} ?| ${names}::text[]`;
  const refs = history ? [table.ref, history] : [table.ref];
  const sources = findColumn(found.historyRelation, EXTRA) ? refs : [table.ref];
  const documents = sources.map((ref) => sql`SELECT DISTINCT ${extra}::text FROM ${ref} WHERE ${hasFields}`);
  const columns = fields.map(({ column }) => column);
  const split = new WorkTable(tx, onCoordinator(table), 'split');
  await tx.together(split.create([sql`whole text`, ...wireColumns(columns), sql`rest jsonb`]));
  const splitter = new ExtraSplitter(fields);
  for await (const { rows } of pages(tx, sql.join(documents, ' UNION '))) {
    const out = new CopyBuffer();
    for (const [json] of rows) splitter.write(json!, out);
    await tx.together([copyInto(split.ref, out.payload())]);
  }

  const assignments = columns.map(({ id, slot }) => sql`${id} = coalesce(split.${sql.raw(slot)}, stored.${id})`);
  const update = (ref: Sql) => sql`
    UPDATE ${ref} AS stored SET ${sql.join(assignments)}, ${extra} = split.rest
    FROM ${split.ref} AS split WHERE stored.${extra}::text = split.whole`;
  return [...refs.map(update), split.drop()];
}
