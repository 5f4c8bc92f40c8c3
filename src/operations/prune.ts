import { takeMark } from '../bookkeeping/registry.js';
import { logTable, loggedRun } from '../bookkeeping/run-log.js';
import { counted } from '../common/counted.js';
import { UsageError } from '../common/errors.js';
import { planPrune, pruneHistory } from '../history/archive/prune.js';
import { findTableAndHistory } from '../history/history.js';
import { label } from '../tables/names.js';
import { lockEntry } from '../tables/writer-lock.js';
import { mayProceed } from './shared/confirm.js';
import { connected } from './shared/connect.js';
import { readInstant } from './shared/times.js';
import type { Config, Confirmable, TableOptions } from './shared/types.js';

export interface PruneOptions extends TableOptions, Confirmable<Pruned> {
  /** Versions that had ended by this time are removed. In ISO 8601. */
  before: string | Date;
}

export interface Pruned {
  table: string;
  versions_removed: number;
  versions_kept: number;
}

/** Removes the versions that had ended by some time. Every answer from that time on stays the same. */
export async function prune(config: Config, options: PruneOptions): Promise<Pruned> {
  const before = readInstant(options.before);
  return connected(config, options, async ({ db, settings, findTable }) => {
    const entry = await lockEntry(db, await findTable(options.table));
    const table = label(entry);
    const { history } = await findTableAndHistory(db, entry);
    if (!history) throw new UsageError(`Table ${table} has no history`, 'Only load_method scd2 keeps one to prune.');
    const plan = await planPrune(db, history, before);
    const { counts } = plan;
    if (!(await mayProceed(options, { table, ...counts }))) return { table, ...counts };

    await loggedRun(db, settings, 'prune', [entry], (run) =>
      db.transaction(async (tx) => {
        const statements = await pruneHistory(tx, history, plan, await takeMark(tx, entry.id, run));
        await tx.commitWith([...statements, logTable(tx, run, entry, { details: { before, ...counts } })]);
      }),
    );
    db.log.info({ table }, `Removed ${counted(counts.versions_removed, 'version')} from the history of ${table}.`);
    return { table, ...counts };
  });
}
