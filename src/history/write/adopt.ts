// A history that the bookkeeping does not know: it was restored without it, or put aside and brought back.
import { UsageError } from '../../common/errors.js';
import { type Relation, findColumn } from '../../postgres/catalog.js';
import type { Database } from '../../postgres/database.js';
import { keepOnlyMark, saveHistoryLimits, skipRunNumbers } from '../../bookkeeping/history.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { label } from '../../tables/names.js';
import { takeMark } from '../../bookkeeping/registry.js';
import { type History, instant } from '../history.js';
import { precedesGap, withSuccessors } from '../successors.js';
import { latestPlausibleTime } from './versioning.js';

/** For each sign that the history was kept with other settings: the setting, and a query that finds it. */
function contradictions(history: History, loadTime: string): [string, Sql][] {
  const { ref, column, mode, openEnd } = history;
  const v = history.version('v');
  const any = (rows: Sql) => sql`SELECT 1 FROM ${rows} LIMIT 1`;
  const otherOpenEnd = sql`
    (SELECT max(coalesce(${column.to}, 'infinity')) AS latest FROM ${ref}) AS ends
    WHERE latest > ${instant(latestPlausibleTime(loadTime))} AND latest <> coalesce(${openEnd}, 'infinity')`;
  const tombstones = sql`${ref} WHERE ${column.isTombstone}`;
  const gaps = sql`${withSuccessors(history)} AS v WHERE ${precedesGap(v)}`;
  const impossible = {
    new_record: [gaps],
    invalidate: [tombstones],
    // Gaps stay when a history is migrated to `ignore`, but closed ends do not.
    ignore: [tombstones, sql`${gaps} AND _sdc_next_from IS NULL`],
  };
  return [
    ['valid_to_current', any(otherOpenEnd)],
    ...impossible[mode].map((rows): [string, Sql] => ['hard_deletes', any(rows)]),
  ];
}

/** Throws unless the settings fit the versions. Gives the run's mark, which is above all that they have. */
export async function adoptHistory(db: Database, history: History, relation: Relation, loadTime: string) {
  const { ref, column, entry, name, table } = history;
  const refuse = (setting: string) =>
    new UsageError(
      `${label(name)} is new to the bookkeeping in ${db.metadataSchema}, and was kept with another history.${setting}`,
      'Load it once with the setting that it had, and change that afterwards.',
    );
  if (Object.values({ ...entry.columnNames }).some((own) => !findColumn(relation, own))) throw refuse('column_names');
  for (const [setting, query] of contradictions(history, loadTime)) {
    const [found] = await db.together([query]);
    if (found!.count > 0) throw refuse(setting);
  }

  // New bookkeeping counts runs from 1 again, and the feed's cursor would pass over the old ones.
  const [runs] = await db.together([
    sql`SELECT coalesce(max(greatest(${column.openedBy}, ${column.closedBy})), 0) AS highest FROM ${ref}`,
  ]);
  const highest = runs!.rows[0]!.highest as number;
  await db.query(skipRunNumbers(db, highest));
  const mark = await takeMark(db, table.id);
  // The lower marks on the versions were given by other bookkeeping, and do not name this one's runs.
  await db.together([
    keepOnlyMark(db, table, mark),
    saveHistoryLimits(db, table.id, { lastRewrite: { by: 'stored-rows', mark: mark - 1 } }),
  ]);
  return mark;
}
