import { type Hold, noteRefreshApplied, saveHold, stopExpectingFinalize } from '../bookkeeping/holds.js';
import { noteRowsWritten } from '../bookkeeping/recent-writes.js';
import { type RefreshMemory, saveMemory } from '../bookkeeping/refresh-memory.js';
import { logRefreshTime } from '../bookkeeping/run-writes.js';
import type { Run } from '../bookkeeping/runs.js';
import type { StreamSettings } from '../config/types.js';
import type { NewerRows } from '../merge/overlap.js';
import type { Staged } from '../merge/stage.js';
import type { Database, Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { Batch } from '../rows/batch.js';
import type { RowEncoder } from '../rows/row-encoder.js';
import type { Declaration } from '../schema/declaration.js';
import type { Evolution } from '../tables/evolve.js';
import type { Table } from '../tables/table.js';
import { dropHold } from './holds.js';
import { KeyMatching } from './keyed/key-matching.js';
import type { SeenKeys, SentKeys } from './keyed/seen-keys.js';
import { ValueMatching } from './keyless/value-matching.js';
import { type ExtractEnd, Extract } from './proof/extract.js';
import { type Outcome, decide, guardStops } from './proof/outcome.js';
import type { StreamWatch } from './proof/stream-watch.js';
import { type Verdict, judge } from './proof/verdict.js';
import type { RefreshStart } from './start.js';
import type { DeleteTarget, TableAtEnd, Matching, MissingRows, RecordCounts } from './strategy.js';

/** The table as it is at the moment. A new SCHEMA can change it during a run. */
export interface RefreshedTable extends DeleteTarget {
  declaration: Declaration;
  evolution: Evolution;
  encoder: RowEncoder;
  start: RefreshStart;
  newer: NewerRows | undefined;
}

/** The records that a stream took in between two commits. */
interface SentRecords {
  batch: Batch;
  keys: SentKeys;
  skippedKeys: SentKeys;
  rejectedKeys: Buffer[];
}

/** What the last step of a refresh decided, and the statements that are left to commit. */
interface Settled {
  outcome: Outcome;
  hold: Hold | undefined;
  statements: Sql[];
  /** With no key: records that had matched a row, and were added after all. */
  readded: number;
}

/** Stands in for a search of a table that was empty. */
const NONE_MISSING: MissingRows = {
  count: 0,
  lost: 0,
  live: 0,
  terms: {},
  anyAbove: () => Promise.resolve(false),
  apply: () => Promise.resolve(),
  hold: () => [],
  cleanUp: [],
};

/** Takes one extract of a stream from its first record to its deletes, in case it is a full refresh. */
export class Refresh {
  readonly extract: Extract;
  readonly start: RefreshStart;
  private readonly byKey: KeyMatching;
  private readonly byValue: ValueMatching;
  #open: RefreshedTable;
  #hold: Hold | undefined;
  #inserted = 0;
  /** Set once the extract is judged. */
  #unapplied: RefreshMemory['unapplied'] | undefined;
  /** The memory as it was last committed. */
  #saved: string;

  constructor(
    private readonly db: Database,
    private readonly run: Run,
    private readonly settings: StreamSettings,
    watch: StreamWatch,
    open: RefreshedTable,
  ) {
    const { declaration, table, start } = open;
    const key = table.appended ? [] : table.key.map(({ codec }) => codec);
    this.start = start;
    this.#open = open;
    this.#hold = start.hold;
    this.#saved = JSON.stringify(start.memory);
    this.extract = new Extract(watch, settings, declaration, start, key);
    this.byKey = new KeyMatching(db, this.extract, () => this.#hold);
    const hold = { get: () => this.#hold, forget: () => (this.#hold = undefined) };
    const isNewer = open.newer ? open.newer.includesKeyless(open.evolution, 'stored') : sql`false`;
    this.byValue = new ValueMatching(db, this.extract, hold, isNewer);
  }

  /** The rows that other runs wrote meanwhile, if this extract may be older than they are. Ask after its first record. */
  get newerRows(): NewerRows | undefined {
    const { newer } = this.#open;
    return newer && this.extract.outlook !== 'partial' ? newer : undefined;
  }

  /** Whether `beforeBatch` needs the key of each record. Ask after the first record. */
  get needsKeys(): boolean {
    return !this.#open.table.appended && this.byKey.needsKeys;
  }

  /** The keys that the extract has carried so far, if it has a key and may be a full refresh. */
  get seenKeys(): SeenKeys | undefined {
    return this.byKey.seen;
  }

  /** With no key: records are compared with the stored rows, so they must be written by `appendUnmatched`. */
  get matchesValues(): boolean {
    return this.byValue.isMatching;
  }

  /** Whether this STATE must wait for the verdict. */
  holdsBack(state: string): boolean {
    return this.byValue.holdsBack(state);
  }

  /** Call it before the batch's rows are written. */
  async beforeBatch(table: Table, { batch, keys, skippedKeys, rejectedKeys }: SentRecords): Promise<void> {
    const { byKey, byValue } = this;
    if (keys.count > 0) await byKey.noteSent(table, keys);
    if (skippedKeys.count > 0) await byKey.noteSkipped(table, skippedKeys);
    if (rejectedKeys.length > 0) await byKey.noteRejected(table, rejectedKeys);
    if (table.appended) await byValue.beforeRows(table, batch);
  }

  /** For rows of that batch that Postgres refused. Each of `keys` is the COPY fields of one. */
  async noteRefused(table: Table, keys: Buffer[]): Promise<void> {
    if (table.appended) this.extract.hasUnknownRows = true;
    else await this.byKey.noteRejected(table, keys);
  }

  /** Adds the staged records that match no stored row, and says how many. */
  appendUnmatched(tx: Transaction, staged: Staged): Promise<number> {
    return this.byValue.append(tx, staged);
  }

  /** Call it before the table is opened for `next`. All that was taken in must be written first. */
  async beforeReopen(next: Declaration): Promise<void> {
    const { table } = this.#open;
    const matching = this.#matching;
    if (next.key.length === table.key.length) return matching.beforeReopen(table);
    // What was matched so far was matched without the key's new columns.
    this.extract.hasUnknownRows ||= this.extract.watch.records > 0;
    await this.db.transaction((tx) => tx.commitWith([...matching.drop(), ...(this.#hold ? dropHold(tx, table) : [])]));
    this.#hold = undefined;
    if (this.extract.hasUnknownRows) for (const each of [this.byKey, this.byValue]) each.stop();
  }

  async afterReopen(open: RefreshedTable, keyChanged: boolean): Promise<void> {
    this.#open = open;
    this.extract.declared = open.declaration;
    if (keyChanged) this.extract.forgetKeys();
    await this.#matching.afterReopen?.(open.table);
  }

  /** A statement for the transaction that writes a batch, in case the run goes no further. Then call `committed`. */
  afterRows(batch: Batch, inserted: number): { statement: Sql; committed: () => void } {
    const memory = this.#memory(this.extract.learnt(), inserted);
    return {
      statement: saveMemory(this.db, this.#open.table.id, memory),
      committed: () => {
        this.#saved = JSON.stringify(memory);
        this.#inserted += inserted;
        this.byValue.noteCommitted(batch);
      },
    };
  }

  /** For a batch that wrote no row. The next run may still go on from its STATE, and must be known for that. */
  async saveLearnt(): Promise<void> {
    const memory = this.#memory(this.extract.learnt(), 0);
    const json = JSON.stringify(memory);
    if (json !== this.#saved) await this.db.together([saveMemory(this.db, this.#open.table.id, memory)]);
    this.#saved = json;
  }

  /**
   * Judges the extract, and applies or holds its deletes. All that was taken in must be written first. `alsoApply` runs
   * in the transaction that applies them, and `alsoCommit` goes with its commit.
   */
  async conclude(
    end: ExtractEnd,
    { hints, written }: { hints: TableAtEnd['hints']; written: RecordCounts },
    {
      alsoApply,
      alsoCommit,
    }: { alsoApply: (tx: Transaction) => Promise<void>; alsoCommit: (outcome: Outcome) => Sql[] },
  ): Promise<Pick<Settled, 'outcome' | 'readded'>> {
    const { db, extract, run } = this;
    const matching = this.#matching;
    const verdict = await this.#judge(end);
    const wasCut = end.interrupted || (extract.watch.hasUnnamedVersion && !end.tapSucceeded);
    const { settled, memory } = await db.transaction(async (tx) => {
      const settled = await this.#settle(tx, verdict, { ...this.#open, hints }, written, { ...end, wasCut });
      const { outcome, readded } = settled;
      if (outcome.kind === 'applied') await alsoApply(tx);
      const learnt = extract.memoryAfter(outcome, end, run.number);
      const isAccountedFor = outcome.kind === 'applied' || (outcome.kind === 'partial' && !wasCut);
      const memory = { ...this.#memory(learnt, readded), ...(isAccountedFor && { unapplied: learnt.unapplied }) };
      const save = saveMemory(tx, this.#open.table.id, memory);
      await tx.commitWith([...settled.statements, ...alsoCommit(outcome), ...matching.drop(), save]);
      return { settled, memory };
    });
    extract.conclude(settled.outcome, end, run.number);
    for (const each of [this.byKey, this.byValue]) each.stop();
    if (!wasCut || settled.readded > 0) this.byValue.hasUnsettledMatches = false;
    this.#hold = settled.hold;
    this.#inserted += settled.readded;
    this.#unapplied = memory.unapplied;
    this.#saved = JSON.stringify(memory);
    return settled;
  }

  /** Leaves nothing behind, however the run ended, and remembers how far it got. Says how many rows it added. */
  async close(): Promise<number> {
    const { db, byValue } = this;
    const readded = byValue.isMatching ? await db.transaction((tx) => this.#addMatchedRecords(tx, true)) : 0;
    this.#inserted += readded;
    await this.saveLearnt();
    this.#unapplied ??= byValue.unapplied(this.#inserted);
    await db.together(this.#matching.drop());
    this.#matching.stop();
    return readded;
  }

  get #matching(): Matching {
    return this.#open.table.appended ? this.byValue : this.byKey;
  }

  /** Records under an applied version may be new events, but not if they are exactly the table's rows. */
  async #judge(end: ExtractEnd): Promise<Verdict> {
    const evidence = this.extract.evidence(end);
    const isReplay = this.extract.mayBeReplay && (await this.byValue.equalsTable());
    return judge(isReplay ? { ...evidence, versionIsNew: true } : evidence);
  }

  /** `learnt`, with what the records did to the table. `more` rows are about to be inserted. */
  #memory(learnt: RefreshMemory, more: number): RefreshMemory {
    const inserted = this.#inserted + more;
    const unapplied = this.#unapplied ?? this.byValue.unapplied(inserted);
    return { ...learnt, rows: this.start.memory.rows + inserted, unapplied };
  }

  async #addMatchedRecords(tx: Transaction, wasCut: boolean): Promise<number> {
    const { table, encoder } = this.#open;
    const added = await this.byValue.addMatchedRecords(tx, encoder.metadata.columns, wasCut);
    if (added > 0) await tx.together([noteRowsWritten(tx, table.id, this.run.number)]);
    return added;
  }

  async #settle(
    tx: Transaction,
    verdict: Verdict,
    judged: TableAtEnd,
    written: RecordCounts,
    { tapSucceeded, wasCut }: ExtractEnd & { wasCut: boolean },
  ): Promise<Settled> {
    const { extract, run, settings, start } = this;
    const { table } = judged;
    const skipped = async (outcome: Outcome, statements: Sql[] = []): Promise<Settled> => {
      const mayBeEvents = outcome.kind === 'partial' || extract.mayBeIncremental;
      const readded = mayBeEvents ? await this.#addMatchedRecords(tx, wasCut) : 0;
      return { outcome, hold: this.#hold, statements, readded };
    };
    if (verdict.kind === 'broken' || verdict.kind === 'partial') return skipped(verdict);
    const missing = start.empty ? NONE_MISSING : await this.#matching.findMissing(tx, judged, written);
    if (typeof missing === 'string') return skipped({ kind: 'broken', why: missing });

    const { count, lost } = missing;
    if (extract.lacksTooMany(count, missing.live)) return skipped({ kind: 'partial', why: 'no-sign' }, missing.cleanUp);
    const restsOnOrder = verdict.kind === 'finished' && verdict.proof === 'rising-keys';
    const anyAboveLastKey = restsOnOrder && count > 0 && (await missing.anyAbove(extract.keys));
    const guard = extract.guardTerms(missing.live);
    const outcome = decide(verdict, { missing: count, lost, anyAboveLastKey }, guard, tapSucceeded);
    const deletion = { loadTime: run.loadTime, removes: settings.hardDelete || settings.loadMethod === 'overwrite' };
    const isCutShort = outcome.kind === 'held' && outcome.why === 'cut-short';
    // No runner goes on to `finalize` after a crash, which says nothing of its habit.
    const statements = start.expectsFinalize && !isCutShort ? [stopExpectingFinalize(tx, table.id)] : [];

    if (outcome.kind === 'held') {
      const stoppedThereTwice = isCutShort && extract.stopsWhereItLastDid;
      const terms = { ...deletion, ...guard, ...missing.terms, stoppedThereTwice };
      const hold = { tableId: table.id, run: run.number, reason: outcome.why, terms };
      statements.push(...missing.hold(guardStops(lost, guard)), saveHold(tx, hold), ...missing.cleanUp);
      return { outcome, hold, statements, readded: 0 };
    }
    if (count > 0) {
      await missing.apply(deletion);
      statements.push(logRefreshTime(tx, run.number, table, run.loadTime));
    }
    if (this.#hold) statements.push(...dropHold(tx, table));
    statements.push(noteRefreshApplied(tx, table.id, run.loadTime), ...missing.cleanUp);
    return { outcome, hold: undefined, statements, readded: 0 };
  }
}
