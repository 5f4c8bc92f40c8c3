import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockForSession } from '../../src/postgres/locks.js';
import { hasServer, serverTest, sharedConnection } from '../support/database.js';
import { dateTime, integer, span, state, stream, text, toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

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

(hasServer ? test.skip : test)('it deletes nothing if that sync added rows before it waited, and after', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  let daily, wrote;
  const written = new Promise((resolve) => (wrote = resolve));
  async function* sync() {
    const tapStartedAt = performance.now();
    yield toText([...hourly([order(3)]), state({ done: true })]);
    await written;
    await new Promise((resolve) => {
      const log = { info: (_, message) => message.startsWith('Waiting') && resolve(), warn: () => undefined };
      daily = target.load(orders.refresh(2, [order(1), order(2)]), { log, tapStartedAt });
    });
    yield toText([orders.record(order(4))]);
  }

  await target.load(sync(), { onState: (value) => value.includes('done') && wrote() });

  expect((await daily).streams).toMatchObject([{ refresh: 'broken', why: 'overtaken' }]);
  expect(await live(target)).toEqual(['1 open', '2 open', '3 open', '4 open']);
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

serverTest('a refresh deletes nothing if a sync wrote its table while it waited to connect', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2), order(3)]));
  const sync = (rows) => () => target.load(hourly(rows));
  const overtaken = await queuedLoad(target, orders.refresh(2, [order(1), order(2, 'sent')]), sync([order(4)]));
  expect(overtaken.streams).toMatchObject([{ refresh: 'broken', why: 'overtaken' }]);
  expect(await live(target)).toEqual(['1 open', '2 sent', '3 open', '4 open']);

  await queuedLoad(target, orders.refresh(3, [order(1), order(2, 'sent'), order(4)]), sync([order(4)]));
  expect(await live(target)).toEqual(['1 open', '2 sent', '4 open']);
});

serverTest('a refresh deletes nothing if that sync is still running when it connects', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  let sync, wrote;
  const written = new Promise((resolve) => (wrote = resolve));
  async function* untilAwaited() {
    yield toText([...hourly([order(4)]), state({ done: true })]);
    while ((await target.sql('SELECT FROM runs WHERE run = 3')).length === 0);
  }

  const { streams } = await queuedLoad(target, orders.refresh(2, [order(1), order(2)]), () => {
    sync = target.load(untilAwaited(), { onState: (value) => value.includes('done') && wrote() });
    return written;
  });
  await sync;

  expect(streams).toMatchObject([{ refresh: 'broken', why: 'overtaken' }]);
  expect(await live(target)).toEqual(['1 open', '2 open', '4 open']);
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

serverTest('a refresh deletes nothing if it and the sync that overtook it were slow to start', async () => {
  const target = freshTarget();
  await target.load(orders.refresh(1, [order(1), order(2)]));
  let daily;
  async function* input() {
    await new Promise((resolve) => {
      daily = slowStart(target, orders.refresh(2, [order(1), order(2)]), () => (resolve(), sync));
    });
    yield toText(hourly([order(4)]));
  }

  const sync = slowStart(target, input(), () => sleep(300));
  await sync;

  expect((await daily).streams).toMatchObject([{ refresh: 'broken', why: 'overtaken' }]);
  expect(await live(target)).toEqual(['1 open', '2 open', '4 open']);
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
  const events = stream('orders', { id: integer, status: text }, { key: [] });
  const target = freshTarget();
  const rows = (...ids) => ids.map((id) => ({ id, status: 'open' }));
  await target.load(events.refresh(1, rows(1, 2, 3)));
  const { streams } = await slowLoad(target, events.refresh(2, rows(1)), () =>
    target.load(hourly(rows(1, 3, 4), events)),
  );
  expect(streams).toMatchObject([{ refresh: 'applied', deleted: 2 }]);
  expect(await live(target)).toEqual(['1 open', '1 open', '3 open', '4 open']);
});

serverTest('keys are noted only while another load is connected, and an erasure removes its own', async () => {
  const target = freshTarget();
  const noted = () => target.sql('SELECT count(key_hash), count(*) FROM recent_writes');
  await target.load(orders.records([order(1), order(2)]));
  expect(await noted()).toEqual([['0', '0']]);
  await slowLoad(target, orders.refresh(1, [order(1), order(2)]), async () => {
    await target.load(hourly([order(1, 'paid'), order(2, 'paid')]));
    expect(await noted()).toEqual([['2', '2']]);
    await target.printed(['erase', 'orders', '--key', 'id=2', '--yes']);
    expect(await noted()).toEqual([['1', '1']]);
  });
  expect(await live(target)).toEqual(['1 paid']);
  expect(await noted()).toEqual([['0', '0']]);
});
