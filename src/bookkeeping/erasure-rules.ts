// What erasure remembers of a table, so that a block outlives the settings that declared it.
import type { Database } from '../postgres/database.js';
import { lockForTransaction } from '../postgres/locks.js';
import { type Sql, sql } from '../postgres/sql.js';

/** One entry of `belongs_to`. */
export interface ParentRule {
  stream: string;
  /** The parent's table, which need not exist yet. */
  schema: string;
  name: string;
  /** The child's columns, in the order of the parent's key. */
  columns: string[];
}

/** The JSON that replaces a value, by its column's name. */
export type ReplacedValues = Record<string, string>;

/** `_scd.tables.erasure`. */
export interface ErasureRules {
  parents: ParentRule[];
  /** `on_erase.set`, with each value as `--set` would be given it. */
  onErase: Record<string, string | null>;
  /** What `erase --all --set` has purged, and the receipts for it. */
  purged: ReplacedValues;
  purgeReceipts: number[];
}

export const NO_RULES: ErasureRules = { parents: [], onErase: {}, purged: {}, purgeReceipts: [] };

export const saveRules = ({ meta }: Database, tableId: number, rules: ErasureRules): Sql =>
  sql`UPDATE ${meta('tables')} SET erasure = ${JSON.stringify(rules)} WHERE id = ${tableId}`;

/** An entry of `_scd.tables.formulas`: how one pipeline last mapped one of the tap's streams into the table. */
export interface Formulas {
  pipeline: string;
  source: string;
  /** For each computed field, a short hash of its expression and of the settings that it reads. */
  fields: Record<string, string>;
}

export const saveFormulas = ({ meta }: Database, tableId: number, formulas: Formulas[]): Sql =>
  sql`UPDATE ${meta('tables')} SET formulas = ${JSON.stringify(formulas)} WHERE id = ${tableId}`;

/** An erasure holds this, and so does a load that changes a table's parents. Neither can then overlook the other. */
export const lockRules = ({ metadataSchema }: Database): Sql => lockForTransaction('erasure rules', metadataSchema);

/** Notes that the table, and those beneath it, may hold rows of an erased person. Its one row has the note's `id`. */
export const requestSweep = ({ meta }: Database, tableId: number): Sql =>
  sql`INSERT INTO ${meta('erasure_sweeps')} (table_id) VALUES (${tableId}) RETURNING id`;

export async function tablesToSweep(db: Database): Promise<number[]> {
  const { rows } = await db.query<{ table_id: number }>(sql`
    SELECT DISTINCT table_id FROM ${db.meta('erasure_sweeps')} ORDER BY table_id`);
  return rows.map(({ table_id }) => table_id);
}

/** Removes the table's notes, and gives their IDs. */
export async function takeSweeps(db: Database, tableId: number): Promise<number[]> {
  const { rows } = await db.query<{ id: number }>(sql`
    DELETE FROM ${db.meta('erasure_sweeps')} WHERE table_id = ${tableId} RETURNING id`);
  return rows.map(({ id }) => id);
}
