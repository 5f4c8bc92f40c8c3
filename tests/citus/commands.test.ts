// Each command must give on distributed tables what it gives on local ones, which the other tests check in detail.
import * as api from '../../src/index.js';
import {
  KEEPING_ORDERS,
  LINKS,
  ERASED,
  OTHER,
  customer,
  customers,
  line,
  lines,
  order,
  orders,
  tablesWith,
} from '../erasure/shop.js';
import { MODES } from '../history/support.js';
import { all } from '../support/rows.js';
import { number, span, stream, text } from '../support/singer.js';
import { FRIDAY, MONDAY, THURSDAY, TUESDAY, WEDNESDAY, failure, freshTarget } from '../support/target.js';
import { citusTest, distribution, expectSameAsLocal, localTarget, stamped, user, users } from './support.js';

const scd2 = (history = {}) => ({ load_method: 'scd2', pipeline: 'default', history });
const HOLDING = { full_refresh: true, require_confirmation: true };

/** Enough keys to reach every shard. */
const team = (first = 1, last = 20) => span(first, last).map((id) => user(id));

const call = (target, operation, options = {}) => operation(target.config(), { env: {}, ...options });
const onUsers = (target, operation, options = {}) => call(target, operation, { table: 'users', ...options });

const CLOCK_TIMES = ['started_at', 'ended_at', 'last_run_at', 'at'];

/** Takes out what differs between any two targets: their schemas' names and the clock. */
const comparable = (target, value) =>
  JSON.parse(
    JSON.stringify(value, (name, part) => (CLOCK_TIMES.includes(name) ? undefined : part)).replaceAll(
      target.schema,
      '',
    ),
  );

const versions = (target, table = 'users', key = 'id') =>
  target.rows(`${table}__history`, `${key}, _sdc_valid_from, _sdc_revision`);
const stored = async (target) => ({ rows: await target.rows('users'), versions: await versions(target) });

/** `story` gives what it saw. The run log must agree too, and every history must be sound. */
const sameAsLocal = (settings, story) =>
  expectSameAsLocal(settings, async (target) => {
    const seen = await story(target);
    expect((await call(target, api.verify)).filter(({ violations }) => violations > 0)).toEqual([]);
    return comparable(target, { seen, runs: await all(call(target, api.runs)) });
  });

/** Run 2 deletes 1 and 2, renames 3 and adds 21. */
async function twoDays(target) {
  await target.load(users.refresh(1, team()), { at: MONDAY });
  await target.load(users.refresh(2, [user(3, 'b', 2), ...team(4, 21)]), { at: TUESDAY });
}

citusTest('a hold is reported, listed, counted and applied, and undo takes that back', () =>
  sameAsLocal(scd2(), async (target) => {
    await target.load(users.refresh(1, team()), { at: MONDAY });
    await target.load(users.records(team(3)), { at: TUESDAY, settings: HOLDING });
    const before = await stored(target);
    expect(await call(target, api.checkStatus, { maxAge: '1h' })).toMatchObject([{ problem: 'held', run: 2 }]);
    expect((await all(call(target, api.heldKeys))).map(({ key }) => key.id).sort()).toEqual([1, 2]);
    const counted = await call(target, api.finalize, { dryRun: true });
    expect(await stored(target)).toEqual(before);

    expect(await call(target, api.finalize)).toEqual(counted);
    expect(await stamped(target)).toEqual([1, 2]);
    expect(await call(target, api.checkStatus, { maxAge: '1h' })).toEqual([]);
    const [applied, status] = [await stored(target), await call(target, api.status)];

    expect(await call(target, api.undo, { run: 3 })).toMatchObject([{ restored: 2 }]);
    expect(await stored(target)).toEqual(before);
    return { counted, applied, status };
  }),
);

citusTest('a failed load is logged and reported, and a hold can be discarded', async () => {
  const target = freshTarget(scd2());
  await target.load(users.refresh(1, team()), { at: MONDAY });
  await target.load(users.records(team(3)), { at: TUESDAY, settings: HOLDING });
  expect(await call(target, api.finalize, { discard: true })).toMatchObject({ tables: [{ result: 'discarded' }] });
  await failure(target.load(users.records([user(1, 'b'), { id: 'no number' }]), { at: WEDNESDAY }));

  expect(await stamped(target)).toEqual([]);
  expect(await call(target, api.checkStatus)).toMatchObject([{ problem: 'failed', run: 4 }]);
  expect(await all(onUsers(target, api.runs))).toMatchObject([
    { run: 4, command: 'load', result: 'failed' },
    { run: 3, command: 'finalize', result: 'done' },
    { run: 2, command: 'load', result: 'done', unchanged: 18, held: 2 },
    { run: 1, command: 'load', result: 'done', inserted: 20 },
  ]);
});

citusTest('a dry run changes nothing, and says what the load then does', async () => {
  const target = freshTarget(scd2());
  const first = users.refresh(1, team());
  expect((await target.load(first, { at: MONDAY, dryRun: true })).streams).toMatchObject([{ inserted: 20 }]);
  expect(await distribution(target)).toEqual({});
  await target.load(first, { at: MONDAY });
  await call(target, api.erase, { tables: ['users'], key: { id: 4 } });
  await target.load(users.records(team(2)), { at: TUESDAY, settings: HOLDING });

  const wider = stream('users', { ...users.schema.schema.properties, score: number });
  const second = wider.refresh(2, [{ ...user(3), score: 0.5 }, ...team(4, 21)]);
  const everything = async () => [await stored(target), await distribution(target), await all(call(target, api.runs))];
  const before = await everything();
  const { streams } = await target.load(second, { at: WEDNESDAY, dryRun: true });
  expect(await everything()).toEqual(before);
  expect(streams).toMatchObject([{ inserted: 1, updated: 1, unchanged: 16, deleted: 2, erased: 1 }]);
  expect((await target.load(second, { at: WEDNESDAY })).streams).toEqual(streams);
});

citusTest.each(MODES)('under %s diff and changes show a run, and undo takes it back', (hard_deletes) =>
  sameAsLocal(scd2({ hard_deletes, updated_at: 'updated' }), async (target) => {
    const read = (operation, options) => all(onUsers(target, operation, options));
    await target.load(users.refresh(1, team()), { at: MONDAY });
    const before = await stored(target);
    await target.load(users.refresh(2, [user(3, 'b', 3), user(3, 'late', 2), ...team(4, 21)]), { at: TUESDAY });

    const ofRun = await read(api.diff, { run: 2 });
    expect(ofRun.map(({ event, key }) => `${event} ${key.id}`)).toEqual([
      ...(hard_deletes === 'ignore' ? [] : ['deleted 1', 'deleted 2']),
      'updated 3',
      'inserted 21',
    ]);
    const shown = [
      await read(api.diff, { from: user(1).updated }),
      await read(api.diffSummary, { run: 2 }),
      await read(api.changes),
      await read(api.changes, { afterRun: 1 }),
    ];

    const undone = await call(target, api.undo, { run: 2 });
    expect(undone).toMatchObject([{ reverted: 1, restored: 2, removed: 1, skipped: 0 }]);
    expect(await stored(target)).toEqual(before);
    return { ofRun, shown, undone, corrections: await read(api.changes, { afterRun: 2 }) };
  }),
);

citusTest.each([
  ['with tombstones', scd2()],
  ['with gaps and hard deletes', { ...scd2({ hard_deletes: 'invalidate' }), hard_delete: true }],
])('undo of an earlier run %s mends a false delete, and skips what changed since', (_, settings) =>
  sameAsLocal(settings, async (target) => {
    await twoDays(target);
    await target.load(users.records([user(1), user(3, 'c', 3)]), { at: WEDNESDAY });
    const undone = await call(target, api.undo, { run: 2 });
    expect(undone).toMatchObject([{ restored: 1, mended: 1, removed: 1, skipped: 1 }]);
    return { undone, ...(await stored(target)), feed: await all(onUsers(target, api.changes, { afterRun: 3 })) };
  }),
);

citusTest("undo clears a run's stamps in a table with no history", async () => {
  const target = freshTarget();
  await twoDays(target);
  expect(await call(target, api.undo, { run: 2, deletesOnly: true })).toMatchObject([{ restored: 2 }]);
  expect(await stamped(target)).toEqual([]);
});

citusTest.each(MODES)('under %s prune keeps every later answer', (hard_deletes) =>
  sameAsLocal(scd2({ hard_deletes }), async (target) => {
    await twoDays(target);
    await target.load(users.records([user(1), user(3, 'c')]), { at: THURSDAY });
    const answers = async () => [
      await all(onUsers(target, api.asOf, { time: WEDNESDAY })),
      await all(onUsers(target, api.diff, { from: WEDNESDAY })),
    ];
    const before = await answers();
    const pruned = await onUsers(target, api.prune, { before: WEDNESDAY });
    expect(pruned.versions_removed).toBeGreaterThan(0);
    expect(await answers()).toEqual(before);
    return { pruned, ...(await stored(target)), feed: await all(onUsers(target, api.changes)) };
  }),
);

citusTest.each([
  ['a local table', 'new_record', []],
  ['a table that is distributed by another column', 'invalidate', [`SELECT create_distributed_table('old', 'name')`]],
])('import-history reads %s, and leaves out who was erased', async (_, hard_deletes, distribute) => {
  async function story(target) {
    await target.load(users.refresh(1, team()), { at: THURSDAY });
    await call(target, api.erase, { tables: ['users'], key: { id: 4 } });
    await call(target, api.erase, { tables: ['users'], key: { id: 5 }, set: { name: 'redacted' } });
    await target.sql(
      'CREATE TABLE old (id integer, name text, note text, dbt_valid_from timestamptz, dbt_valid_to timestamptz)',
      `INSERT INTO old SELECT id, 'first', 'n', '${MONDAY}', '${TUESDAY}' FROM generate_series(1, 22) AS id`,
      `INSERT INTO old SELECT id, 'second', 'n', '${TUESDAY}', NULL FROM generate_series(2, 21) AS id`,
      ...(target.distributes ? distribute : []),
    );
    const counted = await onUsers(target, api.importHistory, { from: 'old', dryRun: true });
    expect(counted).toMatchObject({ versions_read: 42, erased: 2, redacted: 2, columns_added: ['note'] });
    expect(await onUsers(target, api.importHistory, { from: 'old' })).toEqual(counted);
    expect(await onUsers(target, api.importHistory, { from: 'old' })).toMatchObject({ versions_added: 0 });
    await target.sql('DROP TABLE old');
    const feed = await all(onUsers(target, api.changes, { afterRun: 3 }));
    await target.load(users.refresh(2, team()), { at: FRIDAY });
    return { counted, feed, ...(await stored(target)) };
  }
  await sameAsLocal(scd2({ hard_deletes }), story);
});

describe('linked tables, each distributed by its own key,', () => {
  const THE_CUSTOMER = { key: { id: ERASED } };

  /** Orders 1 and 3 are the erased customer's, but 3 was the other's at first. */
  async function fill(target) {
    const messages = [
      ...customers.records([customer(ERASED), customer(OTHER)]),
      ...orders.records([order(1, ERASED), order(2, OTHER), order(3, OTHER)]),
      ...lines.records([line(1, ERASED), line(2, OTHER)]),
    ];
    await target.load(messages, { at: MONDAY });
    await target.load(orders.records([order(3, ERASED)]), { at: TUESDAY });
  }

  const everything = async (target) => [
    [await target.rows('customers'), await versions(target, 'customers')],
    [await target.rows('orders'), await versions(target, 'orders')],
    [await target.rows('lines', 'order_id'), await versions(target, 'lines', 'order_id')],
  ];

  async function exportAndErase(target) {
    await fill(target);
    const exported = await all(call(target, api.exportPerson, { table: 'customers', ...THE_CUSTOMER }));
    expect(exported.map(({ table, row }) => `${table.split('.')[1]} ${row.id ?? row.order_id}`).sort()).toEqual([
      'customers 42',
      'lines 1',
      'orders 1',
      'orders 3',
    ]);
    const isComplete = async () =>
      (await call(target, api.checkErasure, { tables: ['customers'], ...THE_CUSTOMER })).isComplete;
    expect(await isComplete()).toBe(false);
    const whom = { tables: ['customers'], where: { email: customer(ERASED).email } };
    const { tables } = await call(target, api.erase, { ...whom, confirm: () => true });
    expect(await isComplete()).toBe(true);

    // The line comes before the order that shows whose it is.
    await target.load(lines.records([line(4, ERASED)]), { at: WEDNESDAY });
    const later = [...customers.records([customer(ERASED)]), ...orders.records([order(4, ERASED), order(5, OTHER)])];
    await target.load(later, { at: THURSDAY });
    expect(await isComplete()).toBe(true);
    expect(await tablesWith(target)).toEqual([]);
    return { exported: exported.map((entry) => JSON.stringify(entry)).sort(), tables, left: await everything(target) };
  }

  citusTest.each([
    ['erased', LINKS],
    ['redacted', KEEPING_ORDERS],
  ])('are exported, %s and checked, and later loads keep the person out', (_, streams) =>
    sameAsLocal({ ...scd2(), streams }, exportAndErase),
  );

  citusTest.each([['customers'], ['orders'], ['customers', 'lines']].map((names) => [names]))(
    'are erased where only %j are distributed',
    async (names) => {
      const keys = { customers: 'id', orders: 'id', lines: 'order_id' };
      const streams = { ...LINKS };
      for (const name of names) streams[name] = { ...LINKS[name], distribute_by: keys[name] };
      const [mixed, local] = [localTarget({ ...scd2(), streams }), localTarget({ ...scd2(), streams: LINKS })];
      expect(comparable(mixed, await exportAndErase(mixed))).toEqual(comparable(local, await exportAndErase(local)));
      expect(Object.keys(await distribution(mixed))).toEqual(expect.arrayContaining(names));
    },
  );
});

citusTest('a stream that a map renames, filters and gives a new key is distributed by that key', async () => {
  const people = stream('people', { id: number, email: text });
  const person = (id) => ({ id, email: `P${id}@example.com` });
  const map = {
    __alias__: 'users',
    __filter__: 'id != 3',
    __key_properties__: ['address'],
    address: 'email.lower()',
    email: null,
  };
  const target = localTarget({
    ...scd2(),
    stream_maps: { people: map },
    streams: { users: { distribute_by: 'address' } },
  });
  await target.load(people.refresh(1, [1, 2, 3, 4].map(person)), { at: MONDAY });
  await target.load(people.refresh(2, [2, 3, 4].map(person)), { at: TUESDAY });

  expect(await distribution(target)).toEqual({ users: 'address', users__history: 'address' });
  expect(await target.rows('users')).toEqual([
    { id: 1, address: 'p1@example.com', _sdc_deleted_at: TUESDAY },
    { id: 2, address: 'p2@example.com', _sdc_deleted_at: null },
    { id: 4, address: 'p4@example.com', _sdc_deleted_at: null },
  ]);
});
