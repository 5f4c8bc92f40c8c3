import { InputError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import type { Outlook } from '../fingerprints/cache.js';
import { explain } from '../postgres/errors.js';
import type { Sql } from '../postgres/sql.js';
import type { ExtractEnd } from '../refresh/proof/extract.js';
import type { StreamWatch } from '../refresh/proof/stream-watch.js';
import { Refresh } from '../refresh/refresh.js';
import { circumstancesOf, reportOutcome } from '../refresh/report.js';
import type { RecordCounts } from '../refresh/strategy.js';
import { type Batch, FIELDS_OFFSET, returnBuffer } from '../rows/batch.js';
import type { RecordTransform } from '../rows/record-transform.js';
import type { Declaration } from '../schema/declaration.js';
import { describeChanges } from '../tables/describe-changes.js';
import { label } from '../tables/names.js';
import { unlockTable } from '../tables/writer-lock.js';
import { type Reject, storeRejects } from '../bookkeeping/rejects.js';
import type { RunContext } from './context.js';
import { Intake } from './intake.js';
import { type OpenRequest, type OpenTable, openTable } from './open-table.js';
import type { PendingWork } from './pending-work.js';
import { type BatchTarget, type Refusal, writeOrReject } from './write/refused-rows.js';
import { giveLastWord, holdLastWords } from './write/last-words.js';
import { RowWriter } from './write/row-writer.js';
import { type StreamSummary, newStreamSummary, noteOutcome } from './summary.js';

/** A stream with more records than this gains little from a group, and would hold up the others. */
const MAX_RECORDS_TO_SHARE = 1000;

/**
 * One stream, for as long as a run has its table. Its async methods use the database, so the caller runs them one at
 * a time.
 */
export class StreamLoad {
  readonly summary: StreamSummary;
  readonly refresh: Refresh;
  readonly intake: Intake;
  stoppedByGuard: boolean;
  /** Other runs may write the table. If the stream goes on, it needs `openAfresh`. */
  isReleased = false;
  readonly #writer: RowWriter;
  /** What the summary had counted before this load of the table. */
  readonly #earlier: RecordCounts;
  /** The rows that were live before the run, if loading the fingerprints counted them. */
  #liveBefore: number | undefined;

  private constructor(
    readonly context: RunContext,
    readonly settings: StreamSettings,
    watch: StreamWatch,
    open: OpenTable,
    /** The stream map's transforms, kept for when the table is opened again. */
    public transforms: RecordTransform[] | undefined,
    earlier?: StreamLoad,
  ) {
    this.summary = earlier?.summary ?? newStreamSummary(open.declaration.stream, label(open.table));
    this.summary.schemaChanges = [...this.summary.schemaChanges, ...describeChanges(open.evolution)];
    context.loadLog.follow(open.table, this.summary);
    this.stoppedByGuard = earlier?.stoppedByGuard ?? false;
    this.#earlier = { ...this.summary };
    this.refresh = new Refresh(context.db, { ...context.run, loadTime: open.loadTime }, settings, watch, open);
    this.intake = new Intake(context, settings, this.refresh, this.summary, open);
    this.#writer = new RowWriter(context, settings, this.refresh, this.summary, open);
  }

  static async open(context: RunContext, request: OpenRequest, watch: StreamWatch, earlier?: StreamLoad) {
    const open = await explained(context, request.declaration.stream, openTable(context, request));
    return new StreamLoad(context, request.settings, watch, open, request.transforms, earlier);
  }

  /** For a table that was opened ahead of its stream. */
  static of(context: RunContext, open: OpenTable, request: OpenRequest, watch: StreamWatch): StreamLoad {
    return new StreamLoad(context, request.settings, watch, open, request.transforms);
  }

  /** Whether its work may share transactions with that of other streams, and so be rolled back and run again. */
  get canShare(): boolean {
    const { summary, refresh } = this;
    const { isIndependent, fingerprints, table } = this.intake.open;
    if (!this.context.usesGroups || !isIndependent || summary.records > MAX_RECORDS_TO_SHARE) return false;
    // Skipped keys, late records and matching by value all keep counts in memory during their transactions.
    const matchesByValue = table.appended && (refresh.matchesValues || refresh.extract.outlook !== 'partial');
    return !fingerprints.isLoaded && summary.late === 0 && (!matchesByValue || refresh.start.empty);
  }

  /** Gets the table afresh, for a stream that goes on after its refresh. All that was taken in must be written first. */
  async openAfresh(watch: StreamWatch, declaration = this.intake.open.declaration): Promise<StreamLoad> {
    const { context, settings, transforms } = this;
    await explained(this.context, declaration.stream, this.release());
    return StreamLoad.open(context, { declaration, settings, transforms }, watch, this);
  }

  /** For a new SCHEMA, or a value that needs a wider column. All that was taken in must be written first. */
  reopen(declaration: Declaration, needed?: ReadonlyMap<string, string>): Promise<void> {
    return explained(this.context, declaration.stream, this.#reopen(declaration, needed));
  }

  /** Whether a record with this version is the first of another extract. A child may open a version for each parent. */
  isEndedBy(activateVersion: string | undefined): boolean {
    const { extract } = this.refresh;
    return extract.watch.isEndedBy(activateVersion) && !extract.isChild;
  }

  /** Counts a record of that size, and says whether it is time to `loadFingerprints`. */
  countRecord(bytes: number): boolean {
    return this.intake.open.fingerprints.countRecord(bytes, this.#outlook);
  }

  /** Every batch that was handed over must be written first. */
  async loadFingerprints(): Promise<void> {
    const { intake, summary } = this;
    const liveRows = await explained(
      this.context,
      summary.stream,
      intake.open.fingerprints.load(intake.pending.batch.rows),
    );
    this.#liveBefore = liveRows - this.#written.inserted - this.#written.returned;
  }

  /** Says which work is to be written next. Unlike the other methods, it may be called while a write is under way. */
  announce({ open, batch }: PendingWork): void {
    this.#writer.announce(open, batch);
  }

  write(work: PendingWork): Promise<void> {
    return explained(this.context, this.summary.stream, this.#write(work));
  }

  /** Decides what the stream's missing rows are. All that was taken in must be written first. */
  async judge(end: ExtractEnd): Promise<void> {
    const { summary, refresh, context } = this;
    const { open } = this.intake;
    await this.#writer.finish(open);
    const circumstances = circumstancesOf(refresh.extract, end);
    const hints = { ...open.fingerprints.release(), liveBefore: this.#liveBefore };
    const stream = { open, refresh, summary };
    // The transaction may be run twice.
    let drops: Sql[] | undefined;
    const concluding = refresh.conclude(
      end,
      { hints, written: this.#written },
      {
        alsoApply: (tx) => giveLastWord(tx, stream, (staged) => this.#writer.merge(tx, open, staged, true)),
        alsoCommit: ({ kind }) => [
          ...(kind === 'held' ? holdLastWords(stream) : []),
          ...(drops ??= open.historyWriter?.releaseLateRecords() ?? []),
        ],
      },
    );
    const { outcome, readded } = await explained(this.context, summary.stream, concluding);
    this.#countReadded(readded);
    const why = reportOutcome(context.log, outcome, circumstances, {
      stream: summary.stream,
      table: summary.table,
      run: this.settings.copiesIn ? undefined : context.run.number,
      runIsAsked: context.settings.fullRefreshAsked,
      expectsFinalize: refresh.start.expectsFinalize,
    });
    noteOutcome(summary, outcome, why);
    if (outcome.kind === 'applied' || outcome.kind === 'held')
      this.stoppedByGuard = outcome.kind === 'held' && outcome.refused;
  }

  /** Leaves nothing behind, however the run ended. */
  async close(): Promise<void> {
    if (!this.isReleased) await this.#close([]);
  }

  /** As `close`, and lets other runs have the table. */
  async release(): Promise<void> {
    if (this.isReleased) return;
    await this.#close([this.context.loadLog.noteReleased(this.summary.stream), unlockTable(this.intake.open.table)]);
    this.isReleased = true;
  }

  async #close(last: Sql[]): Promise<void> {
    const { open } = this.intake;
    await this.#writer.finish(open);
    this.#countReadded(await this.refresh.close());
    await this.context.db.together([...(open.historyWriter?.release() ?? []), ...last]);
  }

  async #reopen(declaration: Declaration, needed: ReadonlyMap<string, string> | undefined): Promise<void> {
    const { context, settings, intake, transforms } = this;
    const previous = intake.open;
    await this.refresh.beforeReopen(declaration);
    // History's work tables lack the columns that the key gains.
    if (declaration.key.length > previous.table.key.length) {
      await context.db.together(previous.historyWriter?.release() ?? []);
      await this.#writer.finish(previous);
    }
    const open = await openTable(context, { declaration, settings, previous, needed, transforms });
    previous.fingerprints.release();
    this.summary.schemaChanges = [...this.summary.schemaChanges, ...describeChanges(open.evolution)];
    intake.open = open;
    await this.refresh.afterReopen(open, open.evolution.keyChanged);
  }

  get #written(): RecordCounts {
    const since = (count: keyof RecordCounts) => this.summary[count] - this.#earlier[count];
    return { inserted: since('inserted'), returned: since('returned'), deleted: since('deleted') };
  }

  /** For records of a stream with no key that matched a row, and were added after all. */
  #countReadded(rows: number): void {
    this.summary.unchanged -= rows;
    this.summary.inserted += rows;
  }

  readonly #outlook = (): Outlook => {
    const { settings } = this;
    const { extract, start } = this.refresh;
    const { logBased, incremental } = this.intake.open.declaration;
    const storedRows = start.empty ? 0 : Math.max(1, start.memory.rows);
    if (extract.position !== 'none' && !extract.canBeWhole) return { storedRows, coverage: 'fromBookmark' };
    const looksWhole = settings.fullRefresh === true || (extract.watch.activateVersion !== undefined && !incremental);
    const isWhole = looksWhole && !logBased && settings.refreshScope.length === 0;
    return { storedRows, coverage: isWhole ? 'wholeTable' : 'unknown' };
  };

  async #write(work: PendingWork): Promise<void> {
    const { open, batch, rejects, blocks } = work;
    const { db, run } = this.context;
    await this.refresh.beforeBatch(open.table, work);
    await storeRejects(db, open.entry, run.number, rejects);
    if (batch.rows.length === 0) await this.refresh.saveLearnt();
    const target: BatchTarget = {
      write: (rows) => this.#writer.write(open, rows),
      findRefused: (rows) => this.#writer.findRefused(open, rows),
      reject: (refusals) => this.#reject(open, batch, refusals),
    };
    await blocks?.saveReleased();
    await writeOrReject(target, batch);
    await blocks?.saveInherited(this.refresh.newerRows);
    returnBuffer(batch.buffer);
    await this.context.loadLog.saveProgressIfDue();
  }

  async #reject({ entry, table }: OpenTable, { buffer }: Batch, refusals: Refusal[]): Promise<void> {
    const { context, summary } = this;
    const rejects: Reject[] = [];
    for (const { row, reason, column } of refusals) {
      const { file, line, source } = row.origin;
      const at = { stream: summary.stream, file, line, column };
      if (this.settings.onInvalidRecord === 'fail') {
        throw new InputError(at, reason, 'Fix the record or the table, or set on_invalid_record to reject.');
      }
      context.countReject(at, reason);
      summary.rejected++;
      if (source) rejects.push({ lineNumber: line, reason, source });
    }
    const keys = refusals.map(({ row }) => buffer.bytes.subarray(row.start + FIELDS_OFFSET, row.keyEnd));
    await this.refresh.noteRefused(table, keys);
    await storeRejects(context.db, entry, context.run.number, rejects);
  }
}

function explained<T>({ loadLog }: RunContext, stream: string, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw loadLog.blame(stream, explain(error, `load stream ${stream}`));
  });
}
