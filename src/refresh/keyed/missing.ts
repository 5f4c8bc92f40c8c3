// Finds the live rows whose keys a refresh did not carry.
import type { Suspects } from '../../fingerprints/cache.js';
import { versionsAmong } from '../../merge/side-table.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { countOf } from '../../postgres/count.js';
import type { Database } from '../../postgres/database.js';
import { togetherAvoiding } from '../../postgres/planner.js';
import { type Sql, sql } from '../../postgres/sql.js';
import {
  type Column,
  type ColumnRef,
  type Table,
  named,
  sameKey,
  slotList,
  slotted,
  valueList,
} from '../../tables/table.js';
import { WorkTable, valueColumns } from '../../tables/work-tables.js';
import { isLive, unestimated } from '../delete-rows.js';
import { inScope } from '../scope.js';
import type { TableAtEnd, MissingRows, RecordCounts } from '../strategy.js';
import { HeldKeys, countJoined, deleteKeys } from './held-keys.js';
import type { SeenKeys } from './seen-keys.js';

const [stored, seen, carried] = [named('stored'), slotted('seen'), named('carried')];

/**
 * The planner knows nothing of the seen keys. It would sort them all, which is slower than hashing them, or, if it
 * expects few rows on the other side, read them all once for each.
 */
const ALL_BUT_HASHING = ['mergejoin', 'nestloop'] as const;

interface Search extends TableAtEnd {
  scope: Column[];
  written: RecordCounts;
  hasHold: boolean;
}

/** An anti-join would hash every key that was seen. This hashes the few suspects instead. */
async function siftSuspects(
  tx: Database,
  table: Table,
  keys: WorkTable,
  suspects: Suspects,
  sent: SeenKeys,
  setUp: Sql[],
) {
  const before = [...setUp, ...suspects.before];
  const results = await togetherAvoiding(
    tx,
    [...ALL_BUT_HASHING],
    [
      ...before,
      sql`INSERT INTO ${keys.ref} SELECT * FROM ${suspects.keys} AS suspect`,
      sql`DELETE FROM ${keys.ref} AS suspect USING ${sent.work.ref} AS seen WHERE ${sameKey(table, seen, slotted('suspect'))}`,
      ...suspects.after,
    ],
  );
  return results[before.length]!.count - results[before.length + 1]!.count;
}

/** The rest of a query over the rows, as `carried`, whose values in `scope` say what the extract covers. */
function coveringRows(table: Table, scope: Column[], sent: SeenKeys): Sql {
  // A delete record may hold only a key, so its row's scope is no sign that the extract covers that scope.
  // Nor is that of a rejected record's row, which the record may have moved to another, unless the key says which.
  const wasWritten = scope.every((column) => table.key.includes(column))
    ? sql`true`
    : sql`NOT EXISTS (SELECT FROM ${sent.rejected} AS rejected WHERE ${sameKey(table, slotted('rejected'), carried)})`;
  return sql`
    FROM ${table.ref} AS carried JOIN ${sent.work.ref} AS seen ON ${sameKey(table, seen, carried)}
    WHERE ${isLive(table, 'carried')} AND ${wasWritten}`;
}

/** Fills `keys`, and counts them and the live rows. `liveNow` spares the second count. */
async function collectMissing(
  tx: Database,
  search: Search,
  sent: SeenKeys,
  keys: WorkTable,
  liveNow: number | undefined,
) {
  const { table, scope } = search;
  const { suspects, liveKeys, everyVersionHasRow } = search.hints;
  /** Whichever statement comes first takes these along. */
  const setUp = [...sent.create(table), ...keys.create(valueColumns(table.key))];
  const collect = async (source: Sql, side: ColumnRef, live: Sql) => {
    await sent.unpack(table);
    const insert = sql`
      INSERT INTO ${keys.ref}
      SELECT ${valueList(table.key, side)} FROM ${source}
      WHERE ${live} AND ${inScope(table, scope, side, coveringRows(table, scope, sent))}
        AND NOT EXISTS (SELECT FROM ${sent.work.ref} AS seen WHERE ${sameKey(table, seen, side)})`;
    return (await togetherAvoiding(tx, [...ALL_BUT_HASHING], [...setUp.splice(0), insert])).at(-1)!.count;
  };
  let count: number;
  if (scope.length === 0 && suspects) count = await siftSuspects(tx, table, keys, suspects, sent, setUp.splice(0));
  else if (scope.length === 0 && liveKeys) count = await collect(sql`${liveKeys} AS live`, slotted('live'), sql`true`);
  else count = await collect(sql`${table.ref} AS stored`, stored, isLive(table));

  const versions = versionsAmong(search.sideTables);
  const closesVersions = versions?.recordsDeletes === true && scope.every((column) => table.data.includes(column));
  const liveRows = sql`${table.ref} AS stored WHERE ${isLive(table)}`;
  const live = liveNow ?? (count > 0 || closesVersions ? await countOf(tx, liveRows) : 0);
  if (!closesVersions || everyVersionHasRow) return { count, live };

  // A row that was removed by hand is still live in history, until a refresh shows that it is gone.
  const liveVersions = await countOf(tx, sql`${versions.ref} AS v WHERE ${versions.isLive('v')}`);
  if (liveVersions <= live) return { count, live };
  const hasNoRow = sql`NOT EXISTS (SELECT FROM ${table.ref} AS stored WHERE ${sameKey(table, stored, named('v'))})`;
  count += await collect(
    sql`${versions.ref} AS v`,
    named('v'),
    sql`${unestimated(versions.isLive('v'))} AND ${hasNoRow}`,
  );
  return { count, live: liveVersions };
}

/** The COPY fields of the greatest of `keys`, with text in the order of its bytes. */
async function greatestKey(tx: Database, { key }: Table, keys: Sql): Promise<CopyBuffer> {
  const order = valueList(key, ({ slot, codec }) =>
    sql.raw(`${slot}${/^(text|character)/.test(codec.valueType) ? ' COLLATE "C"' : ''} DESC`),
  );
  const { rows } = await tx.query<{ record: Buffer }>(sql`
    SELECT record_send(ROW(${slotList(key)})) AS record
    FROM (SELECT * FROM ${keys} ORDER BY ${order} LIMIT 1) AS greatest`);
  // A record is a count of its fields, and then each field with its type's number before it.
  const { record } = rows[0]!;
  const fields = new CopyBuffer();
  for (let at = 4; at < record.length;) {
    const end = at + 8 + record.readInt32BE(at + 4);
    fields.append(record, at + 4, end);
    at = end;
  }
  return fields;
}

/** Undefined if the seen keys were lost, as when one of Citus's nodes crashes. */
export async function findMissingKeys(tx: Database, search: Search, sent: SeenKeys): Promise<MissingRows | undefined> {
  const { table, written, hasHold } = search;
  const { liveBefore } = search.hints;
  // The delete of an unknown key takes away no live row, and the run's counts do not tell it from the others.
  const gain = written.deleted === 0 ? written.inserted + written.returned : undefined;
  const liveNow = gain === undefined || liveBefore === undefined ? undefined : liveBefore + gain;
  const keys = new WorkTable(tx, table, 'keys');
  const { count: unseen, live } = await collectMissing(tx, search, sent, keys, liveNow);
  const isNewer = search.newer?.includes(table, keys.ref, slotted('unseen'));
  const spared = isNewer && (await tx.query(sql`DELETE FROM ${keys.ref} AS unseen WHERE ${isNewer}`));
  const count = unseen - (spared?.count ?? 0);
  if (!(await sent.areAllThere())) {
    await tx.together([keys.drop()]);
    return undefined;
  }

  const held = new HeldKeys(tx, table);
  const added = count === 0 ? 0 : (gain ?? (await countOf(tx, sql`${sent.added} AS added`)) - written.deleted);
  const discounts = hasHold && count > 0;
  const addedWhileHeld = sql`${table.ref} AS stored WHERE ${isLive(table)} AND ${held.wasAdded(stored)}`;
  return {
    count,
    lost: discounts ? await held.countForGuard(keys.ref) : count,
    live: live - added - (discounts ? await countJoined(tx, addedWhileHeld) : 0),
    terms: {},
    anyAbove: async (rising) => rising.isAboveLast(await greatestKey(tx, table, keys.ref)),
    apply: (deletion) => deleteKeys(tx, search, keys.ref, deletion),
    hold: (isImplausible) => held.replace(hasHold, keys.ref, isImplausible ? sent.added : undefined),
    cleanUp: [keys.drop()],
  };
}
