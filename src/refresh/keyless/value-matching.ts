import { createHash } from 'node:crypto';
import type { Hold } from '../../bookkeeping/holds.js';
import type { RefreshMemory } from '../../bookkeeping/refresh-memory.js';
import type { Staged } from '../../merge/stage.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type Batch, FIELDS_OFFSET } from '../../rows/batch.js';
import { SYNC_STARTED_AT } from '../../schema/sdc-columns.js';
import type { Column, Table } from '../../tables/table.js';
import { dropHold } from '../holds.js';
import { type Extract, deletesMissingRows } from '../proof/extract.js';
import { State } from '../proof/state.js';
import type { MissingRowsOrWhyNot, TableAtEnd, Matching } from '../strategy.js';
import { Tally } from './tally.js';

/** Matches the records of a stream with no key by their values, if it looks like a full refresh when it begins. */
export class ValueMatching implements Matching {
  #tally: Tally | undefined;
  #outlook: Extract['outlook'] | undefined;
  /** Some records matched a row and were not added, and it is not yet known whether they must be. */
  hasUnsettledMatches = false;

  /** `isNewer`: whether another run added the row `stored` after this one began. Undefined if that cannot be told. */
  constructor(
    private readonly db: Database,
    private readonly extract: Extract,
    private readonly hold: { get(): Hold | undefined; forget(): void },
    private readonly isNewer: Sql | undefined,
  ) {}

  /** Whether batches must go through `append`. */
  get isMatching(): boolean {
    return this.#tally !== undefined;
  }

  /** Call it before each batch is written. */
  async beforeRows(table: Table, { buffer, rows: [first] }: Batch): Promise<void> {
    const { extract } = this;
    if (this.#outlook || !first || !deletesMissingRows(extract.settings)) return;
    const values = buffer.bytes.subarray(first.start + FIELDS_OFFSET, first.dataEnd);
    extract.keys.noteFirstRow(createHash('sha256').update(values).digest().readUIntBE(0, 6));
    this.#outlook = extract.start.empty ? 'partial' : extract.outlook;
    if (this.#outlook === 'partial') return;

    // A hold of format 1 is on all earlier rows, and cannot let go of those that this extract carries.
    const isOutdated = this.hold.get()?.terms.keyless?.sync !== undefined;
    const { refreshScope } = extract.settings;
    const tally = new Tally(this.db, table, refreshScope);
    await this.db.transaction((tx) =>
      tally.begin(tx, this.isNewer ?? sql`false`, isOutdated ? dropHold(tx, table) : []),
    );
    if (isOutdated) this.hold.forget();
    this.#tally = tally;
  }

  /** Inserts the staged records that match no row, and says how many. */
  async append(tx: Database, staged: Staged): Promise<number> {
    const inserted = await this.#tally!.append(tx, staged, this.hold.get() !== undefined);
    this.hasUnsettledMatches ||= inserted < staged.count;
    return inserted;
  }

  /** Whether records would be lost if this STATE went out and the run were killed. */
  holdsBack(state: string): boolean {
    return this.hasUnsettledMatches && this.extract.mayResumeFrom(new State(state));
  }

  noteCommitted(batch: Batch): void {
    this.#tally?.noteCommitted(batch);
  }

  async beforeReopen(): Promise<void> {
    await this.#tally?.keepSamples();
  }

  async afterReopen(table: Table): Promise<void> {
    await this.#tally?.follow(table);
  }

  /** Whether each record matched a row, and no row is left over. */
  async equalsTable(): Promise<boolean> {
    return (await this.#tally?.isEven()) ?? false;
  }

  async findMissing(tx: Database, { table }: TableAtEnd): Promise<MissingRowsOrWhyNot> {
    const { settings, start } = this.extract;
    if (!this.isNewer) return 'overlapped';
    if (this.#outlook === 'partial') return 'unmatched';
    // No row was written, so nothing has been counted yet.
    if (!this.#tally || !this.#outlook) {
      this.#tally = new Tally(this.db, table, settings.refreshScope);
      await this.#tally.begin(tx, this.isNewer, []);
    }
    return (await this.#tally.findMissing(tx, start.memory.unapplied)) ?? 'keys-lost';
  }

  /**
   * For an extract that has not proved whole: its records may be new events that only look like stored rows, so those
   * that matched are added after all. A refresh that was merely `cut` adds no copies. Says how many rows it added.
   */
  async addMatchedRecords(tx: Database, metadata: Column[], cut: boolean): Promise<number> {
    const { start, watch } = this.extract;
    if (!this.#tally || (cut && (this.#outlook === 'whole' || start.memory.wasWhole))) return 0;
    const version = /^\d{1,18}$/.test(watch.recordVersion ?? '') ? watch.recordVersion! : null;
    const values: Record<string, Sql | undefined> = {
      _sdc_received_at: sql`now()`,
      _sdc_batched_at: sql`now()`,
      _sdc_sequence: sql`${Date.now()}::bigint`,
      _sdc_table_version: sql`${version}::bigint`,
      [SYNC_STARTED_AT]: sql`${start.memory.lastSync}::bigint`,
    };
    const known = metadata.flatMap((column) => (values[column.name] ? [[column, values[column.name]!] as const] : []));
    return this.#tally.addMatchedRecords(tx, new Map(known));
  }

  /** What to remember of a refresh that `added` rows and is not applied, or not yet. */
  unapplied(added: number): RefreshMemory['unapplied'] {
    const { start, watch } = this.extract;
    const before = start.memory.unapplied;
    return this.#tally ? { added: before.added + added, records: Math.max(before.records, watch.records) } : before;
  }

  drop(): Sql[] {
    return this.#tally?.drop() ?? [];
  }

  stop(): void {
    this.#tally = undefined;
    this.#outlook = 'partial';
  }
}
