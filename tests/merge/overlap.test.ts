import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from '../../src/index.js';
import { lockForSession } from '../../src/postgres/locks.js';
import { hasServer, ownServerTest, serverTest, sharedConnection } from '../support/database.js';
import { unlessCitus } from '../support/distribution.js';
import { startPostgres } from '../support/postgres.js';
import { date, dateTime, integer, number, span, state, stream, text, toText } from '../support/singer.js';
import { freshTarget, tempFile } from '../support/target.js';
import { TargetOn } from '../support/target-on.js';

const orders = stream('orders', { id: integer, status: text, changed: dateTime, _sdc_deleted_at: dateTime });
const order = (id, status = 'open', day = 1) => ({ id, status, changed: `2025-05-0${day}T00:00:00Z` });
const gone = (id) => ({ id, _sdc_deleted_at: '2025-05-03T00:00:00Z' });
const hourly = (rows, messages = orders) => [
  state({ bookmarks: { orders: { replication_key_value: 1 } } }),
  ...messages.records(rows),
];

const live = async (target) =>
  (await target.sql('SELECT id, status FROM orders WHERE _sdc_deleted_at IS NULL ORDER BY id')).map((row) =>
    row.join(' '),
  );

/** Starts a load, does `meanwhile` once it is connected, and only then gives it `messages`. */
function slowLoad(target, messages, meanwhile, options) {
  async function* input() {
    await meanwhile();
    yield toText(messages);
  }
  return target.load(input(), options);
}

serverTest.each([
  ['stamps', {}],
  ['removes', { hard_delete: true }],
  ['has history', { load_method: 'scd2' }],
])('an older extract undoes no write of an hourly sync that %s, and does its own work', async (_, settings) => {
  const target = freshTarget(settings);
  await target.load(
    orders.refresh(
      1,
      span(1, 6).map((id) => order(id)),
    ),
  );
  const older = [order(1), order(2), order(3, 'sent'), order(5), order(6), order(8)];
  const { streams } = await slowLoad(target, orders.refresh(2, older), () =>
    target.load(hourly([order(1, 'paid'), gone(2), order(7)])),
  );
  expect(await live(target)).toEqual(['1 paid', '3 sent', '5 open', '6 open', '7 open', '8 open']);
  expect(streams).toMatchObject([{ inserted: 1, updated: 1, unchanged: 4, deleted: 1 }]);

  await target.load(orders.refresh(3, older));
  expect(await live(target)).toEqual(['1 open', '2 open', '3 sent', '5 open', '6 open', '8 open']);
});

(hasServer ? test.skip : test)('a refresh that waited for the embedded database undoes no write either', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2), order(3)]));
  let daily;
  const startDaily = () =>
    new Promise((resolve) => {
      const log = { info: (_, message) => message.startsWith('Waiting') && resolve(), warn: () => undefined };
      daily = target.load(orders.refresh(2, [order(1), order(2, 'sent')]), { log });
    });
  await slowLoad(target, hourly([order(1, 'paid'), order(4)]), startDaily);
  await daily;
  expect(await live(target)).toEqual(['1 paid', '2 sent', '4 open']);
});

/** Does `meanwhile` between the start of a load's command and its connection. */
async function lateLoad(target, messages, meanwhile, options) {
  const startedAt = performance.now();
  await meanwhile();
  return target.load(messages, { startedAt, ...options });
}

const rowsOf = (...ids) => ids.map((id) => ({ id, status: 'open' }));
const events = stream('orders', { id: integer, status: text }, { key: [] });

describe('what a sync wrote after a refresh started, and before it connected', () => {
  test.each([
    ['stamps', {}],
    ['removes', { hard_delete: true }],
    ['has history', { load_method: 'scd2' }],
  ])('stays as it is in a table that %s', async (_, settings) => {
    const target = freshTarget(settings);
    await target.load(orders.refresh(1, [order(1), order(2), order(3), order(4)]));
    const older = [order(1), order(2), order(3, 'sent')];
    const { streams } = await lateLoad(target, orders.refresh(2, older), () =>
      target.load(hourly([order(1, 'paid'), gone(2), order(5)])),
    );
    expect(await live(target)).toEqual(['1 paid', '3 sent', '5 open']);
    expect(streams).toMatchObject([{ refresh: 'applied', updated: 1, unchanged: 2, deleted: 1 }]);
  });

  test('stays as it is although other jobs have come and gone', async () => {
    const target = freshTarget();
    await target.load(orders.refresh(1, [order(1), order(2)]));
    await lateLoad(target, orders.refresh(2, [order(1)]), async () => {
      await target.load(hourly([order(1, 'paid')]));
      await target.load(hourly([order(3)]));
      await target.load(stream('others', { id: integer }).records([{ id: 1 }]));
    });
    expect(await live(target)).toEqual(['1 paid', '3 open']);
  });

  test('stays as it is once the key has gained a column', async () => {
    const columns = { id: integer, shop: integer, status: text };
    const [narrow, wide] = [['id'], ['id', 'shop']].map((key) => stream('orders', columns, { key }));
    const inShop = (id, status = 'open') => ({ id, shop: 1, status });
    const target = freshTarget();
    await target.load(narrow.refresh(1, [inShop(1), inShop(2), inShop(3)]));
    await lateLoad(target, wide.refresh(2, [inShop(1), inShop(2, 'sent')]), () =>
      target.load(hourly([inShop(1, 'paid'), inShop(4)], narrow)),
    );
    expect(await live(target)).toEqual(['1 paid', '2 sent', '4 open']);
  });

  test('is spared in a table with no key', async () => {
    const target = freshTarget();
    await target.load(events.refresh(1, rowsOf(1, 2, 3)));
    await target.load(hourly(rowsOf(5), events));
    const { streams } = await lateLoad(target, events.refresh(2, rowsOf(1)), async () => {
      await target.load(hourly(rowsOf(1, 3), events));
      await target.load(hourly(rowsOf(4), events));
    });
    expect(streams).toMatchObject([{ refresh: 'applied', deleted: 3 }]);
    expect(await live(target)).toEqual(['1 open', '1 open', '3 open', '4 open']);
  });

  test('puts off the deletes of a refresh with no key that widens a column', async () => {
    const wide = stream('orders', { id: number, status: text }, { key: [] });
    const target = freshTarget();
    await target.load(events.refresh(1, rowsOf(1, 2)));
    const { streams } = await lateLoad(target, wide.refresh(2, rowsOf(1)), () =>
      target.load(hourly(rowsOf(3), events)),
    );
    expect(streams).toMatchObject([{ refresh: 'broken', why: 'overlapped', inserted: 0, deleted: 0 }]);
    expect(await live(target)).toEqual(['1 open', '2 open', '3 open']);

    await target.load(wide.refresh(3, rowsOf(1, 3)));
    expect(await live(target)).toEqual(['1 open', '3 open']);
  });

  serverTest('is spared if it matched a row before that, and was added at the end of its stream', async () => {
    const target = freshTarget({ load_method: 'overwrite' });
    await target.load([...events.records(rowsOf(1, 2)), state({})]);
    const notes = async () => (await target.sql('SELECT FROM recent_writes')).length;
    const before = await notes();
    let startedAt;
    async function* sync() {
      yield toText([...events.records(rowsOf(2)), state({ bookmarks: {} })]);
      while ((await notes()) === before) await sleep(20);
      await sleep(20);
      startedAt = performance.now();
      await sleep(20);
      yield toText([state({ bookmarks: { orders: { since: 5 } } })]);
    }
    await target.load(sync());
    expect(await live(target)).toEqual(['1 open', '2 open', '2 open']);

    await target.load(events.refresh(2, rowsOf(1)), { startedAt });
    expect(await live(target)).toEqual(['1 open', '2 open']);
  });

  // Citus cannot widen a distribution column.
  unlessCitus().each([
    ['a date', [date, dateTime], (id) => `"2025-01-0${id}"`, (id) => `"2025-01-0${id}T00:00:00Z"`],
    ['a number', [number, text], (id) => `${id}.50`, (id) => `"${id}.50"`],
    ['an integer', [integer, text], (id) => `${id}`, (id) => `"${id}"`],
  ])('stays as it is once its key, %s, has widened', async (_, types, narrowKey, wideKey) => {
    const [narrow, wide] = types.map((id) => stream('orders', { id, status: text }));
    const row = (key, status = 'open') => `{"id":${key},"status":"${status}"}`;
    const target = freshTarget();
    await target.load(narrow.refresh(1, [row(narrowKey(1)), row(narrowKey(2))]));
    await lateLoad(target, wide.refresh(2, [row(wideKey(1)), row(wideKey(2))]), () =>
      target.load(hourly([row(narrowKey(1), 'paid'), row(narrowKey(3))], narrow)),
    );
    expect((await live(target)).map((line) => line.split(' ').at(-1))).toEqual(['paid', 'open', 'open']);

    const keys = [1, 3].flatMap((id) => ['--key', `id=${JSON.parse(wideKey(id))}`]);
    for (const key of [keys.slice(0, 2), keys.slice(2)]) await target.printed(['erase', 'orders', ...key, '--yes']);
    expect(await countNoted(target)).toBe(0);
  });

  test.each([
    ['that the table never had', []],
    ['that was already deleted', [order(2), gone(2)]],
  ])('includes its delete of a key %s', async (_, earlier) => {
    const target = freshTarget({ hard_delete: true });
    await target.load(orders.records([order(1), ...earlier]));
    await lateLoad(target, orders.refresh(2, [order(1, 'sent'), order(2)]), () => target.load(hourly([gone(2)])));
    expect(await live(target)).toEqual(['1 sent']);
  });

  test('is older than the extract of a tap that run starts', async () => {
    const target = freshTarget();
    await target.load(orders.refresh(1, [order(1), order(2)]));
    const startedAt = performance.now();
    await target.load(hourly([order(1, 'paid'), order(4)]));
    const tap = ['cat', tempFile(toText(orders.refresh(2, [order(1, 'sent'), order(2)])))];
    await run(target.config(), { env: {}, tap, startedAt });
    expect(await live(target)).toEqual(['1 sent', '2 open']);
  });
});

ownServerTest('what a sync wrote stays as it is after a crash of the server', async () => {
  const server = await startPostgres();
  try {
    const target = new TargetOn(server);
    await target.load(orders.refresh(1, [order(1), order(2)]));
    await lateLoad(target, orders.refresh(2, [order(1)]), async () => {
      await target.load(hourly([order(1, 'paid'), order(4)]));
      await server.crashAndRestart();
    });
    expect(await live(target)).toEqual(['1 paid', '4 open']);
  } finally {
    await server.stop();
  }
});

test('a refresh does not take a note from a clock that was ahead for a newer write', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  await target.sql(`UPDATE recent_writes SET written_at = written_at + interval '1 hour'`);
  await target.load(orders.refresh(2, [order(1, 'sent')]));
  expect(await live(target)).toEqual(['1 sent']);
});

test('a load that took over a day to connect is refused, since the notes of that time may be gone', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  const startedAt = performance.now() - 25 * 60 * 60 * 1000;
  await expect(target.load(orders.refresh(2, [order(1, 'sent')]), { startedAt })).rejects.toThrow(
    'This load took over 24 hours to connect, and could undo what other jobs wrote meanwhile. Run it again.',
  );
  expect(await live(target)).toEqual(['1 open', '2 open']);
});

/** As `slowLoad`, but `meanwhile` comes before the load is connected, as when a pooler has no free connection. */
async function queuedLoad(target, messages, meanwhile) {
  const { host, port } = sharedConnection();
  let queue;
  const pooler = createServer(async (near) => {
    await (queue ??= meanwhile());
    const far = connect({ host, port });
    for (const socket of [near, far]) socket.on('error', () => {});
    near.pipe(far).pipe(near);
  });
  await once(pooler.listen(0, '127.0.0.1'), 'listening');
  const url = Object.assign(new URL(target.config().database_url), { host: `127.0.0.1:${pooler.address().port}` });
  return target.load(messages, { settings: { database_url: url.href } }).finally(() => pooler.close());
}

serverTest('a refresh undoes nothing that a sync wrote while it waited to connect', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2), order(3)]));
  const older = [order(1), order(2, 'sent')];
  await queuedLoad(target, orders.refresh(2, older), () => target.load(hourly([order(1, 'paid'), order(4)])));
  expect(await live(target)).toEqual(['1 paid', '2 sent', '4 open']);

  await target.load(orders.refresh(3, older));
  expect(await live(target)).toEqual(['1 open', '2 sent']);
});

serverTest('a refresh spares the rows of a sync that is still running when it connects', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  let sync, wrote;
  const written = new Promise((resolve) => (wrote = resolve));
  async function* untilAwaited() {
    yield toText([...hourly([order(4)]), state({ done: true })]);
    while ((await target.sql('SELECT FROM runs WHERE run = 3')).length === 0);
  }

  const { streams } = await queuedLoad(target, orders.refresh(2, [order(1)]), () => {
    sync = target.load(untilAwaited(), { onState: (value) => value.includes('done') && wrote() });
    return written;
  });
  await sync;

  expect(streams).toMatchObject([{ refresh: 'applied', deleted: 1 }]);
  expect(await live(target)).toEqual(['1 open', '4 open']);
});

/** Starts a load, and does `meanwhile` while that waits for its run number. */
async function slowStart(target, input, meanwhile) {
  let loading;
  await target.using(async (db, { pipeline }) => {
    await db.together([lockForSession('pipeline', target.metadataSchema, pipeline)]);
    loading = target.load(input);
    while ((await target.sql(`SELECT FROM pg_locks WHERE ${db.pid} = ANY (pg_blocking_pids(pid))`)).length === 0);
    await meanwhile();
  });
  return loading;
}

serverTest('a refresh spares the rows of a sync that overtook it while both were slow to start', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  let daily;
  async function* input() {
    await new Promise((resolve) => {
      daily = slowStart(target, orders.refresh(2, [order(1)]), () => (resolve(), sync));
    });
    yield toText(hourly([order(4)]));
  }

  const sync = slowStart(target, input(), () => sleep(300));
  await sync;

  expect((await daily).streams).toMatchObject([{ refresh: 'applied', deleted: 1 }]);
  expect(await live(target)).toEqual(['1 open', '4 open']);
});

test('a version that Postgres cannot read as JSON text stops no later load', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(JSON.stringify('a\u0000\ud800'), [order(1), order(2)]));
  await target.load(orders.refresh(2, [order(1)]));
  expect(await live(target)).toEqual(['1 open']);
});

serverTest('a record that is greater in its replication key is newer than the write that overtook it', async () => {
  const dated = stream(
    'orders',
    { id: integer, status: text, changed: dateTime },
    { bookmark_properties: ['changed'] },
  );
  const target = freshTarget();
  await target.load(dated.records([order(1), order(2)]));
  const sync = () => target.load(hourly([order(1, 'paid', 3), order(2, 'paid', 3)], dated));
  await slowLoad(target, dated.records([order(1, 'packed', 2), order(2, 'sent', 4)]), sync, { fullRefresh: true });
  expect(await live(target)).toEqual(['1 paid', '2 sent']);
});

serverTest('rows that a first load copied in meanwhile are neither undone nor missing', async () => {
  const target = freshTarget();
  const first = () => target.load(orders.records(span(1, 1500).map((id) => order(id, 'paid'))));
  const { streams } = await slowLoad(target, orders.refresh(1, [order(1), order(2000)]), first);
  expect(streams).toMatchObject([{ inserted: 1, updated: 0, deleted: 0, held: 0 }]);
});

serverTest('a row that a newer refresh or its finalize deleted meanwhile stays deleted', async () => {
  const target = freshTarget({ full_refresh: true, require_confirmation: true, pipeline: 'nightly' });
  const plain = stream('orders', { id: integer, status: text, changed: dateTime });
  const all = span(1, 4).map((id) => order(id));
  await target.load(plain.refresh(1, all));
  await slowLoad(target, plain.refresh(2, all), async () => {
    await target.load(plain.refresh(3, all.slice(1)));
    const { run } = await target.load(plain.records(all.slice(2)));
    await target.printed(['finalize', '--run', String(run)]);
  });
  expect(await live(target)).toEqual(['3 open', '4 open']);
});

serverTest('an incremental sync leaves no row alone, or its bookmark would pass a change', async () => {
  const target = freshTarget();
  await target.load(orders.records([order(1)]));
  await slowLoad(target, hourly([order(1, 'sent')]), () => target.load(hourly([order(1, 'paid')])));
  expect(await live(target)).toEqual(['1 sent']);
});

serverTest('with no key, a refresh spares the rows that another job added, and does its own work', async () => {
  const target = freshTarget();
  await target.load(events.refresh(1, rowsOf(1, 2, 3)));
  const { streams } = await slowLoad(target, events.refresh(2, rowsOf(1)), () =>
    target.load(hourly(rowsOf(1, 3, 4), events)),
  );
  expect(streams).toMatchObject([{ refresh: 'applied', deleted: 2 }]);
  expect(await live(target)).toEqual(['1 open', '1 open', '3 open', '4 open']);
});

const countNoted = async (target) =>
  Number((await target.sql('SELECT count(*) FROM recent_writes, unnest(key_hashes)'))[0][0]);

test('an erasure removes the notes of its keys, also of one whose row was removed, and no others', async () => {
  const target = freshTarget({ hard_delete: true });
  await target.load(orders.records([order(1)]));
  await target.load(orders.records([order(2), order(3)]));
  const { streams } = await lateLoad(target, orders.refresh(1, [order(1), order(2), order(3)]), async () => {
    await target.load(hourly([order(1, 'paid'), order(2, 'paid'), gone(3)]));
    expect(await countNoted(target)).toBe(5);
    for (const id of [2, 3]) await target.printed(['erase', 'orders', '--key', `id=${id}`, '--yes']);
    expect(await countNoted(target)).toBe(1);
  });
  expect(streams).toMatchObject([{ erased: 2, unchanged: 1 }]);
  expect(await live(target)).toEqual(['1 paid']);
});

test('a note is forgotten after a day', async () => {
  const target = freshTarget();
  const age = (hours) => target.sql(`UPDATE recent_writes SET written_at = written_at - interval '${hours} hours'`);
  await target.load(orders.records([order(1)]));
  await target.load(orders.records([order(1, 'paid'), order(2)]));
  await age(23);
  await target.load(orders.records([order(3)]));
  expect(await countNoted(target)).toBe(3);
  await age(2);
  await target.load([]);
  expect(await countNoted(target)).toBe(1);
});

serverTest('a note outlasts its day while a load that may need it is connected', async () => {
  const target = freshTarget();
  for (const id of [1, 2]) await target.load(orders.records([order(id)]));
  await slowLoad(target, [], async () => {
    await target.sql(
      `UPDATE runs SET started_at = started_at - interval '30 hours'`,
      `UPDATE recent_writes SET written_at = written_at - interval '40 hours'`,
    );
    await target.load([]);
    expect(await countNoted(target)).toBe(1);
  });
  expect(await countNoted(target)).toBe(0);
});

test.each([
  ['an erasure', (target) => target.printed(['erase', 'orders', '--key', 'id=2', '--yes'])],
  ['the next load', (target) => target.load([orders.schema])],
])('the notes of a table that was dropped go with %s', async (_, next) => {
  const target = freshTarget();
  for (const id of [1, 2]) await target.load(orders.records([order(id)]));
  await target.sql('DROP TABLE orders');
  expect(await countNoted(target)).toBe(1);
  await next(target);
  expect(await countNoted(target)).toBe(0);
});

serverTest('a load that goes on for days forgets its own old notes, and keeps those of others', async () => {
  const target = freshTarget();
  const notesByRun = () => target.sql('SELECT run, count(*) FROM recent_writes GROUP BY run ORDER BY run');
  let committed;
  async function* input() {
    yield toText([...orders.records([order(1)]), state({ at: 1 })]);
    await new Promise((resolve) => (committed = resolve));
    await target.load(stream('others', { id: integer }).records([{ id: 1 }]));
    await target.sql(
      `UPDATE runs SET started_at = started_at - interval '3 days'`,
      `UPDATE recent_writes SET written_at = written_at - interval '2 days'`,
    );
    // The run log, and with it the notes, are tended every five seconds.
    await sleep(5000);
    yield toText([orders.record(order(1, 'paid')), state({ at: 2 })]);
    await new Promise((resolve) => (committed = resolve));
    expect(await notesByRun()).toEqual([
      ['1', '1'],
      ['2', '1'],
    ]);
  }
  await target.load(input(), { onState: () => committed() });
});
