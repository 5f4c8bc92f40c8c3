// What a load needs of erasure: a gate for each table that has blocks, and a sweep at its end.
import { lockRules, tablesToSweep } from '../bookkeeping/erasure-rules.js';
import { type TableEntry, readEntries } from '../bookkeeping/registry.js';
import type { Settings } from '../config/types.js';
import type { FindStoredTable } from '../merge/side-table.js';
import { readRelation } from '../postgres/catalog.js';
import type { Database, Transaction } from '../postgres/database.js';
import type { RecordTransform } from '../rows/record-transform.js';
import { columnName } from '../schema/identifiers.js';
import type { Table } from '../tables/table.js';
import { Arrivals, type BlockChanges } from './blocks/arrivals.js';
import { Blocklist } from './blocks/blocklist.js';
import { FormulaChange } from './blocks/formulas.js';
import { ErasureGate } from './blocks/gate.js';
import { currentHasher, readHashers } from './blocks/key-hasher.js';
import { Redactor } from './blocks/redactor.js';
import type { ErasureSettings } from './erase-table.js';
import { pathOf } from './fields.js';
import { Replacements, assignmentsOnErase } from './replacements.js';
import { adoptRules, keyMismatch, linksOf, namesWholeKey, rulesDiffer, rulesOf } from './rules.js';
import { sweep } from './sweep.js';

interface OpenedTable {
  entry: TableEntry;
  table: Table;
  /** Some key of it was ever blocked. */
  hasErasures: boolean;
  /** It was just made, and so has no rows. */
  isNew: boolean;
}

/** One for each load. Its streams share the blocklists, so a key that one blocks keeps another's records out. */
export class StandingBlocks {
  /** By the ID of their hasher. */
  readonly #lists = new Map<number, Blocklist>();
  /** By table ID, for each table of the load that has rules or blocks. */
  readonly #arrivals = new Map<number, Arrivals>();
  /** The tables that had a sweep due when they were opened. */
  readonly #unswept = new Set<number>();

  constructor(
    private readonly db: Database,
    private readonly settings: ErasureSettings & Pick<Settings, 'pipeline'>,
  ) {}

  /**
   * Checks and stores the table's `belongs_to` and `on_erase`, and gives its gate if it needs one. Call it in the
   * transaction that opens the table. `before` are the transforms that a record meets first.
   */
  async gateFor(
    tx: Transaction,
    { entry, table, hasErasures, isNew }: OpenedTable,
    before: RecordTransform[],
  ): Promise<RecordTransform | undefined> {
    const computes = before.find((transform) => transform.computes)?.computes ?? { source: entry.stream, fields: {} };
    const formulas = new FormulaChange(tx, entry, { pipeline: this.settings.pipeline, ...computes });
    await formulas.save();

    const rules = rulesOf(entry, this.settings);
    const isChanged = rulesDiffer(entry, rules);
    if (!hasErasures && !entry.erasure && !isChanged) return undefined;
    const settings = this.settings.forStream(entry.stream);

    if (isChanged) await tx.together([lockRules(tx)]);
    const links = linksOf(entry, table, rules, rules.parents.length > 0 ? await readEntries(tx) : []);
    const partial = isChanged && links.find((link) => !namesWholeKey(link));
    if (partial) throw keyMismatch(entry, partial);
    const assignments = assignmentsOnErase(rules);
    const onErase =
      assignments.length > 0 &&
      new Replacements({ entry, columns: (await readRelation(tx, table))!.columns }, assignments, settings);
    if (isChanged) await adoptRules(tx, entry, rules, links, !isNew);

    const updatedAt = settings.loadMethod === 'scd2' ? settings.history.updatedAt : undefined;
    const linked = {
      table,
      links,
      orderedBy: table.data.find(({ name }) => updatedAt && name === columnName(updatedAt)),
    };
    const arrivals = this.#arrivals.get(entry.id) ?? new Arrivals(linked);
    arrivals.linked = linked;
    this.#arrivals.set(entry.id, arrivals);

    const parents = [];
    for (const link of links) parents.push({ link, lists: await this.#readLists(tx, link.parent) });
    const canInherit = parents.some(({ lists }) => lists.length > 0);
    if (canInherit && table.key.length > 0) await currentHasher(tx, table, this.settings.erasureSecret);
    if (canInherit && (await tablesToSweep(tx)).includes(entry.id)) this.#unswept.add(entry.id);
    const lists = await this.#readLists(tx, entry);
    const isPurged = Object.keys(rules.purged).length > 0;
    if (!canInherit && !isPurged && lists.every((list) => list.isEmpty)) return undefined;
    // In a table that belongs to itself, the hasher may be newer than the parent's lists.
    for (const parent of parents) if (parent.link.parent.id === entry.id) parent.lists = lists;
    const sent = {
      pathOf: (column: string) => pathOf(entry, column),
      isHidden: (field: string) => before.some((transform) => transform.hides?.(field)),
    };
    const ofParents = parents.map(({ link, lists }) => ({ lists, placeOf: link.placeOf }));
    formulas.check([{ lists, placeOf: (name) => name }, ...ofParents], sent);
    return new ErasureGate({
      table,
      lists,
      parents,
      sent,
      arrivals,
      onErase: onErase ? new Redactor(entry, table, settings, onErase.values) : undefined,
      purge: isPurged ? new Redactor(entry, table, settings, rules.purged, true) : undefined,
      redactorFor: (values) => new Redactor(entry, table, settings, values),
    });
  }

  /** What the table's gate has learnt from the batch that is being handed over. */
  takeChanges(tableId: number): BlockChanges | undefined {
    return this.#arrivals.get(tableId)?.take(this.db);
  }

  /** Whether blocked keys may still have rows. A record that equals such a row must reach the gate, to lift the block. */
  awaitsSweep(tableId: number): boolean {
    return this.#unswept.has(tableId);
  }

  /** Whether the table has rules or blocks. Its records may then depend on those of other streams. */
  watches(tableId: number): boolean {
    return this.#arrivals.has(tableId);
  }

  /** Whether `sweep` has anything to look for. */
  get isInUse(): boolean {
    return this.#arrivals.size > 0;
  }

  /** Removes stored rows that have turned out to be an erased person's. Call it once the load has let go of its tables. */
  async sweep(findStored: FindStoredTable): Promise<void> {
    await sweep({ db: this.db, settings: this.settings, findStored, arrivals: this.#arrivals });
  }

  async #readLists(tx: Transaction, table: TableEntry): Promise<Blocklist[]> {
    const lists = [];
    for (const hasher of await readHashers(tx, table, this.settings.erasureSecret)) {
      const list = this.#lists.get(hasher.id) ?? new Blocklist(hasher);
      this.#lists.set(hasher.id, list);
      lists.push(await list.read(tx));
    }
    return lists;
  }
}
