// `erase --all --set`: takes columns out of every row of a table, now and in later loads.
import { saveRules } from '../bookkeeping/erasure-rules.js';
import type { ErasureCounts } from '../bookkeeping/receipt.js';
import { type RejectLine, readRejectLines, rewriteRejects } from '../bookkeeping/rejects.js';
import { countOf } from '../postgres/count.js';
import type { Transaction } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { EXTRA } from '../schema/sdc-columns.js';
import { label } from '../tables/names.js';
import { REFUSE_HIDDEN_ROWS } from '../tables/row-security.js';
import { changeRows, dropLeftovers } from './change-rows.js';
import { readyMembers } from './erase-people.js';
import type { Member } from './family.js';
import { withoutFields } from './fields.js';
import type { ErasureRequest, Plan } from './plan.js';
import { Replacements } from './replacements.js';
import { storedRules } from './rules.js';
import { recordIn } from './search/rejects.js';

/** The rejects that have a purged field, each without it. The rest of a reject may be someone's only copy. */
async function* purgedRejects(tx: Transaction, { entry }: Member, replacements: Replacements) {
  const purge = ({ id, line }: RejectLine) => {
    const { bytes, start, end } = recordIn(line);
    const record = withoutFields(bytes, start, replacements.paths);
    if (!record) return [];
    const purged = Buffer.concat([bytes.subarray(0, start), record, bytes.subarray(end, Buffer.byteLength(line))]);
    return { id, source: { line: purged, start, end: start + record.length } };
  };
  for await (const page of readRejectLines(tx, entry.id)) yield page.flatMap(purge);
}

/** Any field of a reject could have gone to `_sdc_extra`, so a purge of that whole column takes them all. */
async function rejectsToRemove(tx: Transaction, { entry }: Member, replacements: Replacements): Promise<number[]> {
  const ids = [];
  if (EXTRA in replacements.values)
    for await (const page of readRejectLines(tx, entry.id)) ids.push(...page.map(({ id }) => id));
  return ids;
}

/** How many rows, versions and rejects still have a value that `replacements` would replace. */
export async function countUnpurged(
  tx: Transaction,
  member: Member,
  replacements: Replacements,
): Promise<ErasureCounts> {
  const counts = { rows: 0, versions: 0, rejects: (await rejectsToRemove(tx, member, replacements)).length };
  for (const { counts: kind, ref, relation } of member.stores) {
    counts[kind] = await countOf(tx, sql`${ref} AS stored WHERE ${replacements.remainIn(relation)}`);
  }
  if (counts.rejects === 0)
    for await (const page of purgedRejects(tx, member, replacements)) counts.rejects += page.length;
  return { table: label(member.entry), keys: null, ...counts, action: 'redact', parent: null };
}

async function purgeTable(tx: Transaction, member: Member, replacements: Replacements, receipt: number): Promise<void> {
  const { entry, table, stores, sideTables, isGone } = member;
  for (const store of stores) await changeRows(tx, store, sql`true`, replacements);
  const rejectIds = await rejectsToRemove(tx, member, replacements);
  const hasKey = table.key.length > 0;
  const erased = {
    includes: hasKey ? () => sql`true` : undefined,
    keys: undefined,
    includesHash: () => !hasKey,
    redacted: true,
    tableIsGone: isGone,
    rejectIds,
  };
  const rules = storedRules(entry);
  const purged = { ...rules.purged, ...replacements.values };
  await tx.together([
    ...sideTables.flatMap((side) => side.afterErase?.(erased) ?? []),
    ...(await dropLeftovers(tx, member)),
    saveRules(tx, entry.id, { ...rules, purged, purgeReceipts: [...rules.purgeReceipts, receipt] }),
  ]);
  for await (const page of purgedRejects(tx, member, replacements)) await rewriteRejects(tx, page);
}

export async function planPurge(tx: Transaction, members: Member[], { set, settings }: ErasureRequest): Promise<Plan> {
  const tables = members.map((member) => ({
    member,
    replacements: new Replacements(member, set, settings.forStream(member.entry.stream)),
  }));
  await tx.together([REFUSE_HIDDEN_ROWS]);
  await readyMembers(tx, members);
  const counts = [];
  for (const { member, replacements } of tables) counts.push(await countUnpurged(tx, member, replacements));
  return {
    counts,
    async carryOut(receipt) {
      for (const { member, replacements } of tables) await purgeTable(tx, member, replacements, receipt);
    },
  };
}
