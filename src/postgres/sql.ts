import pg from 'pg';

type Value = string | number | boolean | null | readonly (string | number)[];
type Part = string | { value: Value };

/** A statement or a piece of one. Values stay apart from its text until it is sent. */
export class Sql {
  constructor(readonly parts: readonly Part[]) {}

  /** With `$1` placeholders. */
  bound(): { text: string; values: Value[] } {
    const values: Value[] = [];
    const text = this.parts.map((part) => (typeof part === 'string' ? part : `$${values.push(part.value)}`));
    return { text: text.join(''), values };
  }

  /** With escaped literals, for what takes no parameters: DDL, COPY, and many statements in one round trip. */
  inlined(): string {
    return this.parts.map((part) => (typeof part === 'string' ? part : literal(part.value))).join('');
  }
}

/** Quoted whatever its type, so that Postgres infers the same type as for a parameter. */
function literal(value: Value): string {
  if (value === null) return 'NULL';
  if (typeof value !== 'object') return pg.escapeLiteral(String(value));
  return pg.escapeLiteral(`{${value.map((item) => `"${String(item).replace(/["\\]/g, '\\$&')}"`).join()}}`);
}

/** Text is joined to the text before it, so that a large statement has few parts to copy. */
function append(parts: Part[], more: readonly Part[]): void {
  for (const part of more) {
    const last = parts.length - 1;
    if (typeof part === 'string' && last >= 0 && typeof parts[last] === 'string') parts[last] += part;
    else parts.push(part);
  }
}

/** Interpolated values are data. Names need `sql.id`, and other text `sql.raw`. */
export function sql(strings: TemplateStringsArray, ...inserts: (Sql | Value)[]): Sql {
  const parts: Part[] = [];
  for (const [i, text] of strings.entries()) {
    append(parts, [text]);
    if (i === inserts.length) break;
    const insert = inserts[i] as Sql | Value;
    if (insert instanceof Sql) append(parts, insert.parts);
    else parts.push({ value: insert });
  }
  return new Sql(parts);
}

sql.id = (...names: string[]) => new Sql([names.map((name) => pg.escapeIdentifier(name)).join('.')]);
/** Only for text that the program wrote, or that Postgres printed as SQL. */
sql.raw = (text: string) => new Sql([text]);
sql.empty = new Sql([]);
sql.join = (pieces: readonly Sql[], separator = ', ') => {
  const parts: Part[] = [];
  for (const [i, piece] of pieces.entries()) {
    if (i > 0) append(parts, [separator]);
    append(parts, piece.parts);
  }
  return new Sql(parts);
};
sql.and = (conditions: readonly Sql[]) => (conditions.length ? sql`(${sql.join(conditions, ' AND ')})` : sql`true`);
sql.or = (conditions: readonly Sql[]) => (conditions.length ? sql`(${sql.join(conditions, ' OR ')})` : sql`false`);
