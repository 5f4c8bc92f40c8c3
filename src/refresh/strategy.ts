// A refresh matches a table's rows by their key, or with no key by their values. The two differ only behind these types.
import type { Deletion, HoldTerms } from '../bookkeeping/holds.js';
import type { LiveRowHints } from '../fingerprints/cache.js';
import type { NewerRows } from '../merge/overlap.js';
import type { SideTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import type { Table } from '../tables/table.js';
import type { KeyWatch } from './proof/key-watch.js';

/** A table that is about to lose rows, with the run number that its history gets. */
export interface DeleteTarget {
  table: Table;
  sideTables: readonly SideTable[];
  mark: number;
}

/** A table whose stream has ended. */
export interface TableAtEnd extends DeleteTarget {
  /** Set if other runs wrote the table after this one began. Their rows are not missing. */
  newer: NewerRows | undefined;
  /** What reading the table's fingerprints showed, if the run did. It only saves time. */
  hints: LiveRowHints & {
    /** The rows that were live before the run. It is of no use if a record deleted any. */
    liveBefore?: number;
  };
}

/** The missing rows, or why they cannot be known. */
export type MissingRowsOrWhyNot = MissingRows | 'keys-lost' | 'unmatched' | 'overlapped';

/** Follows one extract's records, to say which rows they did not match. */
export interface Matching {
  beforeReopen(table: Table): Promise<void>;
  afterReopen?(table: Table): Promise<void>;
  findMissing(tx: Database, judged: TableAtEnd, written: RecordCounts): Promise<MissingRowsOrWhyNot>;
  /** Statements that drop its work tables. Call `stop` once they are committed. */
  drop(): Sql[];
  stop(): void;
}

/** What the run's records did to the table. */
export interface RecordCounts {
  inserted: number;
  returned: number;
  deleted: number;
}

/** The live rows that a whole extract lacks. It lasts for the transaction that found them. */
export interface MissingRows {
  count: number;
  /** What the guard weighs: `lost` of the `live` rows. */
  lost: number;
  live: number;
  /** What a hold must keep beside the rows. */
  terms: Pick<HoldTerms, 'keyless'>;
  /** Whether one of them has a key above the last of these rising keys. */
  anyAbove(keys: KeyWatch): Promise<boolean>;
  apply(deletion: Deletion): Promise<void>;
  /** `isImplausible`: the rows that this run added must not count next time, or a retry would pass the guard. */
  hold(isImplausible: boolean): Sql[];
  cleanUp: Sql[];
}

/** The rows of a hold, as they are now. */
export interface HeldRows {
  count(): Promise<number>;
  /** How many the guard weighs. */
  lost(): Promise<number>;
  apply(target: DeleteTarget): Promise<void>;
  /** A subquery of the columns that tell the rows apart, under their own names. With OFFSET 0, Citus keeps its order. */
  identities: Sql;
}
