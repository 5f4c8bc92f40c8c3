// The tables that one person's rows can be in: those that were named, and all that belong to them.
import type { ErasureRules } from '../bookkeeping/erasure-rules.js';
import { type TableEntry, readEntries } from '../bookkeeping/registry.js';
import { DatabaseFailure } from '../common/errors.js';
import type { FindStoredTable } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { label } from '../tables/names.js';
import { lockTable, tryLockTable, unlockTable } from '../tables/writer-lock.js';
import { type Link, keyMismatch, linksOf, namesTable, namesWholeKey } from './rules.js';
import { type ErasableTable, storesOf } from './stores.js';

interface Branch {
  entry: TableEntry;
  rules: ErasureRules;
  /** The table through which it was first reached. Undefined if it was named. */
  reachedFrom: TableEntry | undefined;
}

export interface Member extends ErasableTable, Branch {
  links: Link[];
}

/** Throws if a link between two of them gives only a part of the parent's key, which could name someone else too. */
export function checkLinks(members: Member[]): Member[] {
  for (const { entry, links } of members) {
    const partial = links.find(
      (link) => !namesWholeKey(link) && members.some((member) => member.entry === link.parent),
    );
    if (partial) throw keyMismatch(entry, partial);
  }
  return members;
}

export interface FamilyRequest {
  rootIds: number[];
  rulesOf: (entry: TableEntry) => ErasureRules;
  /** False keeps it to the tables that were named. */
  followsLinks: boolean;
}

/** A family as the bookkeeping has it now. */
export class FamilyTree {
  /** Each table once, and each before the tables that were reached from it. */
  readonly branches: Branch[] = [];
  /** The IDs of the same tables in an order that suits foreign keys: children first, and otherwise as they were named. */
  readonly changeOrder: number[] = [];

  private constructor(
    readonly entries: TableEntry[],
    readonly request: FamilyRequest,
  ) {
    const all = entries.map((entry) => ({ entry, rules: request.rulesOf(entry) }));
    const visit = (node: (typeof all)[number], from?: TableEntry) => {
      const { entry } = node;
      if (this.branches.some((known) => known.entry === entry)) return;
      this.branches.push({ ...node, reachedFrom: request.rootIds.includes(entry.id) ? undefined : from });
      const children = all.filter(({ rules }) => rules.parents.some((rule) => namesTable(rule, entry)));
      if (request.followsLinks) for (const child of children) visit(child, entry);
      this.changeOrder.push(entry.id);
    };
    for (const id of request.rootIds) for (const node of all.filter(({ entry }) => entry.id === id)) visit(node);
  }

  static async read(db: Database, request: FamilyRequest): Promise<FamilyTree> {
    return new FamilyTree(await readEntries(db), request);
  }

  /** Locks every table, and gives the tree as it is once no one else can change them. */
  static async lock(db: Database, request: FamilyRequest): Promise<FamilyTree> {
    const deadline = performance.now() + (db.lockTimeoutSeconds || Infinity) * 1000;
    for (let awaited: TableEntry | undefined; ;) {
      const locked = await FamilyTree.tryLock(db, request);
      if (awaited) await db.together([unlockTable(awaited)]);
      if (locked instanceof FamilyTree) return locked;
      if (performance.now() > deadline) {
        throw new DatabaseFailure(
          `Another target-scd is writing table ${label(locked)}, and the tables were never all free within lock_timeout`,
          'Run again when the loads have ended, or raise lock_timeout.',
        );
      }
      // It waits only while it holds no lock, so no load can be waiting for it in turn.
      await lockTable(db, (awaited = locked));
    }
  }

  /** As `lock`, but if a table has another writer, it gives that table at once and holds no lock. */
  static async tryLock(db: Database, request: FamilyRequest): Promise<FamilyTree | TableEntry> {
    const held: TableEntry[] = [];
    for (;;) {
      const tree = await FamilyTree.read(db, request);
      const unheld = tree.tables.filter(({ id }) => !held.some((entry) => entry.id === id));
      if (unheld.length === 0) return tree;
      for (const entry of unheld.sort((a, b) => a.id - b.id)) {
        if (!(await tryLockTable(db, entry))) {
          await db.together(held.map(unlockTable));
          return entry;
        }
        held.push(entry);
      }
    }
  }

  get tables(): TableEntry[] {
    return this.branches.map(({ entry }) => entry);
  }

  /** Rules of any table that name a parent which no load has written, such as a misspelt one. */
  get looseEnds(): { child: TableEntry; stream: string; parent: string }[] {
    return this.entries.flatMap((child) =>
      this.request
        .rulesOf(child)
        .parents.filter((rule) => !this.entries.some((entry) => namesTable(rule, entry)))
        .map((rule) => ({ child, stream: rule.stream, parent: label(rule) })),
    );
  }

  /** In the order of `branches`. */
  async members(db: Database, findStored: FindStoredTable): Promise<Member[]> {
    const members = [];
    for (const branch of this.branches) {
      const stored = storesOf(branch.entry, await findStored(db, branch.entry));
      const links = this.request.followsLinks ? linksOf(branch.entry, stored.table, branch.rules, this.entries) : [];
      members.push({ ...stored, ...branch, links });
    }
    return members;
  }
}
