// The steps that take one mark out of a history and its table, in order.
import type { Transaction } from '../../postgres/database.js';
import type { Result } from '../../postgres/results.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { takeOutDeletes } from './false-deletes.js';
import { isMark } from './lookups.js';
import { type RowAction, restoreRows } from './restore-rows.js';
import { revertVersions } from './revert.js';
import { type UndoContext, touched } from './undo-context.js';

export type UndoCounts = Record<RowAction | 'versions' | 'mended' | 'skipped', number>;

export function noCounts(): UndoCounts {
  return { reverted: 0, restored: 0, removed: 0, deleted: 0, versions: 0, mended: 0, skipped: 0 };
}

const countIn = (result: Result | undefined) => result!.rows[0]!.count as number;

/** Counts the keys that were not reverted and that, with their deletes taken out, still show the run. */
function countSkipped({ keys, marks, stamps, history }: UndoContext): Sql {
  const [v, opened] = [history.version('v'), history.version('opened')];
  const isOpenedByRun = sql`${v.from} >= touched.since AND ${isMark(v.openedBy, marks.undone)}`;
  const isNoted = history.mode === 'ignore' ? sql`note.mark IS NOT NULL` : sql`false`;
  return sql`
    SELECT count(*) FROM ${keys.ref} AS touched
    LEFT JOIN ${history.firstVersion(touched, isOpenedByRun)} AS opened ON true
    LEFT JOIN ${stamps.noteOf(touched, marks.undone)} AS note ON true
    WHERE NOT touched.is_reverted AND (${opened.from} IS NOT NULL OR ${isNoted})`;
}

export async function undoMark(tx: Transaction, context: UndoContext, deletesOnly: boolean): Promise<UndoCounts> {
  const { keys, marks, stamps, corrections } = context;
  const { deletes, statements: removeDeletes } = takeOutDeletes(context);
  const rows = restoreRows(context, deletes);
  const opened = context.versionsOf(sql`is_reverted`, ({ openedBy }) => isMark(openedBy, marks.undone));

  const found = await tx.together([...context.findKeys(deletesOnly), sql`SELECT count(*) FROM ${opened}`]);
  await tx.together([...revertVersions(context), ...removeDeletes, ...rows.statements]);
  const [actions, mended, skipped] = await tx.together([
    rows.count,
    sql`SELECT count(*) FROM ${deletes.ref} WHERE NOT is_last`,
    deletesOnly ? sql`SELECT 0 AS count` : countSkipped(context),
    corrections.endWithCurrentState(marks),
    stamps.forget(marks.undone, sql`(SELECT * FROM ${keys.ref} WHERE is_reverted)`),
    rows.drop,
    deletes.drop(),
    keys.drop(),
  ]);

  const counts = { ...noCounts(), versions: countIn(found.at(-1)), mended: countIn(mended), skipped: countIn(skipped) };
  for (const { action, count } of actions!.rows as { action: RowAction; count: number }[]) counts[action] = count;
  return counts;
}
