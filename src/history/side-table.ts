import { saveHistoryEntry } from '../bookkeeping/history.js';
import type { DeletedKeys, SideTable, Versions } from '../merge/side-table.js';
import { type Sql, sql } from '../postgres/sql.js';
import { slotList } from '../tables/table.js';
import { closeGaps } from './close-gaps.js';
import { CLOSED_BY, type History, OPENED_BY, REVISION, instant } from './history.js';
import { recordDeletes } from './write/versions.js';

/** A history, as code outside this folder sees it. */
export class HistorySideTable implements SideTable {
  readonly versions: Versions;

  constructor(readonly history: History) {
    this.versions = {
      ref: history.ref,
      ownColumns: [...Object.values({ ...history.entry.columnNames }), REVISION, OPENED_BY, CLOSED_BY],
      orderedBy: history.entry.updatedAt,
      recordsDeletes: history.mode !== 'ignore',
      isLive: (alias) => history.version(alias).isLive,
      isOpenedBy: (alias) => sql.raw(`(${alias}.opens AND ${alias}.action IS NOT NULL)`),
      position: (alias) => [history.version(alias).from, history.version(alias).revision],
      closeGaps: (keys) => closeGaps(history, keys),
    };
  }

  afterDelete({ keys, loadTime, mark }: DeletedKeys): Sql[] {
    const deletes = sql`(SELECT ${slotList(this.history.table.key)}, ${instant(loadTime)} AS at FROM ${keys} AS gone)`;
    return recordDeletes(this.history, deletes, mark);
  }
}

/** For a load without `scd2`, after which a history that the table had is no longer kept up. */
export const NO_HISTORY: SideTable = {
  afterEvolve: (tx, { found: { entry } }) =>
    Promise.resolve(entry?.history ? [saveHistoryEntry(tx, entry.id, undefined)] : []),
};
