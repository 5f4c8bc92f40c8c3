// Postgres writes a batch with one core. So while the first connection writes one, the second may start on the next.
// That transaction commits in its turn, or is rolled back, and its batch is then written as if it had never begun.
import type { MergeResult } from '../../merge/merge.js';
import { haveOwnKeys } from '../../merge/new-keys.js';
import { CopyIn } from '../../postgres/copy/copy-in.js';
import type { Transaction } from '../../postgres/database.js';
import type { SecondConnection } from '../../postgres/second-connection.js';
import type { Sql } from '../../postgres/sql.js';
import type { Batch } from '../../rows/batch.js';
import type { TableName } from '../../tables/names.js';
import { writeUnderFirstLock } from '../../tables/writer-lock.js';

/** Postgres cannot see that the second connection waits for the first, and so would miss a deadlock through a third. */
export const MAX_WAIT_MILLIS = 5000;

/** One transaction, which `write` fills with the rows of a batch's first `records`. */
export interface BatchWrite {
  batch: Batch;
  records: number;
  write: (tx: Transaction) => Promise<MergeResult>;
}

type LastStatements = (result: MergeResult) => Sql[];

class GaveUp extends Error {}

export class HeadStart {
  wasRolledBack = false;
  readonly #ended: Promise<MergeResult | undefined>;
  #onTurn!: (last: LastStatements | undefined) => void;
  readonly #turn = new Promise<LastStatements | undefined>((resolve) => (this.#onTurn = resolve));

  constructor(
    second: SecondConnection,
    table: TableName,
    readonly writing: BatchWrite,
  ) {
    let isCommitting = false;
    const work = async (tx: Transaction) => {
      const { check, hold } = writeUnderFirstLock(tx, table);
      await tx.together([check]);
      const { counts, rest } = await writing.write(tx);
      await tx.together(rest.filter((statement) => statement instanceof CopyIn));
      const result = { counts, rest: rest.filter((statement) => !(statement instanceof CopyIn)) };
      const last = await this.#awaitTurn();
      // The COMMIT goes alone, so that any failure before it leaves the batch to the first connection.
      await tx.together([hold, check, ...last(result)]);
      isCommitting = true;
      return result;
    };
    this.#ended = second
      .lend((db) => db.transaction(work))
      .catch((error: unknown) => {
        // A commit that got no answer may have succeeded.
        if (isCommitting) throw error;
        this.wasRolledBack = true;
        return undefined;
      });
  }

  /** Commits with the statements that `last` gives. Undefined if nothing was written. */
  commit(last: LastStatements): Promise<MergeResult | undefined> {
    this.#onTurn(last);
    return this.#ended;
  }

  async rollBack(): Promise<void> {
    this.#onTurn(undefined);
    await this.#ended;
  }

  async #awaitTurn(): Promise<LastStatements> {
    const timer = setTimeout(this.#onTurn, MAX_WAIT_MILLIS, undefined);
    const last = await this.#turn;
    clearTimeout(timer);
    if (!last) throw new GaveUp();
    return last;
  }
}

/** Decides when the next batch of a table gets a head start. One that is wasted costs a batch, so none follows it. */
export class HeadStarts {
  /** The batch that the first connection is writing, if another may be written beside it. */
  #current: Batch | undefined;
  #next: { batch: Batch; plan: () => BatchWrite | undefined } | undefined;
  /** Set until its turn comes. */
  #started: HeadStart | undefined;
  #latest: HeadStart | undefined;

  constructor(
    private readonly second: SecondConnection | undefined,
    private readonly table: TableName,
  ) {}

  /** `plan` is called when the batch can start. It gives nothing if the batch must wait for the one before it. */
  announce(batch: Batch, plan: () => BatchWrite | undefined): void {
    this.#next = { batch, plan };
    this.#startNext();
  }

  /** Call it when a batch's turn has come. Gives its head start, if it has one. */
  async take({ buffer }: Batch): Promise<HeadStart | undefined> {
    if (this.#next?.batch.buffer === buffer) this.#next = undefined;
    const started = this.#started;
    this.#started = undefined;
    if (started?.writing.batch.buffer === buffer) return started;
    // A batch with a refused row is written in parts, and the next must wait for them all.
    await started?.rollBack();
    return undefined;
  }

  /** Lets the next batch start while `write` commits this one. If that fails, the next is rolled back. */
  async during<T>(batch: Batch, write: () => Promise<T>): Promise<T> {
    const writing = write();
    this.#current = batch;
    this.#startNext();
    try {
      return await writing.finally(() => (this.#current = undefined));
    } catch (error) {
      await this.rollBack();
      throw error;
    }
  }

  async rollBack(): Promise<void> {
    const started = this.#started;
    this.#started = this.#next = undefined;
    await started?.rollBack();
  }

  #startNext(): void {
    const [current, next] = [this.#current, this.#next];
    if (!current || !next || this.#latest?.wasRolledBack || !this.second?.isReady()) return;
    this.#next = undefined;
    const writing = haveOwnKeys(current, next.batch) ? next.plan() : undefined;
    if (writing) this.#latest = this.#started = new HeadStart(this.second, this.table, writing);
  }
}
