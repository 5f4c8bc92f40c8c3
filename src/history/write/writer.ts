import { saveHistoryEntry } from '../../bookkeeping/history.js';
import type { Shortcuts } from '../../config/shortcuts.js';
import type { Versioning } from '../../merge/merge.js';
import type { SchemaChange } from '../../merge/side-table.js';
import type { Round, Staged } from '../../merge/stage.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { lockForChange } from '../../postgres/short-tries.js';
import type { Sql } from '../../postgres/sql.js';
import type { Batch } from '../../rows/batch.js';
import { label } from '../../tables/names.js';
import type { Column } from '../../tables/table.js';
import type { WorkTable } from '../../tables/work-tables.js';
import type { History } from '../history.js';
import { HistorySideTable } from '../side-table.js';
import { StampLog } from '../undo/stamp-log.js';
import { adoptHistory } from './adopt.js';
import { evolveHistory } from './evolve.js';
import { FirstVersions, canCopyVersions } from './first-versions.js';
import { holdLastWords } from './held-last-words.js';
import { createLateRecords, keepLateRecords, lastWordsIn, lateRecords, stageLastWords } from './late-records.js';
import { MovedKeys } from './moved-keys.js';
import { type Writer, versioning, writeVersions } from './versioning.js';

/** Writes a table's history during a load. Each time the table is opened again, a new one takes over. */
export class HistoryWriter extends HistorySideTable implements Writer {
  /** The run number that versions get. It is known once the table is open. */
  mark = 0;
  #firstVersions: FirstVersions | undefined;
  /** A first load makes the indexes last, which is faster than keeping them up. */
  #indexesToMake: Sql[] = [];
  #late: WorkTable | undefined;
  #moved: MovedKeys | undefined;

  constructor(
    private readonly context: { db: Database; shortcuts: Shortcuts },
    history: History,
    readonly loadTime: string,
    previous: HistoryWriter | undefined,
  ) {
    super(history);
    if (!previous) return;
    this.#firstVersions = previous.#firstVersions;
    this.#late = previous.#late;
    this.#moved = previous.#moved;
  }

  /** Whether `afterCopy` can write the versions. */
  get canCopy(): boolean {
    return canCopyVersions(this.history);
  }

  async afterEvolve(tx: Transaction, { found, evolution }: SchemaChange): Promise<Sql[]> {
    const { history } = this;
    const entry = found.entry?.history ?? undefined;
    const unknown = entry ? undefined : found.historyRelation;
    this.mark = unknown ? await adoptHistory(tx, history, unknown, this.loadTime) : evolution.entry.lastMark;
    const before = { entry, relation: found.historyRelation, tableExisted: found.relation !== undefined };
    this.#indexesToMake = await evolveHistory(tx, history, before, evolution, this);
    this.#firstVersions ??= new FirstVersions(tx, evolution.created, this.context.shortcuts.versionsFromRows);
    return [saveHistoryEntry(tx, history.table.id, history.entry)];
  }

  async beforeWrite(way: 'copy' | 'merge'): Promise<void> {
    if (way === 'merge') await this.finishWriting();
  }

  async finishWriting(): Promise<void> {
    if (this.#indexesToMake.length === 0) return;
    await this.context.db.transaction(async (tx) => {
      await lockForChange(tx, [this.history.ref], label(this.history.name));
      await tx.commitWith(this.#indexesToMake);
    });
    this.#indexesToMake = [];
  }

  /** Call it before a merge. Only a stream that `mayBeFullRefresh` needs its late records kept. */
  async prepareForLateRecords({ hadRows, mayBeFullRefresh }: { hadRows: boolean; mayBeFullRefresh: boolean }) {
    const { history } = this;
    const { db } = this.context;
    if (!history.updatedAt) return;
    const moved = hadRows && !this.#moved ? new MovedKeys(db, history.table) : undefined;
    const late = mayBeFullRefresh && !this.#late ? lateRecords(db, history) : undefined;
    await db.together([...(moved?.create(history.table) ?? []), ...(late ? createLateRecords(late, history) : [])]);
    this.#moved ??= moved;
    this.#late ??= late;
  }

  afterCopy(tx: Transaction, batch: Batch, unsent: Sql[]): Promise<Sql[]> {
    return this.#firstVersions!.write(tx, this.history, this, batch, unsent);
  }

  /** What history adds to a merge's plan. With `lastWord`, no record is late. */
  versioning(lastWord: boolean): Versioning {
    return versioning(this.history, this, { lastWord, moved: this.#moved });
  }

  afterMerge(round: Round): Sql[] {
    const { history } = this;
    const versions = [
      ...writeVersions(history, this, round, round.source.partial),
      new StampLog(this.context.db, history).noteMerged(round.planned, this.mark),
    ];
    if (!history.updatedAt) return versions;
    return [
      ...versions,
      ...(this.#moved ? [this.#moved.note(history.table, round)] : []),
      ...(this.#late ? [keepLateRecords(this.#late, history, round.source.columns, round)] : []),
    ];
  }

  /** The late records that a full refresh makes current, if any were kept. `sent` has the key of each of its records. */
  stageLastWords(columns: Column[], sent: Sql): Staged | undefined {
    const { history } = this;
    const { db } = this.context;
    return history.updatedAt && this.#late && stageLastWords(db, history, columns, lastWordsIn(db, history, sent));
  }

  /** Statements that keep the same records with a hold, in place of any earlier hold's. With no `sent`, none was late. */
  holdLastWords(sent: Sql | undefined): Sql[] {
    const { history } = this;
    const { db } = this.context;
    return holdLastWords(db, history, history.updatedAt && this.#late && sent && lastWordsIn(db, history, sent));
  }

  /** Statements that drop what was kept for the refresh, once it is judged. */
  releaseLateRecords(): Sql[] {
    const drops = this.#late ? [this.#late.drop()] : [];
    this.#late = undefined;
    return drops;
  }

  /** Statements that drop all work tables, when the run is done with the table. */
  release(): Sql[] {
    const drops = this.#moved ? [this.#moved.work.drop()] : [];
    this.#moved = undefined;
    return [...drops, ...this.releaseLateRecords()];
  }
}
