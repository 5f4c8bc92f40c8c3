// Decides which column of the history each of the old table's goes to.
import { codecFor } from '../../codecs/index.js';
import { UsageError } from '../../common/errors.js';
import type { Rule } from '../../maps/rules.js';
import type { CatalogColumn, Relation } from '../../postgres/catalog.js';
import { sql } from '../../postgres/sql.js';
import { columnName } from '../../schema/identifiers.js';
import { DELETED_AT } from '../../schema/sdc-columns.js';
import { label } from '../../tables/names.js';
import type { Column } from '../../tables/table.js';
import { CLOSED_BY, type History, OPENED_BY, REVISION } from '../history.js';
import { droppedByMaps } from './mapped-fields.js';
import { type OldTable, namedColumn } from './old-table.js';

/** What the tools and Singer loaders add to a row. */
const METADATA = /^(dbt|_dlt|_fivetran|_sdc)_/i;

export interface ColumnMatch {
  /** The history's columns of values as they will be: the table's, then those that only the history has. */
  columns: Column[];
  /** Where each gets its values. One that is not here is NULL in the imported versions. */
  sources: Map<Column, CatalogColumn>;
  added: Column[];
  leftOut: CatalogColumn[];
  /** The old columns that can say that a version stands for a deleted row. */
  deleteMarks: CatalogColumn[];
}

const DLT_LETTERS: Record<string, string> = { '+': 'x', '*': 'x', '@': 'a', '|': 'l' };

/** One part of a name as dlt spells it. */
const snakeCase = (part: string) =>
  part
    .trim()
    .replace(/[+*@|]/g, (sign) => DLT_LETTERS[sign]!)
    .replace(/[^a-zA-Z\d_]+/g, '_')
    .replace(/([^_])([A-Z][a-z]+)/g, '$1_$2')
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .toLowerCase()
    .replace(/^\d/, '_$&')
    .replace(/_+$/, (ending) => 'x'.repeat(ending.length))
    .replace(/_+/g, '_');

/** Tried in order. Two underscores part the levels of a flattened object. */
const SPELLINGS = [
  (name: string) => name,
  (name: string) => name.toLowerCase(),
  (name: string) => name.split('__').map(snakeCase).join('__'),
];

/** A spelling that two columns of one table share pairs neither. */
function pair(ours: Column[], theirs: CatalogColumn[]): Map<Column, CatalogColumn> {
  const pairs = new Map<Column, CatalogColumn>();
  for (const spell of SPELLINGS) {
    const taken = new Set(pairs.values());
    const spelt = <T extends { name: string }>(columns: T[]) => {
      const only = new Map<string, T | undefined>();
      for (const column of columns) only.set(spell(column.name), only.has(spell(column.name)) ? undefined : column);
      return only;
    };
    const candidates = spelt(theirs.filter((column) => !taken.has(column)));
    for (const [name, column] of spelt(ours.filter((own) => !pairs.has(own)))) {
      const source = candidates.get(name);
      if (column && source) pairs.set(column, source);
    }
  }
  return pairs;
}

interface MatchRules {
  /** The names that the user gave. */
  leaveOut: string[];
  maps: Rule[];
  deletedAtField: string | undefined;
}

export function matchColumns(history: History, relation: Relation, old: OldTable, rules: MatchRules): ColumnMatch {
  const { table, entry } = history;
  const ownNames = [...Object.values({ ...entry.columnNames }), REVISION, OPENED_BY, CLOSED_BY];
  const toColumn = ({ name, type, looseCollation }: CatalogColumn): Column => {
    return { name, type, looseCollation, codec: codecFor(type), id: sql.id(name), slot: name };
  };
  const unwanted = rules.leaveOut.map((name) => namedColumn(old, name));
  const dropped = droppedByMaps(rules.maps, table, old);
  const offered = old.columns.filter((column) => !unwanted.includes(column) && !dropped.includes(column));
  const onlyInHistory = relation.columns.filter(
    ({ name }) => !ownNames.includes(name) && !table.data.some((column) => column.name === name),
  );
  const existing = [...table.data, ...onlyInHistory.map(toColumn)];
  const sources = pair(existing, offered);

  const keyPart = table.key.find((column) => !sources.has(column));
  if (keyPart) {
    throw new UsageError(
      `${old.label} has no column for ${keyPart.name}, which is in the key of ${label(table)}`,
      'Import from a view that gives it that name.',
    );
  }

  const ownMark = existing.find(({ name }) => name === columnName(rules.deletedAtField ?? DELETED_AT));
  const marks = [...old.deleteMarks, ownMark && sources.get(ownMark)].filter((mark) => !!mark);
  const deleteMarks = marks.filter((mark) => !unwanted.includes(mark));
  const used = new Set([...sources.values(), old.start, old.end, ...deleteMarks]);
  const added = [];
  for (const source of offered.filter((column) => !used.has(column) && !METADATA.test(column.name))) {
    if (ownNames.includes(source.name)) {
      throw new UsageError(
        `Column ${source.name} of ${old.label} has a name that history.column_names uses`,
        'Name it in --leave-out, or import from a view that renames it.',
      );
    }
    const column = toColumn(source);
    added.push(column);
    sources.set(column, source);
    used.add(source);
  }
  const leftOut = old.columns.filter((own) => !used.has(own));
  return { columns: [...existing, ...added], sources, added, leftOut, deleteMarks };
}
