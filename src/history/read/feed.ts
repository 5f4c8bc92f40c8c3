// The additive feed behind `changes`, and its cursor.
import { UsageError } from '../../common/errors.js';
import { pages } from '../../postgres/cursor.js';
import type { Database } from '../../postgres/database.js';
import { highestMark, settledMark } from '../../bookkeeping/history.js';
import type { TextResult } from '../../postgres/results.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { fitName } from '../../schema/identifiers.js';
import { label } from '../../tables/names.js';
import type { TableEntry } from '../../bookkeeping/registry.js';
import { sameKey, valueList } from '../../tables/table.js';
import { type History, follows, revisionAfter } from '../history.js';
import { Corrections } from '../undo/corrections.js';
import { readHistory } from './snapshot.js';

interface FeedRequest {
  timeField: string;
  deletedField: string;
  /** A cursor that an earlier read gave, or 0. */
  afterRun?: number;
}

function checkFields({ table }: History, { timeField, deletedField }: FeedRequest): void {
  for (const [flag, field] of Object.entries({ '--time-field': timeField, '--deleted-field': deletedField })) {
    const refuse = (problem: string) => new UsageError(problem, `Choose another name for it with ${flag}.`);
    if (table.data.some(({ name }) => name === field)) throw refuse(`The feed's field ${field} is also a data column`);
    if (fitName(field) !== field) throw refuse(`Postgres cannot take "${field}" as the name of a field`);
    if (timeField === deletedField) throw refuse(`Both of the feed's fields are named ${field}`);
  }
}

/** The last field of a row is true for a delete, and otherwise NULL. */
function feedQuery(history: History, request: FeedRequest, cursor: number, corrections: Corrections | undefined): Sql {
  const { timeField, deletedField, afterRun } = request;
  const { table, ref } = history;
  const [v, next] = [history.version('v'), history.version('next')];
  const data = valueList(table.data, v.value);
  const isWanted = (run: Sql) => {
    if (afterRun === undefined) return sql`true`;
    // A version that was added by hand has no run, and counts as one of the first.
    return afterRun === 0 ? sql`coalesce(${run}, 1) <= ${cursor}` : sql`${run} > ${afterRun} AND ${run} <= ${cursor}`;
  };
  const entries = [
    sql`
      SELECT ${data}, ${v.from} AS _sdc_at, ${v.revision} AS _sdc_order, nullif(${v.isTombstone}, false) AS _sdc_gone
      FROM ${ref} AS v WHERE ${isWanted(v.openedBy)}`,
  ];
  if (history.mode === 'invalidate') {
    entries.push(sql`
      SELECT ${data}, ${v.to}, ${revisionAfter(v, v.to)}, true
      FROM ${ref} AS v
      WHERE NOT ${v.isOpen} AND ${isWanted(v.closedBy)} AND NOT EXISTS (
        SELECT FROM ${ref} AS next
        WHERE ${sameKey(table, next.value, v.value)} AND ${next.from} = ${v.to} AND ${follows(next, v)})`);
  }
  if (corrections && afterRun) entries.push(corrections.entries(afterRun, cursor));
  return sql`
    SELECT ${data}, v._sdc_at AS ${sql.id(timeField)}, v._sdc_gone AS ${sql.id(deletedField)}
    FROM (${sql.join(entries, ' UNION ALL ')}) AS v
    ORDER BY v._sdc_at, v._sdc_order, ${valueList(table.key, v.value)}`;
}

function warnIfEntriesAreLost({ log }: Database, { table, limits }: History, afterRun: number | undefined): void {
  const causes = { 'A prune of': limits.prunedMark, 'A change to the key of': limits.lostCorrectionMark };
  for (const [cause, mark = 0] of Object.entries(causes)) {
    if (!afterRun || afterRun >= mark) continue;
    log.warn(
      { cursor: afterRun },
      `${cause} ${label(table)} may have removed entries that this cursor had not reached. To be sure, start again from 0.`,
    );
  }
}

/** Such a cursor is another database's, or from before a restore, and would pass over the runs that are to come. */
export const isAheadOfRuns = async (db: Database, cursor: number) => cursor > (await highestMark(db));

/** Hands the entries to `deliver`, and gives the cursor for the next read. */
export async function readFeed(
  db: Database,
  entry: TableEntry,
  request: FeedRequest,
  deliver: (entries: AsyncIterable<TextResult>) => Promise<void>,
): Promise<number> {
  // Before the snapshot, which then holds all that this run wrote.
  const cursor = Math.max(request.afterRun ?? 0, await settledMark(db, entry.id));
  await readHistory(db, entry, async (history) => {
    checkFields(history, request);
    warnIfEntriesAreLost(db, history, request.afterRun);
    const corrections = new Corrections(db, history);
    const wasUndone = await corrections.exists();
    await deliver(pages(db, feedQuery(history, request, cursor, wasUndone ? corrections : undefined)));
  });
  return cursor;
}
