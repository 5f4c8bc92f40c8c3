// Two scans can show that two tables hold the same keys, much sooner than a join.
import { type Sql, sql } from '../postgres/sql.js';
import type { ColumnRef, Table } from '../tables/table.js';
import { TIME, TIMESTAMP, TIMESTAMPTZ } from '../codecs/types.js';

/** A 64-bit hash. Any type can be hashed as an array of one; the commonest keys are spared that. */
export function hashOf(value: Sql, type: string, seed: Sql): Sql {
  switch (type) {
    // Postgres folds a bigint or a time into 32 bits before it hashes it, and passes over the sign of a numeric.
    case 'bigint':
      return sql`hashint8extended(${value}, ${seed} # ${value})`;
    case TIME:
    case TIMESTAMP:
    case TIMESTAMPTZ:
      return sql`hashtextextended(${value}::text, ${seed})`;
    case 'numeric':
      return sql`hashtextextended(trim_scale(${value})::text, ${seed})`;
    case 'text':
      return sql`hashtextextended(${value}, ${seed})`;
    case 'uuid':
      return sql`uuid_hash_extended(${value}, ${seed})`;
    default:
      return sql`hash_array_extended(ARRAY[${value}], ${seed})`;
  }
}

/** For a table whose key is canonical. */
export const hashOfKey = ({ key }: Table, side: ColumnRef, seed = sql`0`): Sql =>
  key.reduce((earlier, column) => hashOf(side(column), column.codec.valueType, earlier), seed);

/** A query for the `count` of `rows`, and the `sum` of a hash of each. */
export const checksum = (hash: Sql, rows: Sql): Sql => sql`SELECT count(*), sum(${hash})::text FROM ${rows}`;
