// A refresh whose deletes are held has its last word over late records only when `finalize` confirms it.
import { LAST_WORDS } from '../../bookkeeping/holds.js';
import { merge } from '../../merge/merge.js';
import type { Round } from '../../merge/stage.js';
import type { SideTable } from '../../merge/side-table.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { named, sameKey, slotted } from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import type { History } from '../history.js';
import { StampLog } from '../undo/stamp-log.js';
import { stageLastWords } from './late-records.js';
import { versioning, writeVersions } from './versioning.js';

const [late, stored] = [slotted('late'), named('stored')];

/** `records` beside their rows, and text that differs once a later load has changed or deleted such a row. */
function besideRows({ table, updatedAt }: History, records: Sql): { rows: Sql; rowState: Sql } {
  return {
    rows: sql`${records} AS late LEFT JOIN ${table.ref} AS stored ON ${sameKey(table, stored, late)}`,
    rowState: sql`ARRAY[${stored(updatedAt!)}::text, ${stored(table.deletedAt)}::text]::text`,
  };
}

/** Statements that replace the kept records by `records`, which has the key's slots, `ordinal` and `record`. */
export function holdLastWords(db: Database, history: History, records: Sql | undefined): Sql[] {
  const work = new WorkTable(db, history.table, LAST_WORDS);
  if (!records) return [work.drop()];
  const { rows, rowState } = besideRows(history, records);
  return [
    work.drop(),
    ...work.create([...valueColumns(history.table.key), sql`ordinal bigint`, sql`record jsonb`, sql`row_state text`]),
    sql`INSERT INTO ${work.ref} SELECT late.*, ${rowState} FROM ${rows}`,
  ];
}

export function heldLastWords(work: WorkTable, history: History | undefined): SideTable {
  return {
    async afterFinalize(tx, { sideTables, ...writer }) {
      if (!history?.updatedAt) return 0;
      const { table } = history;
      const { rows, rowState } = besideRows(history, work.ref);
      const stillDue = sql`(SELECT late.* FROM ${rows} WHERE late.row_state = ${rowState})`;
      const staged = stageLastWords(tx, history, [...table.loaded, table.deletedAt, ...table.metadata], stillDue);
      const afterMerge = (round: Round) => [
        ...writeVersions(history, writer, round, false),
        new StampLog(tx, history).noteMerged(round.planned, writer.mark),
      ];
      const { counts, rest } = await merge(tx, table, staged, {
        removes: false,
        skipUnchanged: true,
        versioning: versioning(history, writer, { lastWord: true, moved: undefined }),
        sideTables: [{ afterMerge }, ...sideTables],
      });
      await tx.together(rest);
      return (counts.get('updated') ?? 0) + (counts.get('returned') ?? 0);
    },
    // They are whole records. The next refresh brings them again, less what was erased.
    afterErase: () => [work.drop()],
  };
}
