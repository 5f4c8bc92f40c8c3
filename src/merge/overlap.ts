// Jobs that overlap. A full extract can be older than its table: an hourly sync may have written rows while the
// extract was being read, or while its run waited for the table. Each writer notes its keys for such a run to see.
import {
  type WrittenSince,
  countKeysWritten,
  forgetKeysWritten,
  forgetWrites,
  hashesWrittenSince,
  isWrittenSince,
  noteKeysWritten,
  noteRowsWritten,
  rehashKeysWritten,
  widenKeysWritten,
} from '../bookkeeping/recent-writes.js';
import type { Run } from '../bookkeeping/runs.js';
import { isInteger } from '../codecs/types.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { isOnCitus } from '../tables/distribution.js';
import type { Evolution } from '../tables/evolve.js';
import { type Column, type ColumnRef, type Table, named, sameKey, slotted } from '../tables/table.js';
import { WorkTable, onCoordinator } from '../tables/work-tables.js';
import type { SchemaChange, SideTable } from './side-table.js';
import type { Staged } from './stage.js';

const [staged, stored] = [slotted('staged'), named('stored')];

/** A hash of the key's text, which stays the same when an integer widens. Two spellings of one key hash alike. */
function hashOfKeyText({ key }: Pick<Table, 'key'>, side: ColumnRef): Sql {
  const parts = key.map((column) => {
    if (column.codec.valueType === 'numeric') return sql`trim_scale(${side(column)})::text`;
    const text = sql`${side(column)}::text COLLATE "default"`;
    return column.codec.canonical && !column.looseCollation ? text : sql`lower(${text})`;
  });
  return parts.reduce((earlier, part) => sql`hashtextextended(${part}, ${earlier})`, sql`0`);
}

/** Statements that keep the notes true of a table whose key has changed. */
function followKey(db: Database, { found, evolution }: SchemaChange): Sql[] {
  const { table, created, keyWidenings, keyGained } = evolution;
  if (created) return found.entry ? [forgetWrites(db, table.id)] : [];
  const changesHashes = keyWidenings.some(({ column, from }) => !keyGained.includes(column) && !isInteger(from));
  if (changesHashes) return [widenKeysWritten(db, table.id)];
  if (keyGained.length === 0) return [];
  const former = hashOfKeyText({ key: table.key.slice(0, -keyGained.length) }, stored);
  const hashes = sql`SELECT ${former} AS former, ${hashOfKeyText(table, stored)} AS current FROM ${table.ref} AS stored`;
  return [rehashKeysWritten(db, table.id, hashes)];
}

/** Notes what `run` writes. */
export function recentWrites(db: Database, table: Table, run: number): SideTable {
  const noteKeys = (rows: Sql, on = db) =>
    noteKeysWritten(on, table.id, run, hashOfKeyText(table, slotted('written')), sql`${rows} AS written`);
  // A delete that found no live row still shows that an older extract must not add one.
  const isNoted = sql`action IS NOT NULL OR ${slotted('decided')(table.deletedAt)} IS NOT NULL`;
  return {
    afterEvolve: (_tx, change) => Promise.resolve(followKey(db, change)),
    afterCopy: (tx, _batch, unsent) => Promise.resolve([...unsent, noteRowsWritten(tx, table.id, run)]),
    afterMerge: ({ decided }) => [noteKeys(sql`(SELECT * FROM ${decided} AS decided WHERE ${isNoted})`)],
    afterUpdates: (tx, { planned }) => Promise.resolve([noteKeys(planned, tx)]),
    afterDelete: ({ keys }) => [noteKeys(keys)],
  };
}

/** The same notes, as an erasure sees them. With no `table`, no key can be hashed, and no row needs a note. */
export function erasableWrites(db: Database, tableId: number, table: Table | undefined): SideTable {
  if (!table) return { afterErase: () => [forgetWrites(db, tableId)] };
  const hashesOf = (keys: Sql) => sql`SELECT ${hashOfKeyText(table, slotted('erased'))} FROM ${keys} AS erased`;
  // Citus would send an UPDATE that reads a reference table to its workers, which have no notes.
  const list = new WorkTable(db, onCoordinator(table), 'hashes');
  const forget = (keys: Sql) => [
    ...list.create([sql`hash bigint`]),
    sql`INSERT INTO ${list.ref} ${hashesOf(keys)}`,
    forgetKeysWritten(db, tableId, sql`TABLE ${list.ref}`),
    list.drop(),
  ];
  return {
    afterErase: ({ keys, redacted }) => (keys && !redacted ? forget(keys) : []),
    countHashes: async ({ keys }) => (keys ? countKeysWritten(db, tableId, hashesOf(keys)) : 0),
  };
}

/** The rows that other runs wrote or deleted after this one's command started. They cannot change while it has the table. */
export class NewerRows {
  constructor(
    private readonly db: Database,
    private readonly run: Run,
    private readonly written: WrittenSince,
  ) {}

  /** Whether the row of the work table `keys` that `side` names is one of them. */
  includes(table: Table, keys: Sql, side: ColumnRef): Sql {
    const same = slotted('same');
    // Citus lets a DELETE cast a column to text only inside a subquery.
    const isNoted = isOnCitus(table)
      ? sql`EXISTS (SELECT FROM ${keys} AS same WHERE ${sameKey(table, same, side)} AND ${this.#hasNote(table, same)})`
      : this.#hasNote(table, side);
    if (!this.written.allRows) return isNoted;
    const isStored = sql`EXISTS (SELECT FROM ${table.ref} AS any_row WHERE ${sameKey(table, named('any_row'), side)})`;
    return sql`(${isNoted} OR ${isStored})`;
  }

  /** The same for a row of the table itself, in a SELECT. */
  includesRow(table: Table, row: ColumnRef): Sql {
    return this.written.allRows ? sql`true` : this.#hasNote(table, row);
  }

  /**
   * The same for the row under `alias` of a table with no key. Undefined where a row's age does not tell: on Citus, and
   * once a widening has rewritten every row.
   */
  includesKeyless({ table, widenings }: Evolution, alias: string): Sql | undefined {
    return isOnCitus(table) || widenings.length > 0 ? undefined : isWrittenSince(this.db, table.id, this.run, alias);
  }

  /** Takes out of a stage the records of these rows, but for those that are greater in one of `orderedBy`. */
  leaveAlone(table: Table, source: Staged, orderedBy: Column[]): Staged {
    const { ref } = source.stage;
    const conditions = [this.includes(table, ref, staged)];
    if (orderedBy.length > 0) {
      const isGreater = sql.or(orderedBy.map((column) => sql`${staged(column)} > ${stored(column)}`));
      const olderRow = sql`SELECT FROM ${table.ref} AS stored WHERE ${sameKey(table, stored, staged)} AND ${isGreater}`;
      conditions.push(sql`NOT EXISTS (${olderRow})`);
    }
    const remove = sql`DELETE FROM ${ref} AS staged WHERE ${sql.and(conditions)}`;
    return { ...source, fill: [...source.fill, remove] };
  }

  #hasNote(table: Table, key: ColumnRef): Sql {
    return sql`${hashOfKeyText(table, key)} IN ${hashesWrittenSince(this.db, table.id, this.run)}`;
  }
}
