// What `--set` and `on_erase` may overwrite, and with what.
import type { ErasureRules, ReplacedValues } from '../bookkeeping/erasure-rules.js';
import { UsageError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import { type Relation, findColumn } from '../postgres/catalog.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Literal, readLiteral } from '../rows/literal.js';
import { columnName } from '../schema/identifiers.js';
import { DELETED_AT, EXTRA, SYNC_STARTED_AT, TAP_DELETE_MARKS } from '../schema/sdc-columns.js';
import { label } from '../tables/names.js';
import { type Path, pathOf } from './fields.js';
import { type ErasableTable, findNamed } from './stores.js';

export interface Assignment {
  column: string;
  /** With none, NULL. */
  value?: string;
}

const NULL: Literal = { sql: sql`NULL`, text: null, json: 'null' };
const STORED_EXTRA = sql`stored.${sql.id(EXTRA)}`;

/**
 * The columns by which a load decides that a row is deleted. Rows of two scopes that were redacted to one value would
 * share a scope, and a refresh that carries one of them would delete the other.
 */
export const decidingColumns = ({ deletedAtField = DELETED_AT, refreshScope }: StreamSettings) =>
  [deletedAtField, ...TAP_DELETE_MARKS, ...refreshScope].map(columnName);

export const assignmentsOnErase = ({ onErase }: ErasureRules): Assignment[] =>
  Object.entries(onErase).map(([column, value]) => ({ column, value: value ?? undefined }));

/** Assignments that were checked against a table. Each also removes the field of that name from `_sdc_extra`. */
export class Replacements {
  readonly #literals = new Map<string, Literal>();
  /** Where records have the values that go. */
  readonly paths: Path[];

  constructor(stored: Pick<ErasableTable, 'entry' | 'columns'>, assignments: Assignment[], settings: StreamSettings) {
    const { entry } = stored;
    const fixed = [...entry.key, entry.history?.updatedAt, DELETED_AT, SYNC_STARTED_AT, ...decidingColumns(settings)];
    for (const { column: given, value } of assignments) {
      const column = findNamed(stored, given);
      const name = column?.name ?? given;
      if (fixed.includes(name)) {
        throw new UsageError(
          `Column ${name} identifies, orders or deletes the rows of ${label(entry)}, so it cannot be overwritten`,
          'Leave it out of --set and on_erase.set, or erase the rows whole.',
        );
      }
      this.#literals.set(name, column && value !== undefined ? readLiteral(column, value) : NULL);
    }
    this.paths = [...this.#literals.keys()].map((name) => pathOf(entry, name)).filter((path) => path.length > 0);
  }

  get values(): ReplacedValues {
    return Object.fromEntries([...this.#literals].map(([name, { json }]) => [name, json]));
  }

  /** Whether any of the column's value is overwritten. */
  changes(column: string): boolean {
    return this.#literals.has(column) || column === EXTRA;
  }

  /** For an UPDATE of `stored`. */
  assignmentsIn(relation: Relation): Sql {
    const assignments = this.#columnsIn(relation).map(([name, literal]) => sql`${sql.id(name)} = ${literal.sql}`);
    if (this.#trimsExtraIn(relation)) {
      // `#-` fails where a path leads into an array, so each field is removed only from the rows that have it.
      const removals = this.paths.map(
        (path) => sql`#- CASE WHEN ${STORED_EXTRA} #> ${path}::text[] IS NULL THEN '{}' ELSE ${path}::text[] END`,
      );
      assignments.push(sql`${sql.id(EXTRA)} = nullif(${STORED_EXTRA} ${sql.join(removals, ' ')}, '{}')`);
    }
    return sql.join(assignments);
  }

  /** Whether the row `stored` still has a value that they would replace. */
  remainIn(relation: Relation): Sql {
    const columns = this.#columnsIn(relation).map(([name, literal]) => {
      const value = sql`stored.${sql.id(name)}`;
      // Some types have no equality, and the cast gives the replacement the column's scale or padding.
      const replacement = sql`${literal.sql}::${sql.raw(findColumn(relation, name)!.type)}`;
      return sql`to_jsonb(${value}) IS DISTINCT FROM to_jsonb(${replacement})`;
    });
    const fields = this.paths.map((path) => sql`${STORED_EXTRA} #> ${path}::text[] IS NOT NULL`);
    return sql.or([...columns, ...(this.#trimsExtraIn(relation) ? fields : [])]);
  }

  #columnsIn(relation: Relation): [string, Literal][] {
    return [...this.#literals].filter(([name]) => findColumn(relation, name));
  }

  #trimsExtraIn(relation: Relation): boolean {
    return findColumn(relation, EXTRA) !== undefined && !this.#literals.has(EXTRA);
  }
}
