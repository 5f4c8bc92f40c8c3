// Puts another tool's versions before ours.
import { saveHistoryLimits } from '../../bookkeeping/history.js';
import type { Transaction } from '../../postgres/database.js';
import { togetherAvoiding } from '../../postgres/planner.js';
import { lockForChange } from '../../postgres/short-tries.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { definition } from '../../tables/evolve.js';
import { label } from '../../tables/names.js';
import { nameList, named, sameKey, valueList } from '../../tables/table.js';
import type { WorkTable } from '../../tables/work-tables.js';
import type { History } from '../history.js';
import { Corrections } from '../undo/corrections.js';
import { runNumber } from '../write/versions.js';
import type { ColumnMatch } from './match-columns.js';
import { type OldVersions, versionTable } from './old-versions.js';
import { TIMELINE_COLUMNS, importedTimelineQuery } from './timeline.js';

interface ImportPlan {
  /** The rows of `importedTimelineQuery`. The caller drops it. */
  work: WorkTable;
  match: ColumnMatch;
  counts: { versions_added: number; tombstones_added: number; versions_extended: number };
}

const planned = named('planned');

export async function planImport(
  tx: Transaction,
  history: History,
  versions: OldVersions,
  match: ColumnMatch,
): Promise<ImportPlan> {
  const { table, limits } = history;
  const { work, create } = versionTable(tx, table, 'plan', match.columns, TIMELINE_COLUMNS);
  const fill = sql`INSERT INTO ${work.ref} ${importedTimelineQuery(history, versions.work.ref, match.columns, match.added)}`;
  // If the old table stopped before the limit, what ended its open versions may have been pruned from ours.
  const isSuperseded = Boolean(limits.prunedMark) && !versions.outlastsPrune;
  const count = sql`
    SELECT count(*) FILTER (WHERE NOT _sdc_joins_ours AND NOT _sdc_gone) AS versions_added,
      count(*) FILTER (WHERE NOT _sdc_joins_ours AND _sdc_gone) AS tombstones_added,
      count(*) FILTER (WHERE _sdc_joins_ours) AS versions_extended
    FROM ${work.ref}`;
  const results = await togetherAvoiding(tx, ['nestloop'], [...create, ...(isSuperseded ? [] : [fill]), count]);
  return { work, match, counts: results.at(-1)!.rows[0] as ImportPlan['counts'] };
}

/**
 * Moves the start of our first versions back over the equal ones before them. Each keeps the run that opened it, so
 * a reader of the feed who already has it learns of the earlier start by a correction.
 */
async function extendFirstVersions(tx: Transaction, history: History, { work }: ImportPlan, mark: number) {
  const { ref, table, column } = history;
  const corrections = new Corrections(tx, history);
  const [ours, earlier] = [history.version('ours'), history.version('earlier')];
  const isFirst = sql`
    planned._sdc_joins_ours AND ${sameKey(table, ours.value, planned)} AND ${ours.from} = planned._sdc_end AND NOT EXISTS (
      SELECT FROM ${ref} AS earlier
      WHERE ${sameKey(table, earlier.value, ours.value)} AND ${earlier.from} = ${ours.from} AND ${earlier.revision} < ${ours.revision})`;
  const marks = { own: mark, undone: sql`coalesce(${ours.openedBy}, 1)` };
  const statements = [
    ...(await corrections.createIfMissing()),
    corrections.add(
      marks,
      planned,
      sql`planned._sdc_start`,
      sql`FROM ${work.ref} AS planned, ${ref} AS ours WHERE ${isFirst}`,
    ),
    sql`
      UPDATE ${ref} AS ours SET ${column.from} = planned._sdc_start, ${column.revision} = planned._sdc_revision
      FROM ${work.ref} AS planned WHERE ${isFirst}`,
  ];
  await togetherAvoiding(tx, ['nestloop'], statements);
}

function insertPlanned({ ref, column, openEnd }: History, { work, match: { columns } }: ImportPlan, mark: number): Sql {
  const { from, to, isTombstone, revision, openedBy, closedBy } = column;
  return sql`
    INSERT INTO ${ref} (${nameList(columns)}, ${sql.join([from, to, isTombstone, revision, openedBy, closedBy])})
    SELECT ${valueList(columns, planned)}, _sdc_start, coalesce(_sdc_end, ${openEnd}), _sdc_gone, _sdc_revision,
      ${runNumber(mark)}, CASE WHEN _sdc_end IS NOT NULL THEN ${runNumber(mark)} END
    FROM ${work.ref} AS planned WHERE NOT _sdc_joins_ours`;
}

export async function applyImport(tx: Transaction, history: History, plan: ImportPlan, mark: number): Promise<void> {
  const additions = plan.match.added.map((column) => sql`ADD ${definition(column.name, column.type, column)}`);
  if (additions.length > 0) {
    await lockForChange(tx, [history.ref], label(history.name));
    await tx.together([sql`ALTER TABLE ${history.ref} ${sql.join(additions)}`]);
  }
  if (plan.counts.versions_extended > 0) await extendFirstVersions(tx, history, plan, mark);
  await tx.together([
    insertPlanned(history, plan, mark),
    saveHistoryLimits(tx, history.table.id, { lastRewrite: { by: 'import-history', mark } }),
  ]);
}
