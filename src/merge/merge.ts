// Merges staged rows into their table. One statement decides what each record does and writes that to a plan; the
// others each carry out one kind of action. Every join is on the key, so Citus runs them all on its workers.
import type { Database } from '../postgres/database.js';
import { uniqueName } from '../postgres/planner.js';
import { type Sql, sql } from '../postgres/sql.js';
import { KeptByPolicy, rowSecurity } from '../tables/row-security.js';
import { hashJoinsIfStale } from './stale-statistics.js';
import type { SideTable } from './side-table.js';
import { type Staged, forTable, rowsOfRound } from './stage.js';
import {
  type Column,
  type ColumnRef,
  type Table,
  anyDiffers,
  keptValue,
  nameList,
  named,
  sameKey,
  slotted,
  valueList,
} from '../tables/table.js';
import { WorkTable, valueColumns } from '../tables/work-tables.js';

/** A record with no action leaves no trace. One that is `unchanged` is written all the same. */
export type Action = 'inserted' | 'updated' | 'unchanged' | 'deleted' | 'returned' | 'late';

/** Past this, an index on the round costs less than a scan for each. */
const MANY_ROUNDS = 8;

/** What history adds to the plan. Its SQL may use `staged` and `stored`. */
export interface Versioning {
  join: Sql;
  /** A column's value when the table has no row for the key. */
  lastValue(column: Column): Sql | undefined;
  /** Whether a key with no row is known to be deleted. */
  wasRemoved: Sql;
  isLate: Sql;
  /** Whether history must change although the row does not. */
  isBehind(value: ColumnRef): Sql;
  planColumns(value: ColumnRef): { name: string; type: string; value: Sql }[];
}

export interface PlanOptions {
  /** A delete removes the row. */
  removes: boolean;
  skipUnchanged: boolean;
  versioning?: Versioning;
}

interface MergeOptions extends PlanOptions {
  sideTables: readonly SideTable[];
}

export interface MergeResult {
  counts: Map<Action, number>;
  /** Statements that the caller must still send, such as with its COMMIT. */
  rest: Sql[];
}

interface Step {
  statement: Sql;
  /** The rows that it counts are stored ones, which it changed or removed. */
  changesStored?: boolean;
}

const asStep = (statement: Sql): Step => ({ statement });

const [staged, stored, planned] = [slotted('staged'), named('stored'), slotted('planned')];

/** Whether the record under `alias` left out the column at `index` of `table.loaded`. */
export const isOmitted = (alias: string, index: number) => sql.raw(`get_bit(${alias}.omitted, ${index}) = 1`);

function planRound(table: Table, source: Staged, options: PlanOptions) {
  const { versioning, removes, skipUnchanged } = options;
  const exists = sql`${stored(table.key[0]!)} IS NOT NULL`;
  const value: ColumnRef = (column) => {
    const index = table.loaded.indexOf(column);
    const last = versioning?.lastValue(column);
    if (index >= 0 && index < table.key.length) {
      // Versions keep one spelling of their key, as 1 and 1.0 would be two keys once the column widened to text.
      // Citus needs its distribution column as it is, and never widens that.
      const keepsSpelling = last && column.codec.valueType === 'numeric' && column.name !== table.distributedBy?.name;
      return keepsSpelling ? sql`coalesce(${last}, ${staged(column)})` : staged(column);
    }
    if (!source.partial || index < 0) return staged(column);
    const kept = last ? sql`CASE WHEN ${exists} THEN ${stored(column)} ELSE ${last} END` : stored(column);
    return sql`CASE WHEN ${isOmitted('staged', index)} THEN ${keptValue(table, column, kept, staged(column))} ELSE ${staged(column)} END`;
  };
  const isDelete = sql`${staged(table.deletedAt)} IS NOT NULL`;
  const wasRemoved = versioning?.wasRemoved ?? (removes ? isDelete : sql`false`);
  const wasDeleted = sql`CASE WHEN ${exists} THEN ${stored(table.deletedAt)} IS NOT NULL ELSE ${wasRemoved} END`;
  const action = sql`
    CASE WHEN ${isDelete} THEN CASE WHEN NOT ${wasDeleted} THEN 'deleted' END
         WHEN ${versioning?.isLate ?? sql`false`} THEN 'late'
         WHEN ${wasDeleted} THEN 'returned'
         WHEN NOT ${exists} THEN 'inserted'
         WHEN ${anyDiffers(table.loaded.slice(table.key.length), value, stored)} THEN 'updated'
         WHEN ${skipUnchanged ? (versioning?.isBehind(value) ?? sql`false`) : sql`true`} THEN 'unchanged'
    END`;
  const extras = [
    { name: 'ordinal', type: 'bigint', value: sql`staged.ordinal` },
    { name: 'round', type: 'integer', value: sql`staged.round` },
    { name: 'omitted', type: 'bytea', value: sql`staged.omitted` },
    { name: 'key_hash', type: 'bigint', value: sql`staged.key_hash` },
    { name: 'fingerprint', type: 'bigint', value: sql`staged.fingerprint` },
    { name: 'stored_xmin', type: 'xid', value: sql`stored.xmin` },
    { name: 'existed', type: 'boolean', value: exists },
    { name: 'action', type: 'text', value: action },
    ...(versioning?.planColumns(value) ?? []),
  ];
  // The extras come first, so that the statements which filter on them need not step over the values.
  const outputs = [...extras, ...source.columns.map((column) => ({ name: column.slot, value: value(column) }))];
  return {
    columns: [...extras.map(({ name, type }) => sql.raw(`${name} ${type}`)), ...valueColumns(source.columns)],
    query: (rows: Sql) => sql`
      SELECT * FROM (
        SELECT ${sql.join(outputs.map((output) => sql`${output.value} AS ${sql.raw(output.name)}`))}
        FROM ${rows} AS staged
        LEFT JOIN ${table.ref} AS stored ON ${sameKey(table, stored, staged)}
        ${versioning?.join ?? sql.empty}
      ) AS decided
      WHERE action IS NOT NULL OR fingerprint IS NOT NULL OR ${slotted('decided')(table.deletedAt)} IS NOT NULL`,
  };
}

function writeTable(table: Table, columns: Column[], rows: Sql, removes: boolean): Step[] {
  const value = forTable(table, 'planned');
  const assignments = columns.slice(table.key.length).map((column) => sql`${column.id} = ${value(column)}`);
  const stays = removes ? sql`planned.action NOT IN ('late', 'deleted')` : sql`planned.action <> 'late'`;
  const isTheRow = sameKey(table, stored, planned);
  const update = sql`
    UPDATE ${table.ref} AS stored SET ${sql.join(assignments)}
    FROM ${rows} AS planned WHERE ${isTheRow} AND planned.existed AND ${stays}`;
  const insert = sql`
    INSERT INTO ${table.ref} (${nameList(columns)}) OVERRIDING SYSTEM VALUE
    SELECT ${valueList(columns, value)} FROM ${rows} AS planned WHERE NOT planned.existed AND ${stays}`;
  const remove = sql`
    DELETE FROM ${table.ref} AS stored USING ${rows} AS planned WHERE ${isTheRow} AND planned.action = 'deleted'`;
  return [
    { statement: update, changesStored: true },
    { statement: insert },
    ...(removes ? [{ statement: remove, changesStored: true }] : []),
  ];
}

/** Plans and writes staged `rows`, which each have their own key, to the table alone. */
export function writeInOneStatement(table: Table, source: Staged, rows: Sql, options: PlanOptions): Sql {
  const plan = planRound(table, source, options).query(rows);
  const planned = sql`(SELECT * FROM scd_plan WHERE action IS NOT NULL)`;
  const [last, ...others] = writeTable(table, source.columns, planned, options.removes).reverse();
  const parts = others.map(({ statement }, i) => sql`scd_write_${sql.raw(String(i))} AS (${statement})`);
  return sql`WITH scd_plan AS (${plan}), ${sql.join(parts)} ${last!.statement}`;
}

/** The statements of a merge, but for its results. They all go in one round trip, however many rounds there are. */
function mergeSteps(table: Table, source: Staged, plan: WorkTable, options: MergeOptions): Step[] {
  const { stage, columns, rounds } = source;
  const planning = planRound(table, source, options);
  const stepsFor = (round: Sql) => {
    const within = ({ ref }: WorkTable) => rowsOfRound(ref, round);
    const decided = within(plan);
    const rows = { source, decided, planned: sql`(SELECT * FROM ${decided} AS decided WHERE action IS NOT NULL)` };
    return [
      asStep(sql`INSERT INTO ${plan.ref} ${planning.query(within(stage))}`),
      ...writeTable(table, columns, rows.planned, options.removes),
      ...options.sideTables.flatMap((side) => side.afterMerge?.(rows) ?? []).map(asStep),
    ];
  };
  const planner = hashJoinsIfStale(table, options.sideTables, source.count / rounds);
  const create = [...source.fill, ...plan.create(planning.columns), ...planner.before].map(asStep);
  const numbers = Array.from({ length: rounds }, (_, i) => sql.raw(String(i + 1)));
  if (rounds <= MANY_ROUNDS) return [...create, ...numbers.flatMap(stepsFor), ...planner.after.map(asStep)];

  const steps = stepsFor(sql.raw('$1')).map((step) => ({ ...step, name: uniqueName('step') }));
  const prepare = [
    ...[stage, plan].map(({ ref }) => sql`CREATE INDEX ON ${ref} (round)`),
    ...steps.map(({ name, statement }) => sql`PREPARE ${name} (integer) AS ${statement}`),
  ];
  return [
    ...create,
    ...prepare.map(asStep),
    ...numbers.flatMap((round) => steps.map((step) => ({ ...step, statement: sql`EXECUTE ${step.name} (${round})` }))),
    ...steps.map(({ name }) => asStep(sql`DEALLOCATE ${name}`)),
    ...planner.after.map(asStep),
  ];
}

export async function merge(tx: Database, table: Table, source: Staged, options: MergeOptions): Promise<MergeResult> {
  const plan = new WorkTable(tx, table, 'plan');
  const steps = mergeSteps(table, source, plan, options);
  const results = await tx.together([
    ...steps.map(({ statement }) => statement),
    sql`
      SELECT action, count(*), count(*) FILTER (WHERE existed AND action <> 'late') AS due
      FROM ${plan.ref} WHERE action IS NOT NULL GROUP BY action`,
  ]);
  const actions = results.at(-1)!.rows as { action: Action; count: number; due: number }[];
  const due = actions.reduce((sum, action) => sum + action.due, 0);
  const changed = steps.reduce((sum, { changesStored }, i) => sum + (changesStored ? results[i]!.count : 0), 0);
  // A trigger can pass over a row too, but it was written to do so.
  if (changed < due && (await tx.query(rowSecurity(table))).rows[0]!.active) throw new KeptByPolicy(table);
  return {
    counts: new Map(actions.map(({ action, count }) => [action, count])),
    rest: [source.stage.drop(), plan.drop()],
  };
}
