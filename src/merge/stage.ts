// Gets a batch into Postgres: into a staging table, or straight into a table that needs no merge.
import { fromInstant, isDateOrTimestamp } from '../codecs/types.js';
import { copyInto } from '../postgres/copy/copy-in.js';
import type { Database, Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Batch, FIELDS_OFFSET, payloadOf } from '../rows/batch.js';
import {
  type Column,
  type Table,
  collatedLike,
  nameList,
  sameKey,
  slotList,
  slotted,
  valueList,
} from '../tables/table.js';
import { WorkTable, wireColumns, wireTypes } from '../tables/work-tables.js';
import type { Rounds } from './rounds.js';

/** What a staged row has after the fields of its record. */
const EXTRAS = { ordinal: 'bigint', round: 'integer', omitted: 'bytea', key_hash: 'bigint', fingerprint: 'bigint' };

/** A staging table for one transaction. */
export interface Staged {
  stage: WorkTable;
  columns: Column[];
  rounds: number;
  /** How many rows it has; infinite if that is not known. */
  count: number;
  /** Some row keeps stored values. */
  partial: boolean;
  /** The statements that make and fill it, for the caller to send with the first that reads it. */
  fill: Sql[];
}

/** One round of a merge. Its rows are subqueries. */
export interface Round {
  source: Staged;
  /** The records that have an action. */
  planned: Sql;
  /** Those, the unchanged records whose fingerprint must be saved, and the deletes that found no live row. */
  decided: Sql;
}

/** A stage with no rows yet. */
export function emptyStage(db: Database, table: Table, columns: Column[]): Staged {
  const stage = new WorkTable(db, table, 'stage');
  const extras = Object.entries(EXTRAS).map(([name, type]) => sql.raw(`${name} ${type}`));
  const fill = stage.create([...wireColumns(columns), ...extras]);
  return { stage, columns, rounds: 1, count: Infinity, partial: false, fill };
}

/** Stages a batch as one round, unless it was arranged in several. */
export function stageRows(
  db: Database,
  table: Table,
  columns: Column[],
  batch: Batch | Pick<Rounds, keyof Batch | 'roundOf' | 'count'>,
): Staged {
  const { stage, fill } = emptyStage(db, table, columns);
  const roundOf = 'roundOf' in batch ? batch.roundOf : [];
  const types = [...wireTypes(columns), ...Object.values(EXTRAS)];
  const payload = payloadOf(batch, (out, row, index) => {
    out.startRow(types.length);
    out.appendFrom(batch.buffer, row.start + FIELDS_OFFSET, row.end);
    out.int64Field(row.ordinal);
    out.int32Field(roundOf[index] ?? 1);
    if (row.omitted) out.bytesField(row.omitted);
    else out.nullField();
    out.int64Field(row.keyHash);
    if (row.hasFingerprint) out.halvesField(row.fingerprintHigh, row.fingerprintLow);
    else out.nullField();
  });
  return {
    stage,
    columns,
    rounds: 'count' in batch ? batch.count : 1,
    count: batch.rows.length,
    partial: batch.rows.some((row) => row.omitted),
    fill: [...fill, copyInto(stage.ref, payload, types)],
  };
}

/** For a key such as citext, only Postgres knows which values are equal, and so which rounds there must be. */
export async function withExactRounds(tx: Transaction, table: Table, staged: Staged): Promise<Staged> {
  if (table.canonicalKey) return staged;
  const { ref } = staged.stage;
  const key = valueList(table.key, (column) => sql`${slotted('s')(column)}${collatedLike(column)}`);
  const results = await tx.together([
    ...staged.fill,
    sql`
      UPDATE ${ref} AS staged SET round = numbered.round
      FROM (
        SELECT ${slotList(table.key)}, ordinal,
          row_number() OVER (PARTITION BY ${key} ORDER BY ordinal) AS round
        FROM ${ref} AS s
      ) AS numbered
      WHERE numbered.ordinal = staged.ordinal AND ${sameKey(table, slotted('staged'), slotted('numbered'))}`,
    sql`SELECT max(round) AS rounds FROM ${ref}`,
  ]);
  return { ...staged, rounds: results.at(-1)!.rows[0]!.rounds as number, fill: [] };
}

/** One round's rows of a stage or a plan. The filter also has the planner expect few, and so look their keys up. */
export const rowsOfRound = (ref: Sql, round: Sql): Sql => sql`(SELECT * FROM ${ref} WHERE round = ${round})`;

/** The value for a column, from one of our tables. `_sdc_deleted_at` is a timestamptz in all of those. */
export const forTable = (table: Table, alias: string) => (column: Column) =>
  column === table.deletedAt ? fromInstant(slotted(alias)(column), column.type) : slotted(alias)(column);

/** Whether each field already has the binary form of its column. */
export function canCopyDirectly({ deletedAt }: Table, columns: Column[]): boolean {
  const holdsTimestamps = isDateOrTimestamp(deletedAt.type) && deletedAt.type !== 'date';
  return holdsTimestamps && columns.every(({ codec }) => codec.wireType === codec.valueType);
}

export function copyRows(table: Table, columns: Column[], batch: Batch): Sql {
  const { buffer, rows } = batch;
  const hasGaps = rows.some((row, i) => i > 0 && row.start !== rows[i - 1]!.end);
  const payload = hasGaps
    ? payloadOf(batch, (out, row) => {
        out.appendFrom(buffer, row.start, row.end);
      })
    : buffer.payload(rows[0]!.start, rows.at(-1)!.end);
  return copyInto(sql`${table.ref} (${nameList(columns)})`, payload, wireTypes(columns));
}

export const insertStaged = (table: Table, columns: Column[], rows: Sql): Sql => sql`
  INSERT INTO ${table.ref} (${nameList(columns)}) OVERRIDING SYSTEM VALUE
  SELECT ${valueList(columns, forTable(table, 'staged'))} FROM ${rows} AS staged`;

export const appendStaged = (table: Table, { stage, columns, fill }: Staged): Sql[] => [
  ...fill,
  insertStaged(table, columns, stage.ref),
  stage.drop(),
];
