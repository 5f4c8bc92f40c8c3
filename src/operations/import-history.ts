import { takeMark } from '../bookkeeping/registry.js';
import { logTable, loggedRun } from '../bookkeeping/run-log.js';
import type { Run } from '../bookkeeping/runs.js';
import { counted } from '../common/counted.js';
import { UsageError } from '../common/errors.js';
import { type Log, silentLog } from '../common/log.js';
import type { Settings } from '../config/types.js';
import { screenVersions, sweepAfterImport } from '../erasure/imported-versions.js';
import { applyImport, planImport } from '../history/archive/import.js';
import { checkUnmapped } from '../history/archive/mapped-fields.js';
import { type ColumnMatch, matchColumns } from '../history/archive/match-columns.js';
import { findOldTable } from '../history/archive/old-table.js';
import { copyOldVersions, countOverlaps } from '../history/archive/old-versions.js';
import { findTableAndHistory } from '../history/history.js';
import { SIDE_KINDS, findStoredTable } from '../pipeline/side-tables.js';
import type { Transaction } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import { label } from '../tables/names.js';
import { readyForWriting } from '../tables/upkeep.js';
import { lockEntry } from '../tables/writer-lock.js';
import { withRollback } from '../postgres/rollback.js';
import { REFUSE_HIDDEN_ROWS } from '../tables/row-security.js';
import { connected } from './shared/connect.js';
import type { Config, TableOptions } from './shared/types.js';

export interface ImportHistoryOptions extends TableOptions {
  /** The other tool's table, or a view of it, with or without its schema. */
  from: string;
  /** The zone of its times that have none, such as `UTC` or `Europe/Berlin`. */
  timeZone?: string;
  /** The columns with a version's first instant and the instant after its last, unless a known tool named them. */
  validFrom?: string;
  validTo?: string;
  /** The column that is true, or has a time, in a version that stands for a deleted row. */
  isDeleted?: string;
  /** Its columns that are not to be imported. */
  leaveOut?: string[];
  /** Its rows and values are already as the table's stream map would leave them. */
  alreadyMapped?: boolean;
  /** Only count, and change nothing. */
  dryRun?: boolean;
}

export interface ImportedHistory {
  table: string;
  from: string;
  tool: 'dbt' | 'dlt' | 'Fivetran' | 'other';
  /** Each is a name, or `theirs -> ours` where the two differ. */
  columns_matched: string[];
  columns_added: string[];
  /** Ours that it lacks, which are NULL in the imported versions. */
  columns_missing: string[];
  columns_left_out: string[];
  versions_read: number;
  /** These two were ended where the next version starts. */
  doubled: number;
  overlapping: number;
  /** These two were left out: they end before they start, or have no start that can be believed. */
  backward: number;
  undated: number;
  erased: number;
  redacted: number;
  versions_added: number;
  tombstones_added: number;
  /** Ours that now start earlier, because the old version before them was equal. */
  versions_extended: number;
}

function describeColumns({ columns, sources, added, leftOut }: ColumnMatch) {
  const names = (some: { name: string }[]) => some.map(({ name }) => name);
  return {
    columns_matched: columns.flatMap((column) => {
      const theirs = sources.get(column)?.name;
      if (theirs === undefined || added.includes(column)) return [];
      return theirs === column.name ? theirs : `${theirs} -> ${column.name}`;
    }),
    columns_added: names(added),
    columns_missing: names(columns.filter((column) => !sources.has(column))),
    columns_left_out: names(leftOut),
  };
}

/** The code of stream maps is loaded only if there are some. */
async function mapsInto(stream: string, { streamMaps }: Settings) {
  if (!streamMaps) return [];
  const { StreamMaps } = await import('../maps/stream-maps.js');
  return new StreamMaps(streamMaps, silentLog).rulesInto(stream);
}

function warnOfLeftOut(log: Log, { table, from, backward, undated }: ImportedHistory): void {
  if (backward + undated === 0) return;
  log.warn(
    { table, backward, undated },
    `Left out ${counted(backward + undated, 'version')} of ${from}, for an end before the start, no start, or one in the future.`,
  );
}

/** Puts the versions that dbt, dlt, Fivetran or another tool kept before ours, in one transaction. */
export async function importHistory(config: Config, options: ImportHistoryOptions): Promise<ImportedHistory> {
  return connected(config, options, async ({ db, settings, findTable }) => {
    const entry = await lockEntry(db, await findTable(options.table));
    const { history, historyRelation } = await findTableAndHistory(db, entry);
    if (!history || !historyRelation) {
      throw new UsageError(`Table ${label(entry)} has no history`, 'Load it with load_method scd2 first.');
    }
    const { table } = history;
    const old = await findOldTable(db, options, entry.schema);
    const maps = await mapsInto(entry.stream, settings);
    const { deletedAtField } = settings.forStream(entry.stream);
    const match = matchColumns(history, historyRelation, old, {
      leaveOut: options.leaveOut ?? [],
      maps,
      deletedAtField,
    });
    if (!options.alreadyMapped) checkUnmapped(maps, table, old, [...match.sources.values()]);
    const described = { table: label(entry), from: old.label, tool: old.tool, ...describeColumns(match) };

    /** With no run, it only counts, and the caller rolls it back. */
    const importAs = async (tx: Transaction, run?: Run) => {
      await tx.together([REFUSE_HIDDEN_ROWS]);
      await readyForWriting(tx, table, SIDE_KINDS, true);
      const versions = await copyOldVersions(tx, history, old, match);
      const overlaps = await countOverlaps(tx, table, versions);
      const staged = { ref: versions.work.ref, columns: match.columns, start: sql`_sdc_start` };
      const blocked = await screenVersions(
        tx,
        { entry, table, history: history.ref, historyRelation, ...staged },
        settings,
      );
      const plan = await planImport(tx, history, versions, match);
      const hasNews = Object.values(plan.counts).some((count) => count > 0);
      const counts = { ...versions.counts, ...overlaps, ...blocked, ...plan.counts };
      const imported = { ...described, ...(hasNews ? {} : { columns_added: [] }), ...counts };
      if (!run) return imported;
      if (hasNews) await applyImport(tx, history, plan, await takeMark(tx, entry.id, run));
      const schemaChanges = imported.columns_added.map((name) => `added column ${name} to the history`);
      const outcome = { schemaChanges, details: { from: old.label, ...counts } };
      await tx.commitWith([versions.work.drop(), plan.work.drop(), logTable(tx, run, entry, outcome)]);
      return imported;
    };

    const imported = await (options.dryRun
      ? withRollback(db, importAs)
      : loggedRun(db, settings, 'import-history', [entry], (run) => db.transaction((tx) => importAs(tx, run))));
    warnOfLeftOut(db.log, imported);
    if (options.dryRun) db.log.info({}, 'That was a dry run, so nothing changed.');
    else await sweepAfterImport(db, table, settings, findStoredTable);
    return imported;
  });
}
