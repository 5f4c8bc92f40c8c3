import { codecFor } from '../../codecs/index.js';
import { UsageError } from '../../common/errors.js';
import type { CatalogColumn } from '../../postgres/catalog.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { readLiteral } from '../../rows/literal.js';
import { label } from '../../tables/names.js';
import type { Table } from '../../tables/table.js';
import { WorkTable, onCoordinator } from '../../tables/work-tables.js';
import { type Path, pathOf } from '../fields.js';
import { type ErasableTable, findNamed } from '../stores.js';

export interface Condition {
  column: string;
  operator: '=' | '<' | '>';
  value: string;
  /** It was given as `--key`. */
  isKey: boolean;
}

/** What a condition is about: a column, a field in `_sdc_extra`, or a field that has been in both. */
export interface SearchedField {
  name: string;
  column: CatalogColumn | undefined;
  path: Path;
}

/** One bound of a field, or all the values that it may equal. */
interface Test extends SearchedField {
  operator: Condition['operator'];
  /** Each as the user typed it, and as Postgres reads it for the column. */
  values: { typed: string; text: string | null }[];
}

/** Where some rows have a field: in its column, as `jsonb` outside any column, in both places or in neither. */
export type Lookup = (searched: SearchedField) => { column?: Sql; field?: Sql };

const NUMBER = /^-?\d+(\.\d+)?$/;

function checkInKey(table: Table, column: CatalogColumn | undefined): void {
  const key = table.key.map((part) => part.name);
  if (column && key.includes(column.name)) return;
  const subject = column ? `Column ${column.name}` : 'A column that was named';
  const problem =
    key.length === 0
      ? `Table ${label(table)} has no key`
      : `${subject} is not in the key (${key.join(', ')}) of ${label(table)}`;
  throw new UsageError(problem, `Use --where for ${column?.name ?? 'it'}.`);
}

/** The type json has no operators. */
const comparedAs = ({ type }: CatalogColumn) => sql.raw(codecFor(type).valueType.replace(/^json\b/, 'jsonb'));

/**
 * Whom a command means in one table. A column must equal any of its values, and lie within all of its bounds.
 * The values reach Postgres by COPY, because a server that logs statements logs their parameters too.
 */
export class Filter {
  readonly work: WorkTable;
  readonly #table: Table;
  readonly #tests: Test[] = [];
  readonly #onlyKeys: boolean;

  constructor(db: Database, stored: ErasableTable, conditions: Condition[]) {
    for (const { column: given, operator, value: typed, isKey } of conditions) {
      const column = findNamed(stored, given);
      if (isKey) checkInKey(stored.table, column);
      const name = column?.name ?? given;
      const value = { typed, text: column ? readLiteral(column, typed).text : null };
      const equality = this.#tests.find((test) => test.name === name && test.operator === '=');
      if (equality && operator === '=') equality.values.push(value);
      else this.#tests.push({ name, column, path: pathOf(stored.entry, name), operator, values: [value] });
    }
    this.#table = stored.table;
    this.work = new WorkTable(db, onCoordinator(stored.table), 'wanted');
    this.#onlyKeys = conditions.every(({ isKey, operator }) => isKey && operator === '=');
  }

  get searchedFields(): SearchedField[] {
    return this.#tests;
  }

  /** The filter's SQL works only after these statements, in their transaction. */
  stage(): Sql[] {
    const out = new CopyBuffer();
    for (const [test, { values }] of this.#tests.entries()) {
      for (const { typed, text } of values) {
        out.startRow(3);
        out.int32Field(test);
        out.bytesField(Buffer.from(typed));
        if (text === null) out.nullField();
        else out.bytesField(Buffer.from(text));
      }
    }
    return [
      ...this.work.create([sql`test integer`, sql`typed text`, sql`value text`]),
      copyInto(this.work.ref, out.payload()),
      // Not the values, which would be left in pg_statistic's file.
      sql`ANALYZE ${this.work.ref} (test)`,
    ];
  }

  matches(lookup: Lookup): Sql {
    return sql.and(
      this.#tests.map((test) => {
        const { column, field } = lookup(test);
        return sql.or([
          ...(column ? [this.#testColumn(test, column)] : []),
          ...(field ? [this.#testField(test, field)] : []),
        ]);
      }),
    );
  }

  /** The keys that the conditions spell out in full, whether or not any row has them, as a query. */
  spelledKeys(): Sql | undefined {
    const { key } = this.#table;
    if (!this.#onlyKeys || this.#tests.length !== key.length) return undefined;
    const parts = key.map(({ name, slot }) => {
      const test = this.#tests.find((candidate) => candidate.name === name)!;
      return sql`${this.#given(test, sql`value::${comparedAs(test.column!)}`)} AS ${sql.raw(`given_${slot} (${slot})`)}`;
    });
    return sql`SELECT DISTINCT * FROM ${sql.join(parts)}`;
  }

  #testColumn(test: Test, stored: Sql): Sql {
    const type = comparedAs(test.column!);
    const value = /^json\b/.test(test.column!.type) ? sql`${stored}::${type}` : stored;
    return this.#compare(value, test, sql`value::${type}`);
  }

  /** A field has no type, so it is compared as text. A bound that is a number is compared with numbers only. */
  #testField(test: Test, field: Sql): Sql {
    if (test.operator === '=' || !NUMBER.test(test.values[0]!.typed)) {
      return this.#compare(sql`(${field} #>> '{}') COLLATE "C"`, test, sql`typed`);
    }
    const number = sql`CASE WHEN jsonb_typeof(${field}) = 'number' THEN (${field})::numeric END`;
    return this.#compare(number, test, sql`typed::numeric`);
  }

  #compare(stored: Sql, test: Test, given: Sql): Sql {
    return sql`${stored} ${sql.raw(test.operator === '=' ? 'IN' : test.operator)} ${this.#given(test, given)}`;
  }

  #given(test: Test, value: Sql): Sql {
    const number = sql.raw(String(this.#tests.indexOf(test)));
    return sql`(SELECT given.${value} FROM ${this.work.ref} AS given WHERE given.test = ${number})`;
  }
}
