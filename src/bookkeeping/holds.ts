// `_scd.holds`: deletes that wait for `finalize`. A table has one hold at most.
import type { Database } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';

/** The kinds of work table that go with a hold: its keys, and the late records that wait with it. */
export const HELD_KEYS = { role: 'held', lifetime: 'durable' } as const;
export const LAST_WORDS = { role: 'lastwords', lifetime: 'durable' } as const;

export type HoldReason = 'guard' | 'cut-short' | 'confirmation-required' | 'scoped' | 'taken-over' | 'unconfirmed';

export interface GuardTerms {
  /** The rows that were live before the run. Those that a run stopped by the guard added are not among them. */
  live: number;
  maxDeleteRatio: number;
  /** This many deletes pass whatever their ratio. */
  floor: number;
  scoped: boolean;
}

export interface Deletion {
  loadTime: string;
  /** Rows are removed, not stamped. */
  removes: boolean;
}

/** All that `finalize` needs of the run that held the deletes. */
export interface HoldTerms extends Deletion, GuardTerms {
  /** The refresh before this one was cut short at the same key. */
  stoppedThereTwice?: boolean;
  /** Set for a table with no key. */
  keyless?: {
    /** The drop in live rows, which is what the guard weighs. */
    lost: number;
    /** Only in a hold of format 1, which is on all rows from before this `_sdc_sync_started_at`, within the scope. */
    sync?: number;
    scope?: string[];
  };
}

export interface Hold {
  tableId: number;
  run: number;
  reason: HoldReason;
  terms: HoldTerms;
}

/** Format 1 had one floor for all, and stored none with a hold. */
const FORMAT_1_FLOOR = 100;

/** A query whose rows are each a `Hold`. Format 1 had another name for an unconfirmed refresh. */
export function holdsQuery({ meta }: Database, of: { tableId?: number; runs?: number[] }): Sql {
  const conditions = [
    ...(of.tableId === undefined ? [] : [sql`table_id = ${of.tableId}`]),
    ...(of.runs === undefined ? [] : [sql`run = ANY (${of.runs}::integer[])`]),
  ];
  return sql`
    SELECT table_id AS "tableId", run, replace(reason, 'end-not-reached', 'unconfirmed') AS reason,
      jsonb_build_object('floor', ${FORMAT_1_FLOOR}::integer) || terms::jsonb AS terms
    FROM ${meta('holds')} WHERE ${sql.and(conditions)} ORDER BY table_id`;
}

export async function readHolds(db: Database, of: { tableId?: number; runs?: number[] } = {}): Promise<Hold[]> {
  return (await db.query<Hold>(holdsQuery(db, of))).rows;
}

export const saveHold = ({ meta }: Database, { tableId, run, reason, terms }: Hold): Sql => sql`
  INSERT INTO ${meta('holds')} VALUES (${tableId}, ${run}, ${reason}, ${JSON.stringify(terms)})
  ON CONFLICT (table_id) DO UPDATE SET (run, reason, terms) = (excluded.run, excluded.reason, excluded.terms)`;

export const deleteHold = ({ meta }: Database, tableId: number): Sql =>
  sql`DELETE FROM ${meta('holds')} WHERE table_id = ${tableId}`;

/** A query for whether a `finalize` followed the table's last full refresh, as `expected`. */
export const finalizeExpectedQuery = ({ meta }: Database, tableId: number): Sql =>
  sql`SELECT expects_finalize AS expected FROM ${meta('tables')} WHERE id = ${tableId}`;

/** For a load that has a full refresh of the table. No `finalize` has followed that one yet. */
export const stopExpectingFinalize = ({ meta }: Database, tableId: number): Sql =>
  sql`UPDATE ${meta('tables')} SET expects_finalize = false WHERE id = ${tableId}`;

/** For the tables that these runs loaded last, or hold deletes of. One that a load is writing is passed over. */
export const expectFinalize = ({ meta }: Database, runs: number[]): Sql => sql`
  UPDATE ${meta('tables')} SET expects_finalize = true WHERE id IN (
    SELECT id FROM ${meta('tables')}
    WHERE last_run = ANY (${runs}::integer[])
      OR id IN (SELECT table_id FROM ${meta('holds')} WHERE run = ANY (${runs}::integer[]))
    FOR UPDATE SKIP LOCKED)`;

export const noteRefreshApplied = ({ meta }: Database, tableId: number, loadTime: string): Sql =>
  sql`UPDATE ${meta('tables')} SET last_refresh_at = ${loadTime} WHERE id = ${tableId}`;
