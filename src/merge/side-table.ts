// A side table is anything that is stored beside a table and must follow it: its history, its fingerprints, its held
// keys and its rejects. Code that changes a table loops over them, and so need not know which there are.
import type { TableEntry } from '../bookkeeping/registry.js';
import type { Relation } from '../postgres/catalog.js';
import type { Database, Transaction } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import type { Batch } from '../rows/batch.js';
import type { Evolution } from '../tables/evolve.js';
import type { Survey } from '../tables/survey.js';
import type { ColumnRef, Table } from '../tables/table.js';
import type { SideKind, WorkTable } from '../tables/work-tables.js';
import type { Round } from './stage.js';

/** Each `after` method gives statements that the caller runs in the transaction that changed the table. */
export interface SideTable {
  /** Set if it keeps versions of the table's rows. */
  readonly versions?: Versions;
  /** A table with a row for each key that its statements join with, other than `versions`. */
  joinedTable?(): Sql | undefined;
  /** A load has created the table, or brought it in line with a SCHEMA. */
  afterEvolve?(tx: Transaction, change: SchemaChange): Promise<Sql[]>;
  /** A load is about to write a batch in that way. No transaction is open. */
  beforeWrite?(way: 'copy' | 'merge'): Promise<void>;
  /**
   * A batch of new rows is copied straight into the table, by the first of the `unsent` statements. The result must
   * start with those, unless it has sent them.
   */
  afterCopy?(tx: Transaction, batch: Batch, unsent: Sql[]): Promise<Sql[]>;
  /** One round of a merge was written to the table. */
  afterMerge?(round: Round): Sql[];
  /** A faster `afterMerge`, for a batch whose every record updated a live row. */
  afterUpdates?(tx: Transaction, round: Round): Promise<Sql[]>;
  /** A load has written its last batch, or failed. No transaction is open. */
  finishWriting?(): Promise<void>;
  /** The rows that a full refresh lacked were stamped or removed. */
  afterDelete?(deleted: DeletedKeys): Sql[];
  /** `finalize` has applied a hold. The result counts the rows that it wrote beside the deletes. */
  afterFinalize?(tx: Transaction, finalized: FinalizedHold): Promise<number>;
  /** Rows were erased or redacted, in the table and in all `versions`. */
  afterErase?(erased: ErasedKeys): Sql[];
  /** For `erase --check`: how many hashes of these keys it keeps. Keys in a work table are found without this. */
  countHashes?(erased: Pick<ErasedKeys, 'keys' | 'includesHash'>): Promise<number>;
}

/** A table of versions, which has the data columns under their own names. */
export interface Versions {
  ref: Sql;
  /** The columns that are not the stream's. */
  ownColumns: string[];
  /** The data column that orders a key's versions, if one does. */
  orderedBy: string | undefined;
  /** False if a version stays live when its row is deleted. */
  recordsDeletes: boolean;
  /** Whether the version under `alias` is its key's current one, and not a delete. */
  isLive(alias: string): Sql;
  /** Whether the record under `alias` in a merge's plan, unless it is late or a delete, opens its key's live version. */
  isOpenedBy(alias: string): Sql;
  /** The start and the revision of the version under `alias`, which order a key's versions. */
  position(alias: string): [from: Sql, revision: Sql];
  /** Statements that make the history whole again, after an erasure took only some versions of these keys. */
  closeGaps(keys: ThinnedKeys): Sql[];
}

export interface ThinnedKeys {
  includes: (side: ColumnRef) => Sql;
  /** Those of them whose row was erased. */
  lostRow: (side: ColumnRef) => Sql;
  mark: number;
}

export interface SchemaChange {
  /** The table as it was. */
  found: Survey;
  evolution: Evolution;
  /** False if the run already had the table open. */
  isFirst: boolean;
  /** The table's lasting work tables, with the key's widened types but none of its new columns. */
  workTables: WorkTable[];
}

export interface DeletedKeys {
  /** A table or subquery with the key's slots. */
  keys: Sql;
  loadTime: string;
  /** The run number that history gets. */
  mark: number;
}

interface FinalizedHold {
  /** The load time of the run that held the deletes. */
  loadTime: string;
  mark: number;
  sideTables: readonly SideTable[];
}

export interface ErasedKeys {
  /** Whether the key that `side` names is one of them. Undefined if no key was erased. */
  includes: ((side: ColumnRef) => Sql) | undefined;
  /** The same as a subquery with the key's slots. Undefined also if a column of every row was redacted. */
  keys: Sql | undefined;
  /** The same for the hash that a KeyEncoder gives a key, or with no key a row. Where that is unknown, it is true. */
  includesHash: (keyHash: number) => boolean;
  /** The rows are still there, with some values replaced or some versions removed. */
  redacted: boolean;
  /** The table itself was dropped by hand. */
  tableIsGone: boolean;
  /** The rejects that hold the erased values. */
  rejectIds: number[];
}

/** A table as a command finds it. The table or its history, or both, may have been dropped by hand. */
export interface StoredTable {
  /** Undefined if both are gone. */
  table: Table | undefined;
  relation: Relation | undefined;
  /** The catalog's entry for the side table that has `versions`. */
  historyRelation: Relation | undefined;
  sideTables: SideTable[];
  /** The kinds of work table that any side table may have. */
  sideKinds: readonly SideKind[];
}

/** What a command is handed, so that it need not import the side tables. The caller holds the table's lock. */
export type FindStoredTable = (db: Database, entry: TableEntry) => Promise<StoredTable>;

export const versionsAmong = (sideTables: readonly SideTable[]): Versions | undefined =>
  sideTables.find(({ versions }) => versions)?.versions;
