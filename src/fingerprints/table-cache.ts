import { version } from '../config/about.js';
import type { Shortcuts } from '../config/shortcuts.js';
import type { StreamSettings } from '../config/types.js';
import type { Round } from '../merge/stage.js';
import type { DeletedKeys, SchemaChange, Versions } from '../merge/side-table.js';
import type { Database, Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { Batch, BatchRow } from '../rows/batch.js';
import { shortHash } from '../rows/key-hash.js';
import type { RecordMessage } from '../singer/messages.js';
import type { Table } from '../tables/table.js';
import type { FingerprintBudget } from './budget.js';
import type { Coverage, FingerprintCache, LiveRowHints, Outlook } from './cache.js';
import type { FingerprintSet } from './fingerprint-set.js';
import { Fingerprinter } from './fingerprinter.js';
import { StoredFingerprints, isFingerprints } from './stored.js';

/** A record of this size counts as one more, so that a few large documents count like many small rows. */
const BYTES_PER_RECORD = 2048;
/** Loading a table's fingerprints waits until the run has sent this share of it, since the run may stop short. */
const SHARE_BEFORE_LOADING: Record<Coverage, number> = { fromBookmark: 0.1, unknown: 0.005, wholeTable: 0 };

/** What the caches of one run share. */
interface FingerprintContext {
  db: Database;
  budget: FingerprintBudget;
  shortcuts: Shortcuts;
  /** The database's secret key for fingerprints. */
  fingerprintKey: string;
}

export interface CacheRequest {
  table: Table;
  settings: StreamSettings;
  versions: Versions | undefined;
  /** All else that decides which row a record becomes, such as its SCHEMA and its transforms. */
  signatures: unknown[];
  loadTime: string;
  /** If false, fingerprints are only kept up to date. */
  skipsRecords: boolean;
}

const monthOf = (instant: string | undefined) => instant?.slice(0, 'YYYY-MM'.length);

export class TableCache implements FingerprintCache {
  /** The budget takes them away when another stream needs the memory. */
  loaded: FingerprintSet | undefined;
  readonly #stored: StoredFingerprints;
  readonly #fingerprinter: Fingerprinter;
  /** Whether the table of fingerprints is there. */
  #exists = false;
  #lacksIndex = false;
  #everyVersionHasRow = false;
  /** The hashes of the keys that were forgotten before the fingerprints were loaded. */
  readonly #forgotten = new Set<number>();
  #records = 0;
  #loadAt: number;

  constructor(
    private readonly context: FingerprintContext,
    private readonly request: CacheRequest,
  ) {
    const { table, settings, signatures, versions } = request;
    const { missingFields, validateRecords, flattening, deletedAtField, columnTypes } = settings;
    const rowSettings = [missingFields, validateRecords, flattening, deletedAtField, [...columnTypes.keys()].sort()];
    const decisive = [version, table.identity, rowSettings, signatures];
    this.#fingerprinter = Fingerprinter.of(context.fingerprintKey, JSON.stringify(decisive));
    this.#stored = new StoredFingerprints(context.db, table, versions);
    this.#loadAt = request.skipsRecords ? context.shortcuts.fingerprints : Infinity;
  }

  get isLoaded(): boolean {
    return this.loaded !== undefined;
  }

  get narrowsSearch(): boolean {
    const { loaded } = this;
    // One of Citus's workers can crash unnoticed, and lose its fingerprints.
    if (!loaded?.isWhole || this.request.table.distributedBy) return false;
    return loaded.capacity >= this.context.shortcuts.narrowSearch;
  }

  hashRecord({ bytes, start, end }: RecordMessage): void {
    this.#fingerprinter.hash(bytes, start, end);
  }

  isUnchanged(keyHash: number): boolean {
    return this.loaded?.match(shortHash(keyHash), this.#fingerprinter.high, this.#fingerprinter.low) ?? false;
  }

  noteRow(row: BatchRow, remembered: boolean): void {
    this.loaded?.forget(shortHash(row.keyHash));
    if (!remembered || row.isDelete || row.omitted) return;
    row.hasFingerprint = true;
    row.fingerprintHigh = this.#fingerprinter.high;
    row.fingerprintLow = this.#fingerprinter.low;
  }

  forget(keyHash: number): void {
    if (this.loaded) this.loaded.forget(shortHash(keyHash));
    else if (this.#loadAt < Infinity) this.#forgotten.add(keyHash);
  }

  countRecord(bytes: number, outlook: () => Outlook): boolean {
    this.#records += 1 + bytes / BYTES_PER_RECORD;
    if (this.#records < this.#loadAt) return false;
    const { storedRows, coverage } = outlook();
    const dueAt = storedRows * SHARE_BEFORE_LOADING[coverage];
    const isDue = this.#records >= dueAt;
    this.#loadAt = isDue ? Infinity : dueAt;
    return isDue && storedRows > 0 && this.#exists;
  }

  async load(unwritten: readonly BatchRow[]): Promise<number> {
    const counts = await this.#stored.prune();
    const loaded = await this.#stored.read(this.context.budget.claim(this, counts.fingerprints), counts.liveRows);
    for (const { keyHash } of unwritten) loaded.forget(shortHash(keyHash));
    for (const keyHash of this.#forgotten) loaded.forget(shortHash(keyHash));
    this.loaded = loaded;
    this.#everyVersionHasRow = loaded.isWhole && counts.liveVersions === counts.liveRows;
    return counts.liveRows;
  }

  release(): LiveRowHints {
    const { loaded, narrowsSearch } = this;
    const hints = { everyVersionHasRow: this.#everyVersionHasRow };
    this.loaded = undefined;
    if (!loaded || !narrowsSearch) return hints;
    const unmatched = loaded.unmatched();
    return {
      ...hints,
      ...(unmatched ? { suspects: this.#stored.keysOf(unmatched) } : { liveKeys: this.#stored.work.ref }),
    };
  }

  joinedTable(): Sql | undefined {
    return this.#exists ? this.#stored.work.ref : undefined;
  }

  async afterEvolve(tx: Transaction, { found, isFirst, workTables }: SchemaChange): Promise<Sql[]> {
    if (!workTables.some(isFingerprints)) return [];
    // Rows are copied straight into a table that was emptied, and so are their fingerprints.
    const wasEmptied = isFirst && (await tx.query(sql`SELECT FROM ${this.request.table.ref} LIMIT 1`)).count === 0;
    if (wasEmptied) return [this.#stored.work.drop()];
    this.#exists = true;
    // Small runs never load the fingerprints, so nothing else would remove those of rows that users purge.
    if (monthOf(found.entry?.lastLoadTime) !== monthOf(this.request.loadTime)) await this.#stored.prune();
    return [this.#stored.ensureIndex()];
  }

  async beforeWrite(way: 'copy' | 'merge'): Promise<void> {
    const creates = !this.#exists && this.#records >= this.context.shortcuts.fingerprints;
    // Rows that are copied in have no fingerprints yet, and making the index last is faster than keeping it up.
    const indexes = way === 'merge' && (creates || this.#lacksIndex);
    const stored = this.#stored;
    await this.context.db.together([...(creates ? stored.create() : []), ...(indexes ? [stored.ensureIndex()] : [])]);
    this.#exists ||= creates;
    this.#lacksIndex = (creates || this.#lacksIndex) && !indexes;
  }

  async finishWriting(): Promise<void> {
    if (this.#lacksIndex) await this.context.db.together([this.#stored.ensureIndex()]);
    this.#lacksIndex = false;
  }

  afterCopy(_: Transaction, batch: Batch, unsent: Sql[]): Promise<Sql[]> {
    return Promise.resolve(this.#exists ? [...unsent, this.#stored.copy(batch)] : unsent);
  }

  afterMerge(round: Round): Sql[] {
    return this.#exists ? this.#stored.afterMerge(round) : [];
  }

  async afterUpdates(tx: Transaction, round: Round): Promise<Sql[]> {
    if (!this.#exists) return [];
    const renewed = await this.#stored.renew(tx, round.planned);
    return renewed < round.source.count ? this.#stored.afterMerge(round) : [];
  }

  afterDelete({ keys }: DeletedKeys): Sql[] {
    return this.#exists ? [this.#stored.clear(keys)] : [];
  }
}
