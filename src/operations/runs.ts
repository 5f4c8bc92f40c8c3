import type { RunCommand } from '../bookkeeping/run-command.js';
import { runLogQuery } from '../bookkeeping/run-log.js';
import { UsageError } from '../common/errors.js';
import { pages } from '../postgres/cursor.js';
import { label } from '../tables/names.js';
import { connected } from './shared/connect.js';
import { streamRows } from './shared/rows.js';
import type { Config, Options, Row, Rows } from './shared/types.js';

export interface RunsOptions extends Options {
  /** Only this table's rows. Its name may have its schema or not. */
  table?: string;
  /** At most this many rows. */
  limit?: number;
}

/** A row of the view `_scd.run_log`. Counts are null where a run was killed before it logged any. */
export interface RunLogRow {
  run: number;
  command: RunCommand;
  pipeline: string;
  /** Null for a run that reached no table. */
  table: string | null;
  started_at: string;
  ended_at: string | null;
  result: 'done' | 'failed' | 'cut short' | 'running';
  records: number | null;
  inserted: number | null;
  updated: number | null;
  unchanged: number | null;
  returned: number | null;
  deleted: number | null;
  late: number | null;
  rejected: number | null;
  erased: number | null;
  redacted: number | null;
  held: number | null;
  refresh: 'none' | 'applied' | 'held' | 'broken' | null;
  /** Why missing rows were not deleted. */
  why: string | null;
  schema_changes: string[];
  /** What else a command other than a load did. */
  details: Row | null;
  error: string | null;
}

/** A row for each run and table, newest first. */
export function runs(config: Config, options: RunsOptions = {}): Rows<RunLogRow> {
  const { table, limit } = options;
  return streamRows(async (deliver) => {
    if (limit !== undefined && !(Number.isSafeInteger(limit) && limit >= 0)) {
      throw new UsageError('The limit is not a whole number', 'Give the most rows that you want.');
    }
    await connected(config, options, async ({ db, findTable }) => {
      const query = runLogQuery(db, table === undefined ? undefined : label(await findTable(table)), limit);
      if (db.hasBookkeeping) await db.transaction((tx) => deliver(pages(tx, query)), 'read only');
      else db.log.info({}, 'Nothing has been loaded into this database yet.');
    });
  });
}
