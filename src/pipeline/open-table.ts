import { type WrittenSince, writtenSince } from '../bookkeeping/recent-writes.js';
import type { TableEntry } from '../bookkeeping/registry.js';
import { type Run, instantText } from '../bookkeeping/runs.js';
import { UsageError } from '../common/errors.js';
import type { StreamSettings } from '../config/types.js';
import type { FingerprintCache } from '../fingerprints/cache.js';
import { History } from '../history/history.js';
import { checkHistory, planHistory } from '../history/write/plan.js';
import { HistoryWriter } from '../history/write/writer.js';
import { moveDeclaredFields } from '../merge/declared-fields.js';
import { NewerRows } from '../merge/overlap.js';
import type { SideTable } from '../merge/side-table.js';
import { findColumn } from '../postgres/catalog.js';
import type { Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import type { RefreshedTable } from '../refresh/refresh.js';
import { checkScope } from '../refresh/scope.js';
import { readStart } from '../refresh/start.js';
import { type RecordTransform, TransformStage } from '../rows/record-transform.js';
import { RowEncoder } from '../rows/row-encoder.js';
import type { Declaration } from '../schema/declaration.js';
import { fitToTable, warnOfOverflow } from '../tables/column-budget.js';
import { withColumnTypes } from '../tables/column-types.js';
import { recreateViews } from '../tables/dependent-views.js';
import { type Evolution, evolveTable, logEvolution } from '../tables/evolve.js';
import { tableNameFor } from '../tables/names.js';
import { type Survey, survey } from '../tables/survey.js';
import { refuseLocalKey, warnOfLocalTimes } from '../tables/takeover.js';
import { tendWorkTables } from '../tables/upkeep.js';
import type { RunContext } from './context.js';
import { copyForDryRun } from './dry-run.js';
import { SIDE_KINDS, sideTablesForLoad } from './side-tables.js';

const DAY_MILLIS = 24 * 60 * 60 * 1000;

/** A stream's table, ready for records of its latest SCHEMA. */
export interface OpenTable extends RefreshedTable {
  entry: TableEntry;
  /** When the run got the table, unless `--effective-at` says otherwise. */
  loadTime: string;
  transforms: TransformStage;
  historyWriter: HistoryWriter | undefined;
  fingerprints: FingerprintCache;
  /** Everything that must follow the table's rows. The two above are among them. */
  sideTables: SideTable[];
  /** Its writes neither affect another table nor depend on one, so their order among streams does not matter. */
  isIndependent: boolean;
  /** Rows with different keys can keep each other out, so their order matters. */
  rowsMayConflict: boolean;
}

export interface OpenRequest {
  declaration: Declaration;
  settings: StreamSettings;
  /** What changes the stream's records before any erasure does. */
  transforms?: RecordTransform[];
  /** Set when the run already has the table open. */
  previous?: OpenTable;
  /** Types that a record needs its columns to have. */
  needed?: ReadonlyMap<string, string>;
}

/** Locks the table and brings it, and all that is kept beside it, in line with a SCHEMA. It is all or nothing. */
export async function openTable(context: RunContext, request: OpenRequest): Promise<OpenTable> {
  const { db } = context;
  const { declaration, settings, previous } = request;
  checkScope(declaration, settings);
  if (settings.copiesIn && !previous) await copyForDryRun(db, declaration, settings);
  if (!previous) await context.locks.lock(declaration.stream, tableNameFor(declaration.stream, settings));
  return (await openLocked(context, request))!;
}

/** As `openTable`, for a table that is locked ahead of its turn. It leaves alone one that is linked, or must be altered. */
export async function openIfUnchanged(context: RunContext, request: OpenRequest): Promise<OpenTable | undefined> {
  const { declaration, settings } = request;
  checkScope(declaration, settings);
  if (settings.copiesIn ?? settings.belongsTo ?? settings.onErase) return undefined;
  return openLocked(context, request, (found, { fields, key }) => {
    const { entry, relation, historyRelation } = found;
    if (!relation) return !entry && !historyRelation;
    if (!entry || entry.erasure || involvesOthers(found) || entry.key.join() !== key.join()) return false;
    const declared = new Map(entry.columns.map((column) => [column.name, column.declared]));
    const hasColumns = fields.every(
      ({ column, type }) => declared.get(column) === type && findColumn(relation, column),
    );
    return hasColumns && (settings.loadMethod === 'scd2') === (historyRelation !== undefined);
  });
}

const involvesOthers = ({ relation, historyRelation }: Survey) =>
  [relation, historyRelation].some((each) => each?.mayInvolveOthers);

async function openLocked(
  context: RunContext,
  request: OpenRequest,
  mayOpenEarly?: (found: Survey, declaration: Declaration) => boolean,
): Promise<OpenTable | undefined> {
  const { db, log } = context;
  const { settings, previous } = request;
  const loadTime = previous?.loadTime ?? (await readLoadTime(context));
  const typed = await withColumnTypes(db, request.declaration, settings);

  const open = await db.transaction(async (tx) => {
    const found = await survey(tx, typed, settings);
    const declaration = fitToTable(typed, found, settings);
    if (mayOpenEarly?.(found, declaration) === false) return undefined;
    // A wait for the table's readers would hold up the streams before it.
    const patience = mayOpenEarly && { lockTimeoutSeconds: 0 };
    return prepare(context, { ...tx, ...patience }, { ...context.run, loadTime }, { ...request, declaration }, found);
  });
  if (!open) return undefined;
  logEvolution(log, typed.stream, open.evolution);
  warnOfOverflow(open.declaration, open.evolution, log);
  await warnOfLocalTimes(db, open.evolution, log);
  return open;
}

/** Call it once the table is locked, so that the time never precedes another run's write. */
async function readLoadTime({ db, settings: { effectiveAt } }: RunContext): Promise<string> {
  const { rows } = await db.query<{ now: string }>(sql`SELECT ${instantText(sql`clock_timestamp()`)} AS now`);
  const { now } = rows[0]!;
  if (effectiveAt !== undefined && Date.parse(effectiveAt) > Date.parse(now) + DAY_MILLIS) {
    throw new UsageError(
      `--effective-at ${effectiveAt} is over a day ahead of the database's clock`,
      'Give the time at which the extract was taken. No later load of a table with history could precede it.',
    );
  }
  return effectiveAt ?? now;
}

async function prepare(
  context: RunContext,
  tx: Transaction,
  run: Run,
  request: OpenRequest,
  found: Survey,
): Promise<OpenTable> {
  const { declaration, settings, previous, needed = new Map<string, string>() } = request;
  const { loadTime } = run;
  checkHistory(found, declaration, settings, context.settings.effectiveAt);
  const evolution = await evolveTable(tx, { found, declaration, settings, run, needed });
  const { entry, table } = evolution;
  await refuseLocalKey(tx, evolution);

  const isNew = !found.entry && !found.relation;
  const gate = await context.blocks.gateFor(tx, { ...evolution, isNew }, request.transforms ?? []);
  const transforms = [...(request.transforms ?? []), ...(gate ? [gate] : [])];
  const history = historyOf(context, request, found, evolution);
  const historyWriter = history && new HistoryWriter(context, history, loadTime, previous?.historyWriter);
  const signatures = [
    declaration.signature,
    declaration.keptUnder,
    declaration.schemaless,
    settings.undeclaredFields,
    history?.entry,
    transforms.map(({ signature }) => signature).join(''),
  ];
  const { versions } = historyWriter ?? {};
  const skipsRecords = !context.blocks.awaitsSweep(entry.id);
  const { db } = context;
  const fingerprints = context.fingerprints.cacheFor(db, {
    table,
    settings,
    versions,
    signatures,
    loadTime,
    skipsRecords,
  });
  const sideTables = sideTablesForLoad({ db, run: run.number, table, historyWriter, fingerprints });

  const isFirst = previous === undefined;
  const change = { found, evolution, isFirst, workTables: await tendWorkTables(tx, evolution, SIDE_KINDS, isFirst) };
  const rest: Sql[] = [];
  for (const side of sideTables) rest.push(...((await side.afterEvolve?.(tx, change)) ?? []));
  rest.push(...(await moveDeclaredFields(tx, table, declaration, found, history?.ref)));
  if (evolution.droppedViews) await recreateViews(tx, evolution.droppedViews);
  const { start, statements } = previous
    ? { start: previous.start, statements: [] }
    : await readStart(tx, run, evolution, versions, found.relation);
  const results = await tx.commitWith([...rest, ...statements, writtenSince(tx, table.id, run)]);
  const written = results.at(-1)!.rows[0] as unknown as WrittenSince;

  const encoder = new RowEncoder(table, declaration, settings, { loadTime, syncStartedAt: start.memory.lastSync });
  return {
    entry,
    table,
    declaration,
    evolution,
    loadTime,
    start,
    newer: written.allRows === null ? undefined : new NewerRows(db, run, written),
    encoder,
    transforms: new TransformStage(transforms, encoder.values),
    historyWriter,
    mark: historyWriter?.mark ?? entry.lastMark,
    fingerprints,
    sideTables,
    isIndependent: !involvesOthers(found) && !context.blocks.watches(entry.id),
    rowsMayConflict: found.relation?.rowsMayConflict ?? false,
  };
}

function historyOf({ log }: RunContext, request: OpenRequest, found: Survey, { entry, table }: Evolution) {
  const { declaration, settings, previous } = request;
  if (settings.loadMethod !== 'scd2') return undefined;
  const planned = planHistory(table, declaration.stream, settings.history, previous ? undefined : log);
  return new History(table, planned, found.historyRelation && entry.historyLimits);
}
