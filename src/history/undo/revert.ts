// Takes out the versions that a run opened, and gives those that it closed their old ends.
import { type Sql, sql } from '../../postgres/sql.js';
import { slotted, valueList } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import { type Version, follows } from '../history.js';
import { isMark, readyToJoin } from './lookups.js';
import { type UndoContext, touched } from './undo-context.js';

const IS_REVERTED = sql`is_reverted`;

/**
 * A version that the run closed was open before, unless a late record split it. Then the last of the pieces has
 * inherited its end, and the run that wrote that end.
 */
function findOldEnds(context: UndoContext, ends: WorkTable): Sql {
  const { history, marks } = context;
  const [v, version, next] = [history.version('v'), history.version('version'), history.version('next')];
  const stays = ({ openedBy }: Version) => sql`${openedBy} IS DISTINCT FROM ${marks.undone}`;
  const hasInheritedEnd = sql`NOT ${v.isOpen} AND ${v.closedBy} IS DISTINCT FROM ${marks.undone}`;
  return sql`
    INSERT INTO ${ends.ref}
    SELECT ${valueList(history.table.key, touched)}, ${version.from}, ${version.revision},
      CASE WHEN ${stays(next)} THEN coalesce(${next.from}, ${history.openEnd}) ELSE ${next.to} END,
      CASE WHEN ${stays(next)} THEN ${next.openedBy} ELSE ${next.closedBy} END
    FROM ${context.versionsOf(IS_REVERTED, (closed) => sql`${isMark(closed.closedBy, marks.undone)} AND ${stays(closed)}`)}
    LEFT JOIN ${history.firstVersion(touched, sql`${follows(v, version)} AND (${stays(v)} OR ${hasInheritedEnd})`)} AS next ON true`;
}

export function revertVersions(context: UndoContext): Sql[] {
  const { db, history, marks, corrections } = context;
  const { table, ref, column } = history;
  const version = history.version('version');
  const opened = context.versionsOf(IS_REVERTED, ({ openedBy }) => isMark(openedBy, marks.undone));
  const closed = context.versionsOf(IS_REVERTED, ({ closedBy }) => isMark(closedBy, marks.undone));
  const ends = new WorkTable(db, table, 'plan');
  const own = ['starts timestamptz', 'revision integer', 'ends timestamptz', 'closed_by integer'].map(sql.raw);
  return [
    corrections.add(marks, touched, version.from, sql`FROM ${opened}`),
    // Only there is the end of a version an entry of the feed.
    ...(history.mode === 'invalidate' ? [corrections.add(marks, touched, version.to, sql`FROM ${closed}`)] : []),
    ...ends.create([...valueColumns(table.key), ...own]),
    findOldEnds(context, ends),
    ...readyToJoin(ends, table),
    sql`
      DELETE FROM ${ref} AS old USING ${opened}
      WHERE ${context.isVersion('old', touched, version.from, version.revision)}`,
    sql`
      UPDATE ${ref} AS old SET ${column.to} = found.ends, ${column.closedBy} = found.closed_by FROM ${ends.ref} AS found
      WHERE ${context.isVersion('old', slotted('found'), sql`found.starts`, sql`found.revision`)}`,
    ends.drop(),
  ];
}
