// Every table that the loader makes for its own work is made here, so that on Citus each is colocated with its table.
import type { Database } from '../postgres/database.js';
import { identifyByAllColumns } from '../postgres/replica-identity.js';
import { type Sql, sql } from '../postgres/sql.js';
import { unloggedIn } from '../postgres/temporary.js';
import { type Leader, colocate, hasCopies, isOnCitus } from './distribution.js';
import type { Column, Table } from './table.js';

/**
 * How long each kind of work table lasts, other than those of side tables. One for a `transaction` or a `run` is
 * temporary where it can be, and one for a `session` is made only if it can be temporary.
 */
const LIFETIMES = {
  stage: 'transaction',
  plan: 'transaction',
  keys: 'transaction',
  split: 'transaction',
  wanted: 'transaction',
  found: 'transaction',
  given: 'transaction',
  parents: 'transaction',
  candidates: 'transaction',
  unmatched: 'transaction',
  hashes: 'transaction',
  refused: 'transaction',
  imported: 'transaction',
  seen: 'run',
  tally: 'run',
  late: 'run',
  moved: 'run',
  skipped: 'session',
} as const;

export type Role = keyof typeof LIFETIMES;

/**
 * A kind of work table in which a side table keeps its rows. They start with the key's slots. A `cache` is unlogged: it
 * costs no WAL, and a crash empties it. A `durable` one is an ordinary table.
 */
export interface SideKind {
  /** Lower-case letters only, by which `isWorkTableName` knows its table. */
  role: string;
  lifetime: 'cache' | 'durable';
}

/** A killed load can leave these behind. They too start with the key's slots. */
const RUN_ROLES = (Object.keys(LIFETIMES) as Role[]).filter((role) => LIFETIMES[role] === 'run');

export class WorkTable {
  readonly role: string;
  readonly lifetime: (typeof LIFETIMES)[Role] | SideKind['lifetime'];
  readonly name: string;
  readonly ref: Sql;
  readonly temporary: boolean;
  readonly #schema: string;

  constructor(
    db: Database,
    readonly table: Leader & Pick<Table, 'id'>,
    kind: Role | SideKind,
  ) {
    const isOwn = typeof kind === 'string';
    this.role = isOwn ? kind : kind.role;
    this.lifetime = isOwn ? LIFETIMES[kind] : kind.lifetime;
    this.name = `scd_${this.role}_${table.id}`;
    // Citus cannot distribute a temporary table.
    this.temporary = isOwn && db.allowsTemporaryTables && !isOnCitus(table);
    this.#schema = db.metadataSchema;
    this.ref = this.temporary ? sql.id('pg_temp', this.name) : db.meta(this.name);
  }

  create(columns: Sql[]): Sql[] {
    const { ref, table } = this;
    // Were one of several copies emptied by a crash, its node would go on to delete other rows than the rest.
    const logged = this.lifetime === 'durable' || hasCopies(table);
    const kind = this.temporary ? sql`TEMPORARY` : logged ? sql.empty : unloggedIn(this.#schema);
    const create = sql`CREATE ${kind} TABLE ${ref} (${sql.join(columns)})`;
    const identity = logged && !this.temporary ? [identifyByAllColumns(ref)] : [];
    return [create, ...identity, ...colocate(ref, table, 'slot')];
  }

  /** Nothing for one that Citus manages: it refuses once the transaction has used a shard on the coordinator. */
  analyze(columns: Sql): Sql[] {
    return isOnCitus(this.table) ? [] : [sql`ANALYZE ${this.ref} (${columns})`];
  }

  drop(): Sql {
    return sql`DROP TABLE IF EXISTS ${this.ref}`;
  }

  exists(): Sql {
    return sql`(to_regclass(${this.ref.inlined()}) IS NOT NULL)`;
  }
}

/** For a work table that stays on Citus's coordinator, wherever its table is. */
export const onCoordinator = ({ id }: Pick<Table, 'id'>): WorkTable['table'] => ({
  id,
  distributedBy: undefined,
  isReference: false,
});

export async function existingAmong(db: Database, all: WorkTable[]): Promise<WorkTable[]> {
  const [found] = await db.together([sql`SELECT ARRAY[${sql.join(all.map((work) => work.exists()))}] AS found`]);
  return all.filter((_, i) => (found!.rows[0]!.found as boolean[])[i]);
}

/** The work tables that the table has now, of those that can outlast their connection. */
export function existingWorkTables(db: Database, table: WorkTable['table'], sideKinds: readonly SideKind[]) {
  return existingAmong(
    db,
    [...RUN_ROLES, ...sideKinds].map((kind) => new WorkTable(db, table, kind)),
  );
}

/** Definitions for a table that COPY fills. */
export const wireColumns = (columns: Column[]) =>
  columns.map(({ slot, codec }) => sql.raw(`${slot} ${codec.wireType}`));

/** Definitions for a table that a query fills. */
export const valueColumns = (columns: Column[]) =>
  columns.map(({ slot, codec }) => sql.raw(`${slot} ${codec.valueType}`));

export const wireTypes = (columns: Column[]) => columns.map(({ codec }) => codec.wireType);
