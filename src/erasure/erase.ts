import { lockRules } from '../bookkeeping/erasure-rules.js';
import type { ErasureAction, ErasureCounts, Receipt } from '../bookkeeping/receipt.js';
import { insertReceipt } from '../bookkeeping/receipts.js';
import { logTables } from '../bookkeeping/run-log.js';
import type { Run } from '../bookkeeping/runs.js';
import { DatabaseFailure } from '../common/errors.js';
import type { FindStoredTable } from '../merge/side-table.js';
import type { Database, Transaction } from '../postgres/database.js';
import type { Sql } from '../postgres/sql.js';
import { label } from '../tables/names.js';
import { existingWorkTables } from '../tables/work-tables.js';
import { withRollback } from '../postgres/rollback.js';
import { readHashers } from './blocks/key-hasher.js';
import { planErasure } from './erase-people.js';
import { type FamilyRequest, FamilyTree, type Member, checkLinks } from './family.js';
import { planLift, planLiftOfPurge } from './lift.js';
import type { ErasureRequest, Plan } from './plan.js';
import { planPurge } from './purge.js';
import { Reason } from './reason.js';
import { rulesOf } from './rules.js';
import { vacuumAway } from './vacuum.js';

/** The bookkeeping's tables in which an erasure changes what was derived from a person. */
const TOUCHED_BOOKKEEPING = ['rejects', 'tables', 'holds', 'recent_writes'];

/** Only the erasure of a person reaches their children. A redaction is of the columns of the tables that it names. */
export function familyFor(
  rootIds: number[],
  { conditions, set, settings }: Omit<ErasureRequest, 'lift'>,
): FamilyRequest {
  return {
    rootIds,
    rulesOf: (entry) => rulesOf(entry, settings),
    followsLinks: conditions.length > 0 && set.length === 0,
  };
}

/** An erasure from a family of tables, whose writer locks it holds until the connection ends. */
export class Erasure {
  /** The transaction that did it. */
  #transaction: string | undefined;

  private constructor(
    private readonly db: Database,
    private readonly request: ErasureRequest,
    readonly tree: FamilyTree,
    readonly members: Member[],
  ) {}

  static async prepare(db: Database, rootIds: number[], request: ErasureRequest, findStored: FindStoredTable) {
    const tree = await FamilyTree.lock(db, familyFor(rootIds, request));
    // A wrong secret stops the command before anyone is asked to confirm.
    for (const entry of tree.tables) await readHashers(db, entry, request.settings.erasureSecret);
    return new Erasure(db, request, tree, checkLinks(await tree.members(db, findStored)));
  }

  get action(): ErasureAction {
    return this.request.lift ? 'lift' : this.request.set.length > 0 ? 'redact' : 'erase';
  }

  count(): Promise<ErasureCounts[]> {
    return withRollback(this.db, async (tx) => (await this.#plan(tx)).counts);
  }

  /** Does it in one transaction. `onCounts` gets the counts before anything changes. */
  apply(run: Run, why: string | undefined, onCounts?: (counts: ErasureCounts[]) => Promise<unknown>): Promise<Receipt> {
    return this.db.transaction(async (tx) => {
      await this.#checkFamilyStands(tx);
      const { counts, mask, carryOut } = await this.#plan(tx);
      await onCounts?.(counts);
      const reason = why === undefined ? undefined : new Reason(why);
      for (const { operator, value } of this.request.conditions) if (operator === '=') reason?.lookFor(value);
      if (reason) await mask?.(reason);
      const { receipt, transaction } = await insertReceipt(tx, {
        action: this.action,
        reason: reason?.masked ?? null,
        tables: counts,
      });
      await carryOut(receipt.id, run);
      await tx.commitWith([this.#log(run, receipt.id, counts)]);
      this.#transaction = transaction;
      return receipt;
    });
  }

  /** After `apply`. Says what it could not remove. */
  async vacuum(): Promise<string[]> {
    const { db } = this;
    const relations: Sql[] = [];
    for (const { table, stores, sideKinds } of this.members) {
      relations.push(...[...stores, ...(await existingWorkTables(db, table, sideKinds))].map(({ ref }) => ref));
    }
    return vacuumAway(db, [...relations, ...TOUCHED_BOOKKEEPING.map(db.meta)], this.#transaction!);
  }

  async #plan(tx: Transaction): Promise<Plan> {
    const { members, request } = this;
    const isPurge = request.conditions.length === 0;
    if (request.lift) return isPurge ? planLiftOfPurge(tx, members, request) : planLift(tx, members, request);
    return isPurge ? planPurge(tx, members, request) : planErasure(tx, members, this.tree.changeOrder, request);
  }

  /** A load of a table that was not locked can have made it a child since. From here on, such a load waits. */
  async #checkFamilyStands(tx: Transaction): Promise<void> {
    await tx.together([lockRules(tx)]);
    const now = await FamilyTree.read(tx, this.tree.request);
    if (now.changeOrder.every((id) => this.tree.changeOrder.includes(id))) return;
    throw new DatabaseFailure(
      'A load has just added a table that belongs to these, so nothing was erased',
      'Run the command again.',
    );
  }

  #log(run: Run, receipt: number, counts: ErasureCounts[]): Sql {
    const outcomes = this.members.map(({ entry }) => {
      const {
        keys = 0,
        rows = 0,
        versions = 0,
        rejects = 0,
        action,
      } = counts.find(({ table }) => table === label(entry)) ?? {};
      const outcome = {
        [action === 'redact' ? 'redacted' : 'erased']: rows,
        details: { receipt, keys, versions, rejects },
      };
      return [entry, outcome] satisfies Parameters<typeof logTables>[2][number];
    });
    return logTables(this.db, run, outcomes);
  }
}
