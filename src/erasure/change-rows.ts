import { DatabaseFailure } from '../common/errors.js';
import { countOf } from '../postgres/count.js';
import type { Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { existingWorkTables } from '../tables/work-tables.js';
import type { Replacements } from './replacements.js';
import type { Store, ErasableTable } from './stores.js';

/** Removes the rows of `stored` that meet `where`, or overwrites them if there are `replacements`. */
export async function changeRows(tx: Transaction, store: Store, where: Sql, replacements: Replacements | undefined) {
  const { ref, relation } = store;
  if (replacements && !relation.columns.some(({ name }) => replacements.changes(name))) return;
  // Counted now, as a foreign key of another table may have taken some since the search.
  const due = await countOf(tx, sql`${ref} AS stored WHERE ${where}`);
  if (due === 0) return;
  const change = replacements
    ? sql`UPDATE ${ref} AS stored SET ${replacements.assignmentsIn(relation)}`
    : sql`DELETE FROM ${ref} AS stored`;
  if ((await tx.query(sql`${change} WHERE ${where}`)).count >= due) return;
  throw new DatabaseFailure(
    `A trigger or rule kept rows of ${ref.inlined()} as they were, so nothing was erased`,
    'Disable it, and run the command again.',
  );
}

/** Statements that drop the work tables that a killed load left behind, which can hold anyone's keys and values. */
export async function dropLeftovers(tx: Transaction, { table }: ErasableTable): Promise<Sql[]> {
  return (await existingWorkTables(tx, table, [])).map((work) => work.drop());
}
