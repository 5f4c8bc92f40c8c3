import { IS_AUTOVACUUM_PAUSED } from './autovacuum.js';
import type { Database } from './database.js';
import { uniqueName } from './planner.js';
import { PUBLISHED_WITHOUT_IDENTITY } from './replica-identity.js';
import type { Result } from './results.js';
import { type Sql, sql } from './sql.js';
import { isTemporarySchema } from './temporary.js';

export interface TableName {
  schema: string;
  name: string;
}

/** For messages. A dry run's copy goes by the name of its original. */
export const label = ({ schema, name }: TableName) => (isTemporarySchema(schema) ? name : `${schema}.${name}`);

export interface CatalogColumn {
  name: string;
  /** As format_type prints it. A domain is given as the type beneath it. */
  type: string;
  position: number;
  /** Its collation, as SQL, if that takes different strings for equal. */
  looseCollation: string | null;
  /** Another type would lose its domain's rules, or its identity. */
  fixed: boolean;
  /** Set if it is GENERATED ALWAYS. */
  generated: 'identity' | 'expression' | null;
}

export interface CatalogIndex {
  name: string;
  /** Empty unless it is unique over plain columns of every row. */
  uniqueOn: string[];
  /** Empty unless it is unique over plain columns of the rows that meet a condition. */
  partlyUniqueOn: string[];
  primary: boolean;
  /** It belongs to a constraint of the same name. */
  isConstraint: boolean;
  /** The user has made it the table's replica identity. */
  isIdentity: boolean;
}

/** How Citus spreads a table's rows. */
export interface Distribution {
  /** The table that it is of, as SQL. */
  of: string;
  column: string;
  /** As in a column's definition: a domain by its own name, and with its collation. */
  exactType: string;
  /** The type's binary form is its text, as with citext and enums. */
  isTextual: boolean;
  /** Tables of one colocation group are joined on the workers. */
  group: number;
  /** Each shard is on several nodes. */
  replicated: boolean;
}

/** What the catalog says of a table. */
export interface Relation {
  oid: number;
  /** False for a view, an index or the like. */
  isTable: boolean;
  rowEstimate: number;
  autovacuumPaused: boolean;
  /** It has or once had triggers, foreign keys, rules, policies or partitions, so a write may involve other tables. */
  mayInvolveOthers?: boolean;
  /** One row can keep out another with a different primary key, by a unique index or an exclusion constraint. */
  rowsMayConflict?: boolean;
  columns: CatalogColumn[];
  indexes: CatalogIndex[];
  /** The table or its partitions, as SQL, where a publication would refuse an update for want of a replica identity. */
  unidentified?: string[];
  distribution: Distribution | null;
  /** Set if Citus keeps it whole: as a copy on every node, or as a single shard on one. */
  whole: 'reference' | 'single-shard' | null;
}

/** The type of attribute `a` under any domains, which may be stacked, or be the items of an array. */
const BENEATH_DOMAINS = sql`
  WITH RECURSIVE step (type, size, in_array, depth) AS (
    SELECT a.atttypid, a.atttypmod, false, 0
    UNION ALL
    SELECT coalesce(nullif(t.typbasetype, 0), t.typelem), t.typtypmod, in_array OR t.typtype <> 'd', depth + 1
    FROM step JOIN pg_type AS t ON t.oid = step.type
    WHERE t.typtype = 'd' OR (SELECT typtype FROM pg_type WHERE oid = t.typelem) = 'd')
  SELECT format_type(type, size) || CASE WHEN in_array THEN '[]' ELSE '' END AS type, depth
  FROM step ORDER BY depth DESC LIMIT 1`;

/** The columns of the index `i`, if it is unique and meets the condition. */
const uniqueColumns = (condition: Sql) => sql`ARRAY(
  SELECT attname FROM pg_attribute
  WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
    AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL AND ${condition})`;

/** A query for `toRelation`, so that several can share a round trip. */
export function relationQuery(db: Database, { schema, name }: TableName): Sql {
  const prepared = db.prepared.get('relation');
  return prepared ? sql`EXECUTE ${prepared} (${schema}, ${name})` : selectRelation(db, sql`${schema}`, sql`${name}`);
}

/** For a session that will read many tables. Planning the query takes longer than running it. */
export async function prepareRelationQuery(db: Database): Promise<void> {
  if (db.prepared.has('relation')) return;
  const name = uniqueName('relation');
  await db.together([sql`PREPARE ${name} (name, name) AS ${selectRelation(db, sql.raw('$1'), sql.raw('$2'))}`]);
  db.prepared.set('relation', name);
}

function selectRelation(db: Database, schema: Sql, name: Sql): Sql {
  const { hasCitus, hasPublications } = db;
  const distribution = sql`(
    SELECT json_build_object(
      'of', c.oid::regclass::text,
      'column', a.attname,
      'exactType', format_type(a.atttypid, a.atttypmod) ||
        CASE WHEN a.attcollation = t.typcollation THEN '' ELSE ' COLLATE ' || a.attcollation::regcollation END,
      'isTextual', t.typcategory IN ('S', 'E'),
      'group', p.colocationid,
      'replicated', p.repmodel = 'c')
    FROM pg_dist_partition AS p
    JOIN pg_attribute AS a ON a.attrelid = p.logicalrelid
    JOIN pg_type AS t ON t.oid = a.atttypid
    WHERE p.logicalrelid = c.oid
      AND a.attname = CASE WHEN p.partmethod = 'h' THEN column_to_column_name(p.logicalrelid, p.partkey) END)`;
  const whole = sql`(
    SELECT CASE WHEN repmodel = 't' THEN 'reference' WHEN colocationid <> 0 THEN 'single-shard' END
    FROM pg_dist_partition WHERE logicalrelid = c.oid AND partmethod = 'n')`;
  return sql`
    SELECT c.oid::bigint, c.relkind IN ('r', 'p') AS "isTable", greatest(c.reltuples, 0)::bigint AS "rowEstimate",
      ${IS_AUTOVACUUM_PAUSED} AS "autovacuumPaused",
      c.relhastriggers OR c.relhasrules OR c.relrowsecurity OR c.relhassubclass OR c.relispartition AS "mayInvolveOthers",
      EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary AND (indisunique OR indisexclusion)) AS "rowsMayConflict",
      (SELECT coalesce(json_agg(json_build_object(
          'name', a.attname,
          'position', a.attnum,
          'type', beneath.type,
          'fixed', beneath.depth > 0 OR a.attidentity <> '',
          'generated', CASE WHEN a.attgenerated <> '' THEN 'expression' WHEN a.attidentity = 'a' THEN 'identity' END,
          'looseCollation', (SELECT oid::regcollation FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic)
        ) ORDER BY a.attnum), '[]')
       FROM pg_attribute AS a, LATERAL (${BENEATH_DOMAINS}) AS beneath
       WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns,
      (SELECT coalesce(json_agg(json_build_object(
          'name', (SELECT relname FROM pg_class WHERE oid = i.indexrelid),
          'primary', i.indisprimary,
          'isIdentity', i.indisreplident,
          'isConstraint', EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conindid = i.indexrelid),
          'uniqueOn', ${uniqueColumns(sql`i.indpred IS NULL`)},
          'partlyUniqueOn', ${uniqueColumns(sql`i.indpred IS NOT NULL`)}
        )), '[]')
       FROM pg_index AS i WHERE i.indrelid = c.oid) AS indexes,
      ${hasPublications ? sql`${PUBLISHED_WITHOUT_IDENTITY} AS unidentified,` : sql.empty}
      ${hasCitus ? distribution : sql`NULL`} AS distribution, ${hasCitus ? whole : sql`NULL`} AS whole
    FROM pg_class AS c
    WHERE c.relname = ${name} AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ${schema})`;
}

export const toRelation = (result: Result | undefined) => result?.rows[0] as Relation | undefined;

export async function readRelation(db: Database, name: TableName) {
  return toRelation((await db.together([relationQuery(db, name)]))[0]);
}

export const findColumn = (relation: Relation | undefined, name: string) =>
  relation?.columns.find((column) => column.name === name);

/** The size of a table's own file. */
export const pagesIn = (table: Sql): Sql =>
  sql`(pg_relation_size(${table.inlined()}) / current_setting('block_size')::integer)`;
