// Follows one person down through a family of tables.
import type { Transaction } from '../../postgres/database.js';
import type { Member } from '../family.js';
import { type Link, namesWholeKey } from '../rules.js';
import { REFUSE_HIDDEN_ROWS } from '../../tables/row-security.js';
import { type Condition, Filter } from './filter.js';
import { OWNED, Selection } from './selection.js';

/** Some keys of a link's parent that its child has yet to be searched for. */
interface Lead {
  child: Selection;
  link: Link;
  step: number;
}

/** It lasts for one transaction. Each step of it has a number, by which the keys that it found are told apart. */
export class Search {
  #steps = 0;
  readonly #leads: Lead[] = [];

  private constructor(
    readonly tx: Transaction,
    /** In the order of the members. */
    readonly selections: Selection[],
  ) {}

  /** Finds the keys that `conditions` mean in the tables that were named. With none, it begins with no key. */
  static async begin(tx: Transaction, members: Member[], conditions?: Condition[]): Promise<Search> {
    const filters = members.map((member) =>
      conditions && !member.reachedFrom ? new Filter(tx, member, conditions) : undefined,
    );
    await tx.together([REFUSE_HIDDEN_ROWS]);
    const keyOf = (link: Link) =>
      (namesWholeKey(link) && members.find(({ entry }) => entry.id === link.parent.id)?.table.key) || link.columns;
    const search = new Search(tx, []);
    for (const [i, member] of members.entries())
      search.selections.push(await Selection.begin(tx, member, filters[i], keyOf));
    for (const selection of search.selections) {
      const step = ++search.#steps;
      if (await selection.findByFilter(step)) await search.#handDown(selection, step);
    }
    return search;
  }

  /** Adds keys that are known to be the person's through `link`. Each is a JSON list of texts. */
  async addKeys(selection: Selection, link: Link, keys: string[]): Promise<void> {
    const step = ++this.#steps;
    if (keys.length > 0 && (await selection.findGiven(link, step, keys))) await this.#handDown(selection, step);
  }

  /** Adds values of `link` that are known to name the person. Each is a JSON list of texts. */
  async addParentKeys(child: Selection, link: Link, values: string[]): Promise<void> {
    if (values.length === 0) return;
    const step = ++this.#steps;
    await this.tx.together(child.parentKeys.add(link, step, values));
    this.#leads.push({ child, link, step });
  }

  /** Follows every link until it finds no new key, which also ends a cycle. */
  async conclude(): Promise<void> {
    for (let lead; (lead = this.#leads.shift());) {
      if (await lead.child.findByLink(lead.link, lead.step)) await this.#handDown(lead.child, lead.step);
    }
    for (const selection of this.selections) await selection.conclude();
  }

  async end(): Promise<void> {
    await this.tx.together(this.selections.flatMap((selection) => selection.end()));
  }

  async #handDown(parent: Selection, foundIn: number): Promise<void> {
    for (const child of this.selections) {
      for (const link of child.member.links) {
        if (link.parent.id !== parent.member.entry.id || !namesWholeKey(link)) continue;
        const step = ++this.#steps;
        await this.tx.together(child.parentKeys.addFrom(link, step, parent.keys({ ...OWNED, step: foundIn })));
        this.#leads.push({ child, link, step });
      }
    }
  }
}
