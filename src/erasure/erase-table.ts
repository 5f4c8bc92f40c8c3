import { UsageError } from '../common/errors.js';
import { findStored } from '../history/history.js';
import { type Relation, findColumn } from '../postgres/catalog.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { countOf } from '../refresh/missing.js';
import { type Literal, readLiteral } from '../tables/literal.js';
import { label } from '../tables/names.js';
import type { TableEntry } from '../tables/registry.js';
import {
  DELETED_AT,
  SYNC_STARTED_AT,
  type Table,
  named,
  sameKey,
  slotList,
  slotted,
  valueList,
} from '../tables/table.js';
import { followDistribution } from '../tables/upkeep.js';
import { WorkTable, existingWorkTables, valueColumns } from '../tables/work-tables.js';
import { blockKeys, forgetKeys, liftKeys } from './blocklist.js';
import { type ColumnFilter, type Condition, findNamed, matches, readFilter, spelledKeys } from './filter.js';
import { readHashers } from './key-hasher.js';
import { readCandidates } from './rejects.js';

export interface ErasureRequest {
  conditions: Condition[];
  /** Columns to overwrite, instead of removing rows. No value is NULL. */
  set: { column: string; value?: string }[];
  lift: boolean;
  secret: string | undefined;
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

/** The table or its history. */
interface Store {
  counts: 'rows' | 'versions';
  ref: Sql;
  relation: Relation;
}

const [stored, erased] = [named('stored'), slotted('erased')];

/** One table's part in an erasure, with the request checked against its columns. */
export class TableErasure {
  private constructor(
    readonly db: Database,
    readonly entry: TableEntry,
    readonly table: Table,
    readonly stores: Store[],
    readonly request: ErasureRequest,
    readonly filter: ColumnFilter[],
    readonly replacements: Map<string, Literal>,
  ) {}

  /** The caller holds the table's lock. */
  static async prepare(db: Database, entry: TableEntry, request: ErasureRequest): Promise<TableErasure> {
    const { table, relation, history, historyRelation } = await findStored(db, entry);
    if (!table) throw new UsageError(`Table ${label(entry)} was dropped`, 'Load its SCHEMA again, then erase from it.');
    // A wrong secret stops the command before anyone is asked to confirm.
    await readHashers(db, table, request.secret);
    const stores: Store[] = [];
    if (relation) stores.push({ counts: 'rows', ref: table.ref, relation });
    if (history) stores.push({ counts: 'versions', ref: history.ref, relation: historyRelation! });
    const ours = (name: string) => entry.columns.some((column) => column.name === name);
    const columns = [
      ...(relation?.columns ?? []),
      ...(historyRelation?.columns.filter(({ name }) => ours(name)) ?? []),
    ];

    const replacements = new Map<string, Literal>();
    for (const { column: name, value } of request.set) {
      const column = findNamed(table, columns, name);
      if ([...entry.key, history?.entry.updatedAt, DELETED_AT, SYNC_STARTED_AT].includes(column.name)) {
        const problem = `Column ${column.name} identifies or orders the rows of ${label(table)}, so it cannot be overwritten`;
        throw new UsageError(problem, 'Erase the rows instead, by leaving out --set.');
      }
      replacements.set(
        column.name,
        value === undefined ? { sql: sql`NULL`, json: 'null' } : readLiteral(column, value),
      );
    }
    return new TableErasure(
      db,
      entry,
      table,
      stores,
      request,
      readFilter(table, columns, request.conditions),
      replacements,
    );
  }

  /** Call it in a transaction, and roll that back if it was only to count. */
  async run(onlyCount: boolean): Promise<ErasureCounts> {
    const { db, table, filter, request } = this;
    const counts: ErasureCounts = { table: label(table), keys: null, rows: 0, versions: 0, rejects: 0 };
    const spelled = spelledKeys(table, request.conditions, filter);
    if (request.lift) {
      if (!spelled) throw new UsageError(`--lift needs the whole key of ${label(table)}`, 'Give each part with --key.');
      return { ...counts, keys: await liftKeys(db, table, sql`(${spelled})`, request.secret) };
    }

    const hasHistory = this.stores.some((store) => store.counts === 'versions');
    await followDistribution(db, table, hasHistory);
    const candidates = await readCandidates(db, this.entry, table, filter);
    const keys = table.key.length > 0 ? new WorkTable(db, table, 'keys') : undefined;
    const isErased = (side: typeof stored) =>
      sql`EXISTS (SELECT FROM ${keys!.ref} AS erased WHERE ${sameKey(table, erased, side)})`;
    if (keys) {
      const readable = sql.and(table.key.map(({ slot }) => sql.raw(`${slot} IS NOT NULL`)));
      const inRejects = sql`
        SELECT ${valueList(table.key, slotted('candidate'))} FROM ${candidates.work.ref} AS candidate
        WHERE ${candidates.matches} AND ${readable}`;
      counts.keys = await this.#collectKeys(keys, spelled ? [spelled] : [...this.#matchingKeys(), inRejects]);
    }

    for (const store of this.stores) {
      const where = keys ? isErased(stored) : matches(filter, 'stored');
      const change = onlyCount ? undefined : this.#change(store, where);
      const count = sql`SELECT count(*) FROM ${store.ref} AS stored WHERE ${where}`;
      const result = await db.session.query(change ?? count);
      counts[store.counts] = change ? result.count : (result.rows[0]!.count as number);
    }
    const rejectIds = await db.session.query<{ id: number }>(sql`
      SELECT id FROM ${candidates.work.ref} AS candidate
      WHERE ${candidates.matches} ${keys ? sql`OR ${isErased(slotted('candidate'))}` : sql.empty}`);
    counts.rejects = rejectIds.count;
    if (!onlyCount) {
      await db.session.query(
        sql`DELETE FROM ${db.meta('rejects')} WHERE id = ANY (${rejectIds.rows.map(({ id }) => id)})`,
      );
    }
    if (keys && counts.keys && !onlyCount) await this.#keepOut(keys.ref);
    db.session.defer(candidates.work.drop(), ...(keys ? [keys.drop()] : []));
    return counts;
  }

  /** Where values of the table may lie in files. */
  async relations(): Promise<Sql[]> {
    const work = await existingWorkTables(this.db, this.table);
    return [...this.stores, ...work].map(({ ref }) => ref);
  }

  #matchingKeys(): Sql[] {
    const { table, filter } = this;
    const hasKey = sql.and(table.key.map((column) => sql`${stored(column)} IS NOT NULL`));
    return this.stores
      .filter(({ relation }) => filter.every(({ column }) => findColumn(relation, column.name)))
      .map(
        ({ ref }) =>
          sql`SELECT ${valueList(table.key, stored)} FROM ${ref} AS stored WHERE ${matches(filter, 'stored')} AND ${hasKey}`,
      );
  }

  async #collectKeys(keys: WorkTable, queries: Sql[]): Promise<number> {
    const { db, table } = this;
    db.session.defer(...keys.create([...valueColumns(table.key), sql`PRIMARY KEY (${slotList(table.key)})`]));
    for (const query of queries) await db.session.query(sql`INSERT INTO ${keys.ref} ${query} ON CONFLICT DO NOTHING`);
    // Unless it knows that they are few, the planner scans the whole history for them.
    db.session.defer(sql`ANALYZE ${keys.ref}`);
    return countOf(db, keys.ref);
  }

  /** Undefined if the store has none of the columns to overwrite. */
  #change({ ref, relation }: Store, where: Sql): Sql | undefined {
    if (this.replacements.size === 0) return sql`DELETE FROM ${ref} AS stored WHERE ${where}`;
    const assignments = [...this.replacements]
      .filter(([name]) => findColumn(relation, name))
      .map(([name, literal]) => sql`${sql.id(name)} = ${literal.sql}`);
    return assignments.length > 0
      ? sql`UPDATE ${ref} AS stored SET ${sql.join(assignments)} WHERE ${where}`
      : undefined;
  }

  async #keepOut(keys: Sql): Promise<void> {
    const { db, table, replacements, request } = this;
    const redaction =
      replacements.size > 0 ? new Map([...replacements].map(([name, { json }]) => [name, json])) : undefined;
    await blockKeys(db, table, keys, request.secret, redaction);
    for (const work of await existingWorkTables(db, table)) {
      const remove = sql`DELETE FROM ${work.ref} AS kept USING ${keys} AS erased WHERE ${sameKey(table, slotted('kept'), erased)}`;
      // The others are what a killed run left behind. A redacted row is still there, and so still held.
      if (work.role !== 'fingerprints' && work.role !== 'held') db.session.defer(work.drop());
      else if (work.role === 'fingerprints' || !redaction) db.session.defer(remove);
    }
    if (!redaction) await forgetKeys(db, this.entry, table, keys);
  }
}
