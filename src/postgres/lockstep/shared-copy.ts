// Each COPY costs two round trips. So many small ones travel as one, into a temporary table that has enough columns of
// each type for any of them, and an INSERT takes each one's rows from there.
import { CopyBuffer, copyInput } from '../copy/copy-buffer.js';
import { CopyIn, copyInto } from '../copy/copy-in.js';
import { type Sql, sql } from '../sql.js';

const SHARED = sql.id('pg_temp', 'scd_shared_copy');
/** Postgres allows 1,600, and each row pays for those that it leaves empty. */
const MAX_COLUMNS = 400;
const HEADER_BYTES = 19;
const TRAILER_BYTES = 2;

/** A COPY's chunks can be read once. This gives a statement that can be sent again, if sharing it fails. */
export function repeatable(statement: Sql): Sql {
  if (!(statement instanceof CopyIn)) return statement;
  const whole = Buffer.concat(Array.from(statement.chunks, (chunk) => Buffer.from(chunk)));
  return copyInto(statement.target, [whole], statement.types);
}

/** The columns of the shared table. */
class Columns {
  readonly types: string[] = [];

  /** The column for each of these fields. Undefined if there is no room for them. */
  place(types: readonly string[]): number[] | undefined {
    const all = [...this.types];
    const next = new Map<string, number>();
    const places = types.map((type) => {
      const found = all.indexOf(type, next.get(type));
      const place = found >= 0 ? found : all.push(type) - 1;
      next.set(type, place + 1);
      return place;
    });
    if (all.length > MAX_COLUMNS) return undefined;
    this.types.push(...all.slice(this.types.length));
    return places;
  }
}

/** The rows of a `repeatable` COPY, each with the number of its `part` and then a field for every column. */
function spread(copy: CopyIn, part: number, places: number[], columns: number): Buffer {
  const [input] = copy.chunks as [Buffer];
  const out = new CopyBuffer(input.length * 2);
  const [starts, ends] = [new Int32Array(columns), new Int32Array(columns)];
  for (let at = HEADER_BYTES; at < input.length - TRAILER_BYTES;) {
    at += 2;
    for (const place of places) {
      starts[place] = at;
      ends[place] = at += 4 + Math.max(0, input.readInt32BE(at));
    }
    out.startRow(columns + 1);
    out.int32Field(part);
    for (let column = 0; column < columns; column++) {
      if (ends[column] === 0) out.nullField();
      else out.append(input, starts[column]!, ends[column]!);
    }
  }
  return out.bytes.subarray(0, out.length);
}

/** `statements`, with an INSERT in the place of each COPY that says its types, and what must go before and after them. */
export function shareCopies(statements: readonly Sql[]): { before: Sql[]; statements: Sql[]; after: Sql[] } {
  const columns = new Columns();
  const parts: { copy: CopyIn; places: number[] }[] = [];
  const replaced = statements.map((statement) => {
    const places = statement instanceof CopyIn && statement.types && columns.place(statement.types);
    if (!places) return statement;
    const part = parts.push({ copy: statement, places });
    const values = sql.raw(places.map((place) => `c${place}`).join(', '));
    return sql`INSERT INTO ${statement.target} OVERRIDING SYSTEM VALUE SELECT ${values} FROM ${SHARED} WHERE part = ${part}`;
  });
  if (parts.length < 2) return { before: [], statements: [...statements], after: [] };

  const definitions = sql.raw(columns.types.map((type, place) => `c${place} ${type}`).join(', '));
  const rows = parts.map(({ copy, places }, index) => spread(copy, index + 1, places, columns.types.length));
  return {
    before: [
      sql`CREATE TEMPORARY TABLE ${SHARED} (part integer, ${definitions})`,
      copyInto(SHARED, copyInput(rows)),
      sql`CREATE INDEX ON ${SHARED} (part)`,
    ],
    statements: replaced,
    after: [sql`DROP TABLE ${SHARED}`],
  };
}
