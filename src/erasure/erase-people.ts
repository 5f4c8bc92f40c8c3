import type { Transaction } from '../postgres/database.js';
import { readyForWriting } from '../tables/upkeep.js';
import { TableErasure, carryOut, replacementsFor } from './erase-table.js';
import type { Member } from './family.js';
import type { ErasureRequest, Plan } from './plan.js';
import { adoptRules, rulesDiffer } from './rules.js';
import { findPeople } from './search/by-hash.js';

/** On Citus, a user may have distributed a table since its last load, and what is kept beside it must follow. */
export async function readyMembers(tx: Transaction, members: Member[]): Promise<void> {
  for (const { table, sideKinds, stores } of members) {
    const hasHistory = stores.some(({ versions }) => versions);
    await readyForWriting(tx, table, sideKinds, hasHistory);
  }
}

/** Every table is searched before any changes, since a foreign key could take the rows that name another's keys. */
export async function planErasure(
  tx: Transaction,
  members: Member[],
  order: number[],
  request: ErasureRequest,
): Promise<Plan> {
  const { conditions, set, settings } = request;
  const replacements = members.map((member) => replacementsFor(member, set, settings));
  await readyMembers(tx, members);
  const search = await findPeople(tx, members, conditions, settings.erasureSecret);
  const tables: TableErasure[] = [];
  for (const [i, selection] of search.selections.entries())
    tables.push(await TableErasure.plan(selection, replacements[i]));
  const reachesChildren = set.length === 0;
  return {
    counts: tables.map(({ counts }) => counts),
    async mask(reason) {
      for (const table of tables) await table.mask(reason);
    },
    async carryOut(receipt, run) {
      for (const { entry, rules, links } of reachesChildren ? members : []) {
        if (rulesDiffer(entry, rules)) await adoptRules(tx, entry, rules, links, true);
      }
      await carryOut(tables, order, { secret: settings.erasureSecret, receipt, run, reachesChildren });
      await search.end();
    },
  };
}
