// A full refresh shows the source as it is, so a key whose every record was late takes its newest after all.
import type { MergeResult } from '../../merge/merge.js';
import type { Staged } from '../../merge/stage.js';
import type { Database } from '../../postgres/database.js';
import type { Sql } from '../../postgres/sql.js';
import type { Refresh } from '../../refresh/refresh.js';
import type { OpenTable } from '../open-table.js';
import type { StreamSummary } from '../summary.js';

interface EndedStream {
  open: OpenTable;
  refresh: Refresh;
  summary: StreamSummary;
}

/** For the transaction that applies the refresh. */
export async function giveLastWord(
  tx: Database,
  { open, refresh: { seenKeys }, summary }: EndedStream,
  merge: (staged: Staged) => Promise<MergeResult>,
): Promise<void> {
  const staged =
    seenKeys && summary.late > 0 && open.historyWriter?.stageLastWords(open.encoder.columns, seenKeys.records);
  if (!staged) return;
  await seenKeys.unpack(open.table);
  const { counts, rest } = await merge(staged);
  await tx.together(rest);
  for (const [action, count] of counts) {
    summary[action] += count;
    summary.late -= count;
  }
}

/** Statements that keep those records with a hold, for `finalize`. */
export const holdLastWords = ({ open, refresh, summary }: EndedStream): Sql[] =>
  open.historyWriter?.holdLastWords(summary.late > 0 ? refresh.seenKeys?.records : undefined) ?? [];
