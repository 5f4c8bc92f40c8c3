// A dry run is a real load into temporary copies. It only reads what is stored, so no reader or writer waits for it.
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isNamed, readEntries } from '../bookkeeping/registry.js';
import { copyBookkeeping } from '../bookkeeping/temporary-copy.js';
import { UsageError } from '../common/errors.js';
import type { Log } from '../common/log.js';
import type { Settings, StreamSettings } from '../config/types.js';
import type { FindStoredTable } from '../merge/side-table.js';
import { readRelation } from '../postgres/catalog.js';
import { type Database, withConnection } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { copyTable } from '../postgres/table-copy.js';
import { emptyTemporarySchema, temporarySchema } from '../postgres/temporary.js';
import type { Declaration } from '../schema/declaration.js';
import { type TableName, copyName, historyName, tableNameFor } from '../tables/names.js';
import { survey } from '../tables/survey.js';
import { tableRef } from '../tables/table.js';
import { findStoredTable } from './side-tables.js';

/** Of a table and its history, those that are there and have no copy yet. */
async function uncopied(db: Database, real: TableName, copy: TableName) {
  const pairs: [source: Sql, copy: Sql][] = [];
  for (const nameOf of [(table: TableName) => table, historyName]) {
    const isDue = (await readRelation(db, nameOf(real))) && !(await readRelation(db, nameOf(copy)));
    if (isDue) pairs.push([tableRef(nameOf(real)), tableRef(nameOf(copy))]);
  }
  return pairs;
}

/** Makes the copies of a stream's table and its history, unless they are there. */
export async function copyForDryRun(db: Database, declaration: Declaration, settings: StreamSettings): Promise<void> {
  const realSettings = { ...settings, copiesIn: undefined };
  const [real, copy] = [tableNameFor(declaration.stream, realSettings), tableNameFor(declaration.stream, settings)];
  if (await readRelation(db, copy)) return;
  // Some places are refused for their name or their kind, which a copy does not have.
  if ((await readEntries(db, isNamed(copy))).length === 0) await survey(db, declaration, realSettings);
  const pairs = await uncopied(db, real, copy);
  await db.transaction(async (tx) => {
    // One snapshot for both, taken once no one can rewrite them.
    const locks = pairs.map(([source]) => sql`LOCK ${source} IN ACCESS SHARE MODE`);
    await tx.together([sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`, ...locks]);
    for (const pair of pairs) await copyTable(tx, ...pair);
  });
}

/** Marks each line, since it tells of things that did not happen. */
export function dryRunLog(log: Log): Log {
  const marked = (level: keyof Log) => (fields: object, message: string) => {
    log[level]({ ...fields, dryRun: true }, `Dry run: ${message}`);
  };
  return { info: marked('info'), warn: marked('warn') };
}

type Work<T> = (db: Database, settings: Settings, findStored: FindStoredTable) => Promise<T>;

async function onCopies<T>(db: Database, settings: Settings, work: Work<T>): Promise<T> {
  if (!db.allowsTemporaryTables) {
    const remedy = 'Grant this role TEMPORARY on the database.';
    throw new UsageError('A dry run loads into temporary copies of the tables, which this role may not make', remedy);
  }
  const schema = await temporarySchema(db);
  const realTables = new Map<string, TableName>();
  const namesOf = (table: TableName) => {
    const copy = copyName(table, schema);
    realTables.set(copy.name, table);
    return { table: copy.name, history: historyName(copy).name };
  };
  // An erasure's sweep reaches tables that the input has no stream for.
  const findCopy: FindStoredTable = async (tx, entry) => {
    const real = realTables.get(entry.name);
    for (const pair of real ? await uncopied(tx, real, entry) : []) await copyTable(tx, ...pair);
    return findStoredTable(tx, entry);
  };
  const byStream = new Map<string, StreamSettings>();
  const forStream = (stream: string) => {
    const real = settings.forStream(stream);
    // With no Citus, distribute_by stays, so that it is refused as in a real run.
    const distributeBy = db.hasCitus ? undefined : real.distributeBy;
    if (!byStream.has(stream)) byStream.set(stream, { ...real, copiesIn: schema, distributeBy });
    return byStream.get(stream)!;
  };
  try {
    return await work(
      await copyBookkeeping(db, schema, namesOf),
      { ...settings, metadataSchema: schema, secondConnection: false, forStream },
      findCopy,
    );
  } finally {
    // The first failure is the one to report, and it may be that the database is gone.
    await emptyTemporarySchema(db).catch(() => undefined);
  }
}

/** Gives `work` a database and settings with which a load changes nothing. It does not create an embedded database. */
export async function withDryRun<T>(settings: Settings, log: Log, work: Work<T>): Promise<T> {
  const { connection } = settings;
  if (connection.kind !== 'embedded' || existsSync(connection.path)) {
    return withConnection(settings, log, (db) => onCopies(db, settings, work));
  }
  const path = await mkdtemp(join(tmpdir(), 'target-scd-dry-run-'));
  try {
    return await withDryRun({ ...settings, connection: { ...connection, path } }, log, work);
  } finally {
    await rm(path, { recursive: true, force: true });
  }
}
