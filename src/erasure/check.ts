// `erase --check`: whether people are blocked, and whether anything of them is left. It changes and locks no table.
import { receiptsOfBlocks } from '../bookkeeping/blocks.js';
import type { ReplacedValues } from '../bookkeeping/erasure-rules.js';
import type { Receipt } from '../bookkeeping/receipt.js';
import { readReceipts } from '../bookkeeping/receipts.js';
import { counted } from '../common/counted.js';
import { countOf } from '../postgres/count.js';
import type { Database, Transaction } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { label } from '../tables/names.js';
import { withRollback } from '../postgres/rollback.js';
import { REFUSE_HIDDEN_ROWS } from '../tables/row-security.js';
import { type GivenKey, readGivenKeys } from './blocks/given-keys.js';
import { TableErasure, replacementsFor } from './erase-table.js';
import type { Member } from './family.js';
import type { ErasureRequest } from './plan.js';
import { countUnpurged } from './purge.js';
import type { Replacements } from './replacements.js';
import { storedRules } from './rules.js';
import { findPeople } from './search/by-hash.js';
import { OWNED } from './search/selection.js';

interface Findings {
  receipts: Receipt[];
  /** What keeps the erasure from being complete. No problem holds a value. */
  problems: { table: string; problem: string }[];
}

type Request = Omit<ErasureRequest, 'lift'>;

const describe = (left: Record<string, number>) =>
  Object.entries(left).flatMap(([noun, count]) => (count > 0 ? `it still has ${counted(count, noun)}` : []));

const covers = (values: ReplacedValues, replacements: Replacements) =>
  Object.keys(replacements.values).every((name) => Object.hasOwn(values, name));

/** With `redaction`, it is enough that those columns are overwritten. */
function isBlocked(key: GivenKey, redaction: Replacements | undefined): boolean {
  const blocks = key.flatMap(({ list, hash }) => list.own.get(hash) ?? []);
  if (!redaction) return key.some(({ list, hash }) => list.isErased(hash));
  const values = blocks.map((block) => JSON.parse(block.redaction ?? '{}') as ReplacedValues);
  return (
    blocks.some((block) => block.redaction === null) ||
    covers(Object.assign({}, ...values) as ReplacedValues, redaction)
  );
}

/** Holds, fingerprints and the like have only keys, or hashes of them. */
async function countNotes(table: TableErasure): Promise<number> {
  const { selection, member } = table;
  if (!selection.keyCount) return 0;
  let count = 0;
  for (const { ref, value } of selection.keyNotes) {
    count += await countOf(selection.tx, sql`${ref} AS stored WHERE ${selection.isAmong(OWNED, value)}`);
  }
  const erased = { keys: sql`(${selection.keys(OWNED)})`, includesHash: (await table.ownedHashes()) ?? (() => false) };
  for (const side of member.sideTables) count += (await side.countHashes?.(erased)) ?? 0;
  return count;
}

async function whatIsLeft(table: TableErasure): Promise<string[]> {
  const { replacements, counts } = table;
  const left = await table.countUnchanged();
  // A redacted row keeps its key.
  const notes = replacements ? 0 : await countNotes(table);
  return describe({ row: left.rows, version: left.versions, reject: counts.rejects, 'bookkeeping note': notes });
}

async function checkPeople(tx: Transaction, members: Member[], { conditions, set, settings }: Request) {
  const problems = new Map(members.map((member) => [member, [] as string[]]));
  const receipts: number[] = [];
  for (const member of members.filter(({ reachedFrom }) => !reachedFrom)) {
    const keys = await readGivenKeys(tx, member, { conditions, secret: settings.erasureSecret, flag: '--check' });
    const redaction = set.length > 0 ? replacementsFor(member, set, settings) : undefined;
    const open = keys.filter((key) => !isBlocked(key, redaction)).length;
    if (open > 0)
      problems.get(member)!.push(`later loads could bring back ${counted(open, 'key')} that no erasure blocks`);
    receipts.push(...(await receiptsOfBlocks(tx, keys.flat())));
  }
  for (const selection of (await findPeople(tx, members, conditions, settings.erasureSecret)).selections) {
    const { member } = selection;
    problems
      .get(member)!
      .push(...(await whatIsLeft(await TableErasure.plan(selection, replacementsFor(member, set, settings)))));
  }
  return { problems, receipts };
}

async function checkPurge(tx: Transaction, members: Member[], { set, settings }: Request) {
  const problems = new Map<Member, string[]>();
  await tx.together([REFUSE_HIDDEN_ROWS]);
  for (const member of members) {
    const replacements = replacementsFor(member, set, settings)!;
    const { rows, versions, rejects } = await countUnpurged(tx, member, replacements);
    const open = covers(storedRules(member.entry).purged, replacements)
      ? []
      : ['later loads could bring those columns back'];
    problems.set(member, [...open, ...describe({ row: rows, version: versions, reject: rejects })]);
  }
  return { problems, receipts: members.flatMap(({ entry }) => storedRules(entry).purgeReceipts) };
}

export function findWhatIsLeft(db: Database, members: Member[], request: Request): Promise<Findings> {
  return withRollback(db, async (tx) => {
    const { problems, receipts } = await (request.conditions.length > 0 ? checkPeople : checkPurge)(
      tx,
      members,
      request,
    );
    return {
      receipts: await readReceipts(tx, receipts),
      problems: [...problems].flatMap(([{ entry }, found]) =>
        found.map((problem) => ({ table: label(entry), problem })),
      ),
    };
  });
}
