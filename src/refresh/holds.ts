// Deletes that wait for `finalize`. A table has one hold at most.
import { copyInto } from '../postgres/copy-in.js';
import { countOf } from '../postgres/count.js';
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { columnName } from '../tables/names.js';
import { type Side, type Table, named, sameKey, slotList, slotted, valueList } from '../tables/table.js';
import { WorkTable, valueColumns, wireColumns } from '../tables/work-tables.js';
import { type Deletion, fromEarlierRuns } from './missing.js';
import type { SentKeys } from './seen-keys.js';
import type { GuardTerms, HoldReason } from './verdict.js';

/** All that `finalize` needs of the run's settings. */
export interface HoldTerms extends Deletion, GuardTerms {
  /** For a table with no key: the run's `_sdc_sync_started_at`, its scope, and the drop in live rows. */
  keyless?: { sync: number; scope: string[]; lost: number };
}

export interface Hold {
  tableId: number;
  run: number;
  reason: HoldReason;
  terms: HoldTerms;
}

const held = slotted('held');

export async function readHolds({ session, meta }: Database, where: Sql): Promise<Hold[]> {
  const holds = sql`SELECT table_id AS "tableId", run, reason, terms FROM ${meta('holds')} WHERE ${where} ORDER BY table_id`;
  return (await session.query<Hold>(holds)).rows;
}

export const hasHold = ({ meta }: Database, table: Table) =>
  sql`EXISTS (SELECT 1 FROM ${meta('holds')} WHERE table_id = ${table.id})`;

export function saveHold({ meta }: Database, { tableId, run, reason, terms }: Hold): Sql {
  return sql`
    INSERT INTO ${meta('holds')} VALUES (${tableId}, ${run}, ${reason}, ${JSON.stringify(terms)})
    ON CONFLICT (table_id) DO UPDATE SET (run, reason, terms) = (excluded.run, excluded.reason, excluded.terms)`;
}

export const dropHold = (db: Database, table: WorkTable['table']): Sql[] => [
  sql`DELETE FROM ${db.meta('holds')} WHERE table_id = ${table.id}`,
  new WorkTable(db, table, 'held').drop(),
];

export const scopeColumns = ({ loaded }: Table, scope: string[]) =>
  loaded.filter(({ name }) => scope.map(columnName).includes(name));

/** The keys of a hold, and those that runs stopped by the guard added, which the guard must not count. */
export class HeldKeys {
  readonly work: WorkTable;

  constructor(
    readonly db: Database,
    readonly table: Table,
  ) {
    this.work = new WorkTable(db, table, 'held');
  }

  get missing(): Sql {
    return sql`(SELECT * FROM ${this.work.ref} WHERE NOT added)`;
  }

  /** Whether a key was added by a run that the guard stopped. */
  wasAdded(key: Side): Sql {
    return sql`EXISTS (SELECT FROM ${this.work.ref} AS held WHERE ${sameKey(this.table, held, key)} AND held.added)`;
  }

  /** How many of `keys` the guard counts. */
  countForGuard(keys: Sql): Promise<number> {
    return countOf(this.db, sql`${keys} AS lost WHERE NOT ${this.wasAdded(slotted('lost'))}`);
  }

  replace(exists: boolean, missing: Sql, added: Sql | undefined): Sql[] {
    const { work, table } = this;
    const insert = (keys: Sql, isAdded: boolean) =>
      sql`INSERT INTO ${work.ref} SELECT ${valueList(table.key, slotted('given'))}, ${isAdded}::boolean FROM ${keys} AS given`;
    const make = () => [
      ...work.create([...valueColumns(table.key), sql`added boolean NOT NULL`]),
      sql`CREATE INDEX ON ${work.ref} (${slotList(table.key)})`,
      // A publication of all tables refuses a delete from a table with no identity.
      sql`ALTER TABLE ${work.ref} REPLICA IDENTITY FULL`,
    ];
    return [
      ...(exists ? [sql`DELETE FROM ${work.ref} WHERE NOT added`] : make()),
      insert(missing, false),
      ...(added ? [insert(added, true)] : []),
    ];
  }

  /** Takes keys that a later load carries out of the hold. Call it in a transaction. */
  async release({ buffer }: SentKeys): Promise<void> {
    const { db, table } = this;
    const carried = new WorkTable(db, table, 'keys');
    db.session.defer(...carried.create(wireColumns(table.key)));
    await db.session.script([copyInto(carried.ref, buffer.payload())]);
    const [sent, stored] = [slotted('carried'), named('stored')];
    const remove = sql`DELETE FROM ${this.work.ref} AS held USING ${carried.ref} AS carried`;
    db.session.defer(sql`${remove} WHERE ${sameKey(table, held, sent)} AND NOT held.added`);
    // A collation can take two spellings for one key, and only the table's own column has it.
    if (!table.canonicalKey) {
      db.session.defer(sql`
        ${remove}, ${table.ref} AS stored
        WHERE ${sameKey(table, stored, sent)} AND ${sameKey(table, stored, held)} AND NOT held.added`);
    }
    db.session.defer(carried.drop());
  }
}

/** How many rows the hold would delete now. */
export function countHeld(db: Database, table: Table, { terms: { keyless } }: Hold): Promise<number> {
  if (!keyless) return countOf(db, sql`${new HeldKeys(db, table).missing} AS held`);
  const earlier = fromEarlierRuns(table, keyless.sync, scopeColumns(table, keyless.scope));
  return countOf(db, sql`${table.ref} AS stored WHERE ${earlier}`);
}
