// Postgres can refuse a row that passed our own checks, by a constraint, a trigger or a policy. It then refuses the
// whole batch, and does not say for which row.
import { describeError, isDataError } from '../../postgres/errors.js';
import type { Batch, BatchRow } from '../../rows/batch.js';
import { KeptByPolicy } from '../../tables/row-security.js';

export interface Refusal {
  row: BatchRow;
  reason: string;
  column?: string;
}

export interface BatchTarget {
  /** Commits the batch's first rows, and says how many. */
  write(batch: Batch): Promise<number>;
  /** The errors of the rows that would be refused, by ordinal. It may miss some. */
  findRefused(batch: Batch): Promise<Map<number, unknown>>;
  reject(refusals: Refusal[]): Promise<void>;
}

/** Undefined unless the error is the fault of some row. */
function refusalOf(row: BatchRow, error: unknown): Refusal | undefined {
  if (error instanceof KeptByPolicy)
    return { row, reason: 'row-level security keeps its stored row from being changed' };
  if (!isDataError(error)) return undefined;
  return { row, reason: `Postgres refused the row: ${describeError(error)}`, column: error.column };
}

/** Writes every row that Postgres takes, and rejects the others. */
export async function writeOrReject(target: BatchTarget, { buffer, rows }: Batch, maySearch = true): Promise<void> {
  for (let rest = rows; rest.length > 0;) {
    try {
      rest = rest.slice(await target.write({ buffer, rows: rest }));
    } catch (error) {
      const refusal = refusalOf(rest[0]!, error);
      if (!refusal) throw error;
      if (rest.length === 1) return target.reject([refusal]);

      const refusals = maySearch ? await search(target, { buffer, rows: rest }) : [];
      maySearch = false;
      if (refusals.length > 0) {
        const refused = new Set(refusals.map(({ row }) => row));
        await target.reject(refusals);
        rest = rest.filter((row) => !refused.has(row));
      } else {
        const half = Math.ceil(rest.length / 2);
        await writeOrReject(target, { buffer, rows: rest.slice(0, half) }, false);
        rest = rest.slice(half);
      }
    }
  }
}

/** Gives none if the search fails, or meets an error that is no row's fault. Halving the batch then finds the cause. */
async function search(target: BatchTarget, batch: Batch): Promise<Refusal[]> {
  const errors = await target.findRefused(batch).catch((error: unknown) => {
    if (!isDataError(error)) throw error;
    return new Map<number, unknown>();
  });
  const refusals = batch.rows.flatMap(
    (row) => (errors.has(row.ordinal) && refusalOf(row, errors.get(row.ordinal))) || [],
  );
  return refusals.length === errors.size ? refusals : [];
}
