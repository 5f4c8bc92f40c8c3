import { UsageError } from '../common/errors.js';
import type { Settings } from '../config/types.js';
import { historyEntryOf } from '../history/history.js';
import { findColumn } from '../postgres/catalog.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { dropHold } from '../refresh/holds.js';
import { countOf } from '../refresh/missing.js';
import { type Literal, readLiteral } from '../tables/literal.js';
import { columnName, label } from '../tables/names.js';
import type { TableEntry } from '../tables/registry.js';
import { DELETED_AT, SYNC_STARTED_AT, type Side, named, slotList, slotted, valueList } from '../tables/table.js';
import { followDistribution } from '../tables/upkeep.js';
import { WorkTable, existingWorkTables, valueColumns } from '../tables/work-tables.js';
import { blockKeys, forgetKeys, liftKeys } from './blocklist.js';
import { type Condition, Filter, findNamed } from './filter.js';
import { readHashers } from './key-hasher.js';
import { type Candidates, readCandidates } from './rejects.js';
import { type Store, type Stored, findStores } from './stores.js';

export interface ErasureRequest {
  conditions: Condition[];
  /** Columns to overwrite, instead of removing rows. No value is NULL. */
  set: { column: string; value?: string }[];
  lift: boolean;
  settings: Pick<Settings, 'erasureSecret' | 'forStream'>;
}

/** What a receipt holds for one table. */
export interface ErasureCounts {
  table: string;
  /** NULL for a table with no key, where nothing keeps the rows from being loaded again. */
  keys: number | null;
  rows: number;
  versions: number;
  rejects: number;
}

const [stored, erased, candidate] = [named('stored'), slotted('erased'), slotted('candidate')];
const NULL: Literal = { sql: sql`NULL`, text: null, json: 'null' };

function readReplacements(entry: TableEntry, { table, columns }: Stored, { set, settings }: ErasureRequest) {
  const { deletedAtField = DELETED_AT } = settings.forStream(entry.stream);
  const fixed = [
    ...entry.key,
    historyEntryOf(entry)?.updatedAt,
    DELETED_AT,
    columnName(deletedAtField),
    SYNC_STARTED_AT,
  ];
  const replacements = new Map<string, Literal>();
  for (const { column: name, value } of set) {
    const column = findNamed(table, columns, name);
    if (fixed.includes(column.name)) {
      throw new UsageError(
        `Column ${column.name} identifies, orders or deletes the rows of ${label(table)}, so it cannot be overwritten`,
        'Erase the rows instead, by leaving out --set.',
      );
    }
    replacements.set(column.name, value === undefined ? NULL : readLiteral(column, value));
  }
  return replacements;
}

/** One table's part in an erasure, with the request checked against its columns. */
export class TableErasure {
  readonly #filter: Filter;
  readonly #replacements: Map<string, Literal>;
  /** The keys of those whom the filter means. */
  readonly #keys: WorkTable;

  private constructor(
    readonly db: Database,
    readonly entry: TableEntry,
    readonly found: Stored,
    readonly request: ErasureRequest,
  ) {
    this.#replacements = readReplacements(entry, found, request);
    this.#filter = new Filter(db, found.table, found.columns, request.conditions);
    this.#keys = new WorkTable(db, found.table, 'keys');
  }

  /** The caller holds the table's lock. */
  static async prepare(db: Database, entry: TableEntry, request: ErasureRequest): Promise<TableErasure> {
    const found = await findStores(db, entry);
    // A wrong secret stops the command before anyone is asked to confirm.
    await readHashers(db, found.table, request.settings.erasureSecret);
    return new TableErasure(db, entry, found, request);
  }

  /** Call it in a transaction, and roll that back if it was only to count. */
  run(onlyCount: boolean): Promise<ErasureCounts> {
    return this.#filter.whileStaged(() => (this.request.lift ? this.#lift() : this.#erase(onlyCount)));
  }

  /** Where values of the table may lie in files. */
  async relations(): Promise<Sql[]> {
    const work = await existingWorkTables(this.db, this.found.table);
    return [...this.found.stores, ...work].map(({ ref }) => ref);
  }

  async #lift(): Promise<ErasureCounts> {
    const { table } = this.found;
    const spelled = this.#filter.spelledKeys();
    if (!spelled) throw new UsageError(`--lift needs the whole key of ${label(table)}`, 'Give each part with --key.');
    const keys = await liftKeys(this.db, table, sql`(${spelled})`, this.request.settings.erasureSecret);
    return { table: label(table), keys, rows: 0, versions: 0, rejects: 0 };
  }

  async #erase(onlyCount: boolean): Promise<ErasureCounts> {
    const { db } = this;
    const { table, stores } = this.found;
    const keyed = table.key.length > 0;
    const hasHistory = stores.some(({ counts }) => counts === 'versions');
    await followDistribution(db, table, hasHistory);
    const candidates = await readCandidates(db, this.entry, table, this.#filter);
    const keys = keyed ? await this.#collectKeys(candidates) : null;
    const counts: ErasureCounts = { table: label(table), keys, rows: 0, versions: 0, rejects: 0 };

    for (const store of stores) {
      // A table that someone else filled can have rows with a NULL in their key, which only the filter finds.
      const keyless = sql`${this.#matches(store)} AND ${keyed ? this.#lacksKey(stored) : sql`true`}`;
      for (const where of keyed ? [this.#isErased(stored), keyless] : [keyless])
        counts[store.counts] += await this.#change(store, where, onlyCount);
    }

    const { rows } = await db.session.query<{ id: number }>(sql`
      SELECT id FROM ${candidates.work.ref} AS candidate WHERE ${candidates.matches}
      ${keyed ? sql`UNION SELECT id FROM ${candidates.work.ref} AS candidate WHERE ${this.#isErased(candidate)}` : sql.empty}`);
    counts.rejects = rows.length;
    if (!onlyCount) {
      await db.session.query(sql`DELETE FROM ${db.meta('rejects')} WHERE id = ANY (${rows.map(({ id }) => id)})`);
      await this.#clearWorkTables(keyed);
      if (keys) await this.#keepOut();
    }
    db.session.defer(candidates.work.drop(), this.#keys.drop());
    return counts;
  }

  #matches({ relation }: Store): Sql {
    const hasColumns = this.#filter.columns.every(({ name }) => findColumn(relation, name));
    return hasColumns ? this.#filter.matches(({ name }) => sql`stored.${sql.id(name)}`) : sql`false`;
  }

  #lacksKey(side: Side): Sql {
    return sql.or(this.found.table.key.map((column) => sql`${side(column)} IS NULL`));
  }

  /** Not EXISTS, which Citus refuses between a table on its coordinator and one on its workers. */
  #isErased(side: Side): Sql {
    const { key } = this.found.table;
    return sql`(${valueList(key, side)}) IN (SELECT ${valueList(key, erased)} FROM ${this.#keys.ref} AS erased)`;
  }

  async #collectKeys(candidates: Candidates): Promise<number> {
    const { db } = this;
    const { table, stores } = this.found;
    const keys = this.#keys;
    const slots = slotList(table.key);
    const keysIn = (from: Sql, side: Side, matches: Sql) =>
      sql`SELECT DISTINCT ${valueList(table.key, side)} FROM ${from} WHERE ${matches} AND NOT ${this.#lacksKey(side)}`;
    const sources = [
      ...stores.map((store) => keysIn(sql`${store.ref} AS stored`, stored, this.#matches(store))),
      keysIn(sql`${candidates.work.ref} AS candidate`, candidate, candidates.matches),
      // Last, so that where a type has several spellings of a key, the one that the tap sent is kept.
      ...[this.#filter.spelledKeys()].filter((query) => query !== undefined),
    ];
    db.session.defer(
      ...keys.create([...valueColumns(table.key), sql`blank boolean`]),
      ...sources.map(
        (query) => sql`INSERT INTO ${keys.ref} (${slots}) ${query} EXCEPT SELECT ${slots} FROM ${keys.ref}`,
      ),
      // Unless it knows that the keys are few, the planner scans the whole history for them. It learns that from any
      // column, and samples of the keys themselves would be left in pg_statistic's file.
      ...keys.analyze(sql`blank`),
    );
    return countOf(db, keys.ref);
  }

  /** Removes or overwrites rows, and says how many. */
  async #change({ ref, relation }: Store, where: Sql, onlyCount: boolean): Promise<number> {
    const assignments = [...this.#replacements]
      .filter(([name]) => findColumn(relation, name))
      .map(([name, literal]) => sql`${sql.id(name)} = ${literal.sql}`);
    const redacts = this.#replacements.size > 0;
    if (redacts && assignments.length === 0) return 0;
    if (onlyCount) return countOf(this.db, sql`${ref} AS stored WHERE ${where}`);
    const change = redacts
      ? sql`UPDATE ${ref} AS stored SET ${sql.join(assignments)}`
      : sql`DELETE FROM ${ref} AS stored`;
    return (await this.db.session.query(sql`${change} WHERE ${where}`)).count;
  }

  async #clearWorkTables(keyed: boolean): Promise<void> {
    const { db } = this;
    const { table, stores } = this.found;
    const dropped = !stores.some(({ counts }) => counts === 'rows');
    // With no rows left to delete, a hold is only a list of people, and no filter can search it.
    if (dropped) await db.session.script(dropHold(db, table));
    for (const work of await existingWorkTables(db, table)) {
      const isLeftOver = dropped || (work.role !== 'fingerprints' && work.role !== 'held');
      // A redacted row is still there, and so still held.
      const stays = !keyed || (work.role === 'held' && this.#replacements.size > 0);
      if (isLeftOver) db.session.defer(work.drop());
      else if (!stays) db.session.defer(sql`DELETE FROM ${work.ref} AS kept WHERE ${this.#isErased(slotted('kept'))}`);
    }
  }

  async #keepOut(): Promise<void> {
    const { db, entry, request } = this;
    const { table } = this.found;
    const values = [...this.#replacements].map(([name, { json }]) => [name, json] as const);
    const redaction = values.length > 0 ? new Map(values) : undefined;
    await blockKeys(db, table, this.#keys.ref, request.settings.erasureSecret, redaction);
    if (!redaction) await forgetKeys(db, entry, table, this.#keys.ref);
  }
}
