import type { Hold } from '../../bookkeeping/holds.js';
import { areReadableKeys } from '../../merge/readable-keys.js';
import type { Database } from '../../postgres/database.js';
import { isDataError } from '../../postgres/errors.js';
import type { Sql } from '../../postgres/sql.js';
import type { Table } from '../../tables/table.js';
import type { Extract } from '../proof/extract.js';
import { scopeColumns } from '../scope.js';
import type { MissingRowsOrWhyNot, TableAtEnd, Matching, RecordCounts } from '../strategy.js';
import { HeldKeys } from './held-keys.js';
import { findMissingKeys } from './missing.js';
import { SeenKeys, type SentKeys, halves } from './seen-keys.js';

/** Collects the keys that a stream sends, in case it is a full refresh, and takes them out of the table's hold. */
export class KeyMatching implements Matching {
  /** Made when the first keys come, unless the extract cannot be one that deletes. */
  seen: SeenKeys | undefined;
  /** Decided at the first record, so that the keys are either all there or known not to be. */
  #collects: boolean | undefined;

  constructor(
    private readonly db: Database,
    private readonly extract: Extract,
    private readonly hold: () => Hold | undefined,
  ) {}

  /** Whether `noteSent` needs the keys of records. Ask after the first record. */
  get needsKeys(): boolean {
    return this.#isCollecting || this.hold() !== undefined;
  }

  /** Call it before the records' rows are written, so that no row is ever both loaded and held. */
  async noteSent(table: Table, keys: SentKeys): Promise<void> {
    try {
      await this.#release(table, keys);
      await this.#collect(table, (seen) => seen.add(table, keys));
    } catch (error) {
      // An enum or a domain can refuse a key. Its record is refused when it is written, and the others go on.
      if (!isDataError(error)) throw error;
      if (keys.count === 1) this.extract.hasUnknownRows = true;
      else for (const half of halves(keys)) await this.noteSent(table, half);
    }
  }

  /** As `noteSent`, for skipped records whose rows the fingerprints will most likely show not to be missing. */
  async noteSkipped(table: Table, keys: SentKeys): Promise<void> {
    await this.#release(table, keys);
    await this.#collect(table, (seen) => seen.setAside(table, keys));
  }

  /** For keys that `noteSent` has had, each as its COPY fields. */
  async noteRejected(table: Table, keys: Buffer[]): Promise<void> {
    const { extract } = this;
    extract.hasUnknownRows ||= !(await areReadableKeys(this.db, table, keys));
    if (extract.settings.refreshScope.length > 0 && !extract.hasUnknownRows) await this.seen?.noteRejected(table, keys);
  }

  /** Opening the table again can change the key's type and the fingerprints. */
  async beforeReopen(table: Table): Promise<void> {
    await this.seen?.unpack(table);
  }

  async findMissing(tx: Database, judged: TableAtEnd, written: RecordCounts): Promise<MissingRowsOrWhyNot> {
    if (!this.#isCollecting) return 'unmatched';
    const scope = scopeColumns(judged.table, this.extract.settings.refreshScope);
    const seen = (this.seen ??= new SeenKeys(this.db, judged.table));
    const search = { ...judged, scope, written, hasHold: this.hold() !== undefined };
    return (await findMissingKeys(tx, search, seen)) ?? 'keys-lost';
  }

  drop(): Sql[] {
    return this.seen?.drop() ?? [];
  }

  stop(): void {
    this.seen = undefined;
    this.#collects = false;
  }

  get #isCollecting(): boolean {
    return (this.#collects ??= !this.extract.start.empty && this.extract.canBeWhole);
  }

  async #release(table: Table, keys: SentKeys): Promise<void> {
    if (this.hold()) await this.db.transaction((tx) => new HeldKeys(tx, table).release(keys));
  }

  async #collect(table: Table, send: (seen: SeenKeys) => Promise<void>): Promise<void> {
    if (!this.#isCollecting) return;
    const seen = this.seen ?? new SeenKeys(this.db, table);
    await send(seen);
    this.seen = seen;
  }
}
