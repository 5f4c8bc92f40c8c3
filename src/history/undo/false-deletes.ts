// Takes out a run's deletes, and nothing else that it did. The version before each delete then lasts until the row
// returned, and takes in the version that it returned with if they are equal.
import { type Sql, sql } from '../../postgres/sql.js';
import { anyDiffers, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import { follows } from '../history.js';
import { isMark, readyToJoin, unindexed } from './lookups.js';
import { type UndoContext, holdsOnlyKey, touched } from './undo-context.js';

const gap = slotted('gap');

interface DeletesTakenOut {
  /** A work table with the key's slots, and `is_last` where the row had not returned. The caller drops it. */
  deletes: WorkTable;
  statements: Sql[];
}

const GAP_COLUMNS = [
  // The version that the delete ended, and that end.
  'starts timestamptz',
  'revision integer',
  'deleted_at timestamptz',
  // The version that the row returned with.
  'return_starts timestamptz',
  'return_revision integer',
  'merges boolean',
  // What the ended version gets instead.
  'ends timestamptz',
  'closed_by integer',
  'is_last boolean',
].map(sql.raw);

function findGaps(context: UndoContext, gaps: WorkTable): Sql {
  const { history, marks } = context;
  const { table } = history;
  const v = history.version('v');
  const [version, next, back] = [history.version('version'), history.version('next'), history.version('back')];
  const closed = context.versionsOf(
    sql`NOT is_reverted`,
    ({ closedBy, isTombstone }) => sql`${isMark(closedBy, marks.undone)} AND NOT ${isTombstone}`,
  );
  const wasReplaced = sql`${next.from} = ${version.to} AND NOT ${next.isTombstone} AND ${next.openedBy} <= ${marks.undone}`;
  const wasUnknown = sql`${version.openedBy} = ${marks.undone} AND ${holdsOnlyKey(table, version.value)}`;
  const merges = sql`(${back.from} IS NOT NULL AND NOT ${anyDiffers(history.tracked, version.value, back.value)})`;
  return sql`
    INSERT INTO ${gaps.ref}
    SELECT ${valueList(table.key, touched)}, ${version.from}, ${version.revision}, ${version.to},
      ${back.from}, ${back.revision}, ${merges},
      CASE WHEN ${merges} THEN ${back.to} ELSE coalesce(${back.from}, ${history.openEnd}) END,
      CASE WHEN ${merges} THEN ${back.closedBy} ELSE ${back.openedBy} END,
      ${back.from} IS NULL
    FROM ${closed}
    LEFT JOIN ${history.firstVersion(touched, follows(v, version))} AS next ON true
    LEFT JOIN ${history.firstVersion(touched, sql`${follows(v, version)} AND NOT ${v.isTombstone}`)} AS back ON true
    WHERE (${wasReplaced}) IS NOT TRUE AND (${wasUnknown}) IS NOT TRUE`;
}

/** A run can delete a key several times. Versions that merge across several gaps end where the last of them does. */
function withChainedEnds({ history: { table } }: UndoContext, gaps: WorkTable): Sql {
  const key = slotList(table.key);
  return sql`(
    SELECT ${key}, starts, revision, first_value(ends) OVER chain AS ends, first_value(closed_by) OVER chain AS closed_by
    FROM (
      SELECT *, count(*) FILTER (WHERE starts_chain) OVER (PARTITION BY ${key} ORDER BY starts, revision) AS chain_number
      FROM (
        SELECT *, (
          lag(merges) OVER in_order AND lag(return_starts) OVER in_order = starts
            AND lag(return_revision) OVER in_order = revision) IS NOT TRUE AS starts_chain
        FROM ${gaps.ref} WINDOW in_order AS (PARTITION BY ${key} ORDER BY starts, revision)
      ) AS linked
    ) AS numbered
    WINDOW chain AS (PARTITION BY ${key}, chain_number ORDER BY starts DESC, revision DESC))`;
}

function closeGaps(context: UndoContext, gaps: WorkTable): Sql[] {
  const { history, marks, corrections } = context;
  const { table, ref, column } = history;
  const old = history.version('old');
  const isInGap = sql`
    ${old.from} BETWEEN gap.deleted_at AND coalesce(gap.return_starts, 'infinity')
    AND (${old.from}, ${old.revision}) > (gap.starts, gap.revision)
    AND (gap.is_last OR (${old.from}, ${old.revision}) < (gap.return_starts, gap.return_revision))`;
  const removeWhere = (condition: Sql) => sql`DELETE FROM ${ref} AS old USING ${gaps.ref} AS gap WHERE ${condition}`;
  return [
    ...gaps.create([...valueColumns(table.key), ...GAP_COLUMNS]),
    findGaps(context, gaps),
    ...readyToJoin(gaps, table),
    corrections.add(marks, gap, sql`gap.deleted_at`, sql`FROM ${gaps.ref} AS gap`),
    removeWhere(sql`${sameKey(table, old.value, gap)} AND ${isInGap}`),
    removeWhere(sql`gap.merges AND ${context.isVersion('old', gap, sql`gap.return_starts`, sql`gap.return_revision`)}`),
    sql`
      UPDATE ${ref} AS old SET ${column.to} = gap.ends, ${column.closedBy} = gap.closed_by
      FROM ${withChainedEnds(context, gaps)} AS gap
      WHERE ${context.isVersion('old', gap, sql`gap.starts`, sql`gap.revision`)}`,
  ];
}

/** Under `ignore`, only the stamp log knows of the deletes. The run that brought such a row back found it live after all. */
function forgetStamps(context: UndoContext, deletes: WorkTable): Sql[] {
  const { history, marks, stamps, keys } = context;
  const { table } = history;
  const [last, note] = [history.version('last'), slotted('note')];
  const wasUnknown = sql`${last.openedBy} = ${marks.undone} AND ${holdsOnlyKey(table, last.value)}`;
  const mark = unindexed(sql`note.mark`);
  const isNoted = sameKey(table, note, gap);
  const update = sql`UPDATE ${stamps.work.ref} AS note`;
  return [
    ...deletes.create([...valueColumns(table.key), sql`returned_by integer`, sql`is_last boolean`]),
    sql`
      INSERT INTO ${deletes.ref}
      SELECT ${valueList(table.key, touched)}, later.mark, later.mark IS NULL
      FROM ${keys.ref} AS touched
      JOIN ${stamps.noteOf(touched, marks.undone)} AS own ON true
      LEFT JOIN ${stamps.noteAfter(touched, marks.undone)} AS later ON true
      LEFT JOIN ${history.lastVersion(touched)} AS last ON true
      WHERE NOT touched.is_reverted AND own.ends_deleted AND (${wasUnknown}) IS NOT TRUE`,
    ...readyToJoin(deletes, table),
    sql`${update} SET ends_deleted = false FROM ${deletes.ref} AS gap WHERE ${isNoted} AND ${mark} = ${marks.undone}`,
    sql`${update} SET stamp_before = NULL FROM ${deletes.ref} AS gap WHERE ${isNoted} AND ${mark} = gap.returned_by`,
    sql`
      DELETE FROM ${stamps.work.ref} AS note USING ${deletes.ref} AS gap
      WHERE ${isNoted} AND ${mark} IN (${marks.undone}, gap.returned_by) AND stamp_before IS NULL AND NOT ends_deleted`,
  ];
}

/** For the keys that are not reverted. */
export function takeOutDeletes(context: UndoContext): DeletesTakenOut {
  const { db, history } = context;
  const deletes = new WorkTable(db, history.table, 'candidates');
  return { deletes, statements: (history.mode === 'ignore' ? forgetStamps : closeGaps)(context, deletes) };
}
