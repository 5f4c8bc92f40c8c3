import { type Relation, readRelation } from '../postgres/catalog.js';
import { undistribute } from '../postgres/citus.js';
import type { Database } from '../postgres/database.js';
import { identifyByAllColumns } from '../postgres/replica-identity.js';
import { lockForChange } from '../postgres/short-tries.js';
import { type Sql, sql } from '../postgres/sql.js';
import { codecFor } from '../codecs/index.js';
import { colocateHistory, colocateRows, isColocated } from './distribution.js';
import type { Evolution } from './evolve.js';
import { type TableName, historyName, label } from './names.js';
import type { Table } from './table.js';
import { type Widening, widenColumns } from './widening.js';
import { type SideKind, type WorkTable, existingWorkTables } from './work-tables.js';

/** The work table, if its table has been distributed, redistributed or undistributed without it. */
export async function findIfNotColocated(db: Database, work: WorkTable): Promise<Relation | undefined> {
  const relation = db.hasCitus ? await readRelation(db, { schema: db.metadataSchema, name: work.name }) : undefined;
  return relation && !isColocated(relation, work.table, 'slot') ? relation : undefined;
}

async function keepInStep(db: Database, table: Table, work: WorkTable, widenings: Widening[]): Promise<void> {
  const misplaced = await findIfNotColocated(db, work);
  if (misplaced?.distribution ?? misplaced?.whole) await db.together([undistribute(work.ref)]);
  await widenColumns(db, work.ref, label(table), widenings);
  if (misplaced) await db.together(colocateRows(work.ref, table, 'slot'));
}

/**
 * Keeps the work tables that outlast a transaction in step with their table, and gives those that are left.
 * If the run opens the table for the first time, any that belong to a run are what a killed one left behind.
 */
export async function tendWorkTables(
  db: Database,
  evolution: Evolution,
  sideKinds: readonly SideKind[],
  isFirst: boolean,
): Promise<WorkTable[]> {
  const { table, created, keyChanged, keyGained } = evolution;
  // The work tables do not have the columns that the key gains yet.
  const ofFormerKey = evolution.keyWidenings.filter(({ column }) => !keyGained.includes(column));
  const keyWidenings = ofFormerKey.map(({ column, from, to }) => ({
    column: table.key.find(({ name }) => name === column)!.slot,
    from: codecFor(from).valueType,
    to,
  }));
  const kept: WorkTable[] = [];
  const drops: Sql[] = [];
  for (const work of await existingWorkTables(db, table, sideKinds)) {
    const isOutdated =
      work.lifetime === 'cache'
        ? keyChanged || created || (await findIfNotColocated(db, work)) !== undefined
        : work.lifetime === 'run' && isFirst;
    if (isOutdated) {
      drops.push(work.drop());
    } else {
      await keepInStep(db, table, work, keyWidenings);
      kept.push(work);
    }
  }
  await db.together(drops);
  return kept;
}

async function ensureReplicaIdentity(db: Database, name: TableName): Promise<void> {
  const unidentified = (await readRelation(db, name))?.unidentified?.map(sql.raw) ?? [];
  if (unidentified.length === 0) return;
  await lockForChange(db, unidentified, label(name));
  await db.together(unidentified.map(identifyByAllColumns));
}

/** For a command that writes, in its transaction: the user may have published or distributed the table since its last load. */
export async function readyForWriting(
  db: Database,
  table: Table,
  sideKinds: readonly SideKind[],
  hasHistory: boolean,
): Promise<void> {
  const name = historyName(table);
  if (db.hasPublications)
    for (const each of hasHistory ? [table, name] : [table]) await ensureReplicaIdentity(db, each);
  if (!db.hasCitus) return;
  if (hasHistory) await db.together(colocateHistory(table, name, (await readRelation(db, name))!));
  for (const work of await existingWorkTables(db, table, sideKinds)) {
    if (work.lifetime === 'durable') await keepInStep(db, table, work, []);
    else if (await findIfNotColocated(db, work)) await db.together([work.drop()]);
  }
}
