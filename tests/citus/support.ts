import { jest } from '@jest/globals';
import pg from 'pg';
import { onCitus } from '../support/distribution.js';
import { dateTime, integer, span, stream, text, toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

/** Skipped without TEST_CITUS_URL, even under REQUIRE_SERVER=1: few machines have a cluster. */
export const citusTest = onCitus ? test : test.skip;

export const users = stream('users', { id: integer, name: text, team: text, updated: dateTime });
export const user = (id, name = 'a', day = 1) => ({
  id,
  name,
  team: `t${id % 2}`,
  updated: `2025-05-${10 + day}T00:00:00Z`,
});
export const byId = { streams: { users: { distribute_by: 'id' } } };

/** A target whose tables stay on the coordinator, unless a test distributes them. */
export const localTarget = (settings) => Object.assign(freshTarget(settings), { distributes: false });

/**
 * The distribution column of each of the target's distributed tables. They must all be colocated.
 * The stamp log comes with every history, and is left out.
 */
export async function distribution(target) {
  const rows = await target.sql(`
    SELECT logicalrelid::text, column_to_column_name(logicalrelid, partkey), colocationid
    FROM pg_dist_partition JOIN pg_class ON oid = logicalrelid
    WHERE relnamespace::regnamespace::text IN ('${target.schema}', '${target.metadataSchema}')`);
  expect(new Set(rows.map(([, , group]) => group)).size).toBeLessThan(2);
  return Object.fromEntries(
    rows.flatMap(([table, column]) => (table.startsWith('scd_stamps_') ? [] : [[table, column]])),
  );
}

const QUERY = /^\s*(SELECT|INSERT|UPDATE|DELETE|WITH|EXECUTE|DECLARE)\b/;

/** Runs `work`, with an EXPLAIN ahead of each query that this process sends. Gives those that Citus planned. */
export async function explainAll(work) {
  const plans = [];
  const send = pg.Client.prototype.query;
  const explain = async (client, statement, values) => {
    const query = /^COPY \((.*)\) TO STDOUT/s.exec(statement)?.[1] ?? statement;
    if (!QUERY.test(query)) return;
    const { rows } = await send.call(client, `EXPLAIN (COSTS off) ${query}`, values);
    const plan = rows.map((row) => row['QUERY PLAN']).join('\n');
    if (plan.includes('Citus')) plans.push({ statement: statement.trim().replace(/\s+/g, ' '), plan });
  };
  const oneByOne = async (client, query, values) => {
    const results = [];
    for (const statement of query.text ? [query.text] : query.split('\n;')) {
      await explain(client, statement, query.values ?? values);
      results.push(await send.call(client, query.text ? query : statement, values));
    }
    return results.length === 1 ? results[0] : results;
  };
  const spy = jest.spyOn(pg.Client.prototype, 'query').mockImplementation(function (query, values) {
    return query.submit ? send.call(this, query) : oneByOne(this, query, values);
  });
  try {
    await work(explain);
  } finally {
    spy.mockRestore();
  }
  return plans;
}

/** Each of these fetches one row: the one that shows a table not to be empty, and the greatest missing key. */
const FETCHES_ONE_ROW = [
  /^SELECT NOT \(EXISTS \(SELECT 1 FROM \S+ LIMIT 1\)/,
  /^SELECT record_send\S+ AS record FROM \(SELECT \* FROM \S+ ORDER BY c0 DESC LIMIT 1\) AS greatest$/,
];

/** Whether a plan has rows pass through the coordinator. */
export const pullsRows = ({ statement, plan }) =>
  /Distributed Subplan|pull to coordinator/.test(plan) && !FETCHES_ONE_ROW.some((pattern) => pattern.test(statement));

/** As a user would. `rest` is the arguments after the table. */
export const distributeByHand = (target, table = 'users', rest = `'id'`) =>
  target.sql(`SELECT create_distributed_table('${table}', ${rest})`);

/** The ids of the rows that are stamped. */
export const stamped = async (target) =>
  (await target.sql('SELECT id FROM users WHERE _sdc_deleted_at IS NOT NULL ORDER BY id')).map(([id]) => Number(id));

/** Enough records for the loader to keep fingerprints. */
export const crowd = (name = 'a', day = 1) => span(1, 1100).map((id) => user(id, name, day));

/** Runs one story on local tables and on distributed ones. It gives what must be the same for both. */
export async function expectSameAsLocal(settings, story) {
  const [local, distributed] = [localTarget(settings), freshTarget(settings)];
  expect(await story(distributed)).toEqual(await story(local));
  expect(await distribution(local)).toEqual({});
  expect(await distribution(distributed)).not.toEqual({});
}

/** Input that calls `between` once the loader has committed `first`, which must end with a STATE. */
export function inTwoParts(first, between, second) {
  let committed;
  const commit = new Promise((resolve) => (committed = resolve));
  const states = [];
  async function* input() {
    yield toText(first);
    await commit;
    await between();
    yield toText(second);
  }
  return { input: input(), states, onState: (state) => committed(states.push(JSON.parse(state))) };
}
