// Writes a stream's rows, and all that is kept beside them, by the cheapest way that is right for the table.
import { noteRowsWritten } from '../../bookkeeping/recent-writes.js';
import type { StreamSettings } from '../../config/types.js';
import { type Action, type MergeResult, merge } from '../../merge/merge.js';
import { NewKeys } from '../../merge/new-keys.js';
import { NotAllUpdates, mergeAsUpdates } from '../../merge/plain-updates.js';
import { findRefusedRows } from '../../merge/refusals.js';
import { type Rounds, arrangeRounds, setsEveryColumn } from '../../merge/rounds.js';
import type { SideTable } from '../../merge/side-table.js';
import { type Staged, appendStaged, canCopyDirectly, copyRows, stageRows, withExactRounds } from '../../merge/stage.js';
import { uncounted } from '../../postgres/connection/messages.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { isDatabaseError } from '../../postgres/errors.js';
import type { Sql } from '../../postgres/sql.js';
import type { Refresh } from '../../refresh/refresh.js';
import type { Batch } from '../../rows/batch.js';
import { isOnCitus } from '../../tables/distribution.js';
import type { RunContext } from '../context.js';
import { type HeadStart, HeadStarts, type BatchWrite } from './head-starts.js';
import type { OpenTable } from '../open-table.js';
import type { StreamSummary } from '../summary.js';

export class RowWriter {
  /** Set while the table holds only rows that this run copied in. */
  #copiedKeys: NewKeys | undefined;
  /** A wrong guess costs a batch, so a run makes only one. */
  #expectsUpdates: boolean | 'never' = false;
  /** In a table that we did not make, a column may number the rows in the order in which they are inserted. */
  readonly #madeTable: boolean;
  readonly #headStarts: HeadStarts;

  constructor(
    private readonly context: RunContext,
    private readonly settings: StreamSettings,
    private readonly refresh: Refresh,
    private readonly summary: StreamSummary,
    { start, evolution }: OpenTable,
  ) {
    this.#copiedKeys = start.empty ? new NewKeys() : undefined;
    this.#madeTable = evolution.created;
    this.#headStarts = new HeadStarts(context.second, evolution.table);
  }

  /** Says which batch comes after the one that is being written. */
  announce(open: OpenTable, batch: Batch): void {
    const { table, isIndependent, rowsMayConflict } = open;
    if (batch.rows.length <= this.context.shortcuts.headStart || !isIndependent || rowsMayConflict) return;
    if (table.appended || !table.canonicalKey || this.refresh.newerRows) return;
    this.#headStarts.announce(batch, () => {
      if (!this.#copiedKeys) return this.#asUpdates(open, this.#arrange(open, batch));
      return this.#madeTable ? this.#asCopy(open, batch) : undefined;
    });
  }

  /** Commits the batch's first rows, as a rule all of them, and says how many. */
  async write(open: OpenTable, batch: Batch): Promise<number> {
    const started = await this.#headStarts.take(batch);
    const written = started && (await this.#commit(started.writing, started));
    if (written) return written;

    const copy = this.#asCopy(open, batch);
    if (copy) {
      try {
        for (const side of open.sideTables) await side.beforeWrite?.('copy');
        return await this.#headStarts.during(batch, () => this.#commit(copy));
      } catch (error) {
        // The merge takes a key that came twice, and meets any other trouble again.
        if (!isDatabaseError(error)) throw error;
      }
    }
    this.#copiedKeys = undefined;
    return open.table.appended ? this.#append(open, batch) : this.#mergeRounds(open, batch);
  }

  /** The errors of the rows that the table would refuse, by ordinal. None where only halving the batch is sure. */
  async findRefused({ table, encoder, historyWriter }: OpenTable, batch: Batch): Promise<Map<number, unknown>> {
    const { db, rejectsLeft, shortcuts } = this.context;
    const { onInvalidRecord, hardDelete: removes, skipUnchanged } = this.settings;
    // The search writes no history, and only history knows the values of a row that was removed.
    const needsHistory = historyWriter && removes && batch.rows.some((row) => row.isDelete);
    const isWorthIt = onInvalidRecord === 'reject' && rejectsLeft > 0 && batch.rows.length >= shortcuts.refusalSearch;
    // Some records are not written at all, and so cannot be refused.
    const leavesSomeOut = this.refresh.newerRows !== undefined || this.refresh.matchesValues;
    if (!isWorthIt || needsHistory || leavesSomeOut || isOnCitus(table)) return new Map();
    const options = { removes, skipUnchanged, versioning: historyWriter?.versioning(false), limit: rejectsLeft };
    return findRefusedRows(db, table, encoder.columns, batch, options);
  }

  /** With `lastWord`, no record counts as late. */
  merge(tx: Database, open: OpenTable, staged: Staged, lastWord: boolean): Promise<MergeResult> {
    const { table, historyWriter, sideTables } = open;
    const seen = this.refresh.seenKeys;
    const seenKeys: SideTable[] = seen ? [{ afterMerge: (round) => [seen.noteAdded(table, round)] }] : [];
    return merge(tx, table, staged, {
      removes: this.settings.hardDelete,
      skipUnchanged: this.settings.skipUnchanged,
      versioning: historyWriter?.versioning(lastWord),
      sideTables: [...sideTables, ...seenKeys],
    });
  }

  /** Makes the indexes that a first load puts off. */
  async finish({ sideTables }: OpenTable): Promise<void> {
    await this.#headStarts.rollBack();
    this.#copiedKeys = undefined;
    for (const side of sideTables) await side.finishWriting?.();
  }

  #canCopy({ table, encoder, historyWriter }: OpenTable, batch: Batch): boolean {
    if (batch.rows.length < this.context.shortcuts.directCopy || !canCopyDirectly(table, encoder.columns)) return false;
    if (table.appended) return !this.refresh.matchesValues;
    if (!this.#copiedKeys || historyWriter?.canCopy === false || this.refresh.newerRows) return false;
    return !batch.rows.some((row) => row.isDelete) && this.#copiedKeys.admit(batch);
  }

  #asCopy(open: OpenTable, batch: Batch): BatchWrite | undefined {
    if (!this.#canCopy(open, batch)) return undefined;
    const { table, encoder, sideTables } = open;
    const write = async (tx: Transaction) => {
      let rest = [copyRows(table, encoder.columns, batch)];
      for (const side of sideTables) rest = (await side.afterCopy?.(tx, batch, rest)) ?? rest;
      return allInserted(batch.rows.length, rest);
    };
    return { batch, records: batch.rows.length, write };
  }

  #asUpdates(open: OpenTable, rounds: Rounds): BatchWrite | undefined {
    const { table, historyWriter, sideTables } = open;
    if (this.#expectsUpdates !== true || historyWriter) return undefined;
    if (rounds.count > 1 || !table.canonicalKey || !rounds.rows.every(setsEveryColumn)) return undefined;
    return this.#staged(open, rounds, (tx, staged) =>
      mergeAsUpdates(tx, table, staged, sideTables).catch((error: unknown) => {
        if (error instanceof NotAllUpdates) this.#expectsUpdates = 'never';
        throw error;
      }),
    );
  }

  #append(open: OpenTable, batch: Batch): Promise<number> {
    const { table, encoder } = open;
    const { refresh } = this;
    const write = async (tx: Transaction) => {
      const staged = stageRows(tx, table, encoder.columns, batch);
      const note = noteRowsWritten(tx, table.id, this.context.run.number);
      if (!refresh.matchesValues) return allInserted(batch.rows.length, [...appendStaged(table, staged), note]);
      return allInserted(await refresh.appendUnmatched(tx, staged), [staged.stage.drop(), note]);
    };
    return this.#commit({ batch, records: batch.rows.length, write });
  }

  async #mergeRounds(open: OpenTable, batch: Batch): Promise<number> {
    const { historyWriter, sideTables, start } = open;
    for (const side of sideTables) await side.beforeWrite?.('merge');
    await historyWriter?.prepareForLateRecords({ hadRows: !start.empty, mayBeFullRefresh: !!this.refresh.seenKeys });

    const rounds = this.#arrange(open, batch);
    const updates = this.#asUpdates(open, rounds);
    if (updates) {
      try {
        return await this.#headStarts.during(batch, () => this.#commit(updates));
      } catch (error) {
        if (!(error instanceof NotAllUpdates)) throw error;
      }
    }
    return this.#commit(this.#staged(open, rounds, (tx, staged) => this.merge(tx, open, staged, false)));
  }

  #arrange({ historyWriter }: OpenTable, batch: Batch): Rounds {
    return arrangeRounds(batch, !historyWriter && this.settings.skipUnchanged);
  }

  #staged(open: OpenTable, rounds: Rounds, mergeStaged: (tx: Transaction, staged: Staged) => Promise<MergeResult>) {
    const count = rounds.rows.length;
    const write = async (tx: Transaction) => {
      const result = await mergeStaged(tx, await withExactRounds(tx, open.table, this.#stage(tx, open, rounds)));
      const updated = result.counts.get('updated') ?? 0;
      const wereAllUpdates = updated === count && count >= this.context.shortcuts.plainUpdates;
      if (this.#expectsUpdates !== 'never') this.#expectsUpdates = wereAllUpdates;
      result.counts.set('updated', updated + rounds.hiddenUpdates);
      return result;
    };
    return { batch: rounds, records: rounds.covered, write };
  }

  /** Stages the rows, less those that would undo what another run wrote meanwhile. */
  #stage(tx: Database, { table, encoder, declaration, historyWriter }: OpenTable, batch: Batch): Staged {
    const staged = stageRows(tx, table, encoder.columns, batch);
    const names = [historyWriter?.versions.orderedBy, declaration.replicationKey];
    const orderedBy = table.data.filter(
      ({ name, codec }) => names.includes(name) && !codec.valueType.startsWith('json'),
    );
    return this.refresh.newerRows?.leaveAlone(table, staged, orderedBy) ?? staged;
  }

  /** Says how many records were written. A transaction that has `started` may turn out to write none. */
  async #commit({ batch, records, write }: BatchWrite, started?: HeadStart): Promise<number> {
    let committed: (() => void) | undefined;
    const last = ({ counts, rest }: MergeResult) => {
      const memory = this.refresh.afterRows(batch, counts.get('inserted') ?? 0);
      committed = memory.committed;
      return [...rest, memory.statement].map(uncounted);
    };
    const whole = async (tx: Transaction) => {
      const result = await write(tx);
      await tx.commitWith(last(result));
      return result;
    };
    const result = await (started?.commit(last) ?? this.context.db.transaction(whole));
    if (!result) return 0;
    committed!();
    this.summary.unchanged += records;
    for (const [action, count] of result.counts) {
      this.summary.unchanged -= count;
      this.summary[action] += count;
    }
    return records;
  }
}

const allInserted = (rows: number, rest: Sql[]): MergeResult => ({
  counts: new Map<Action, number>([['inserted', rows]]),
  rest,
});
