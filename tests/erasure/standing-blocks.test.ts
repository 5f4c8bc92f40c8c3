import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from '../../src/postgres/sql.js';
import { openSession, serverTest } from '../support/database.js';
import { onCitus, unlessCitus } from '../support/distribution.js';
import { loadInProgress } from '../support/load-in-progress.js';
import { dateTime, integer, state, stream, text } from '../support/singer.js';
import { MONDAY, THURSDAY, TUESDAY, WEDNESDAY, failure, freshTarget } from '../support/target.js';
import { ERASED, LINKS, OTHER, THE_CUSTOMER } from './shop.js';
import { customer, customers, expectClean, line, lines, order, orders, shop, storedKeys, tablesWith } from './shop.js';
import { check, column, erase, live } from './support.js';

async function afterErasure(settings) {
  const target = await shop(settings);
  await erase(target, 'customers', THE_CUSTOMER);
  target.settings.streams = undefined;
  return target;
}
const ONLY_THE_OTHERS = { orders: [2], lines: [2] };
const NEW_ID = 987654321;
const [newOrder, newLine] = [orders.records([order(NEW_ID, ERASED)]), lines.records([line(NEW_ID, ERASED)])];

test.each([
  ['after their order', [[...newOrder, ...newLine]]],
  ['before their order', [[...newLine, ...newOrder]]],
  ['in a later run', [newOrder, newLine]],
  ['in an earlier run', [newLine, newOrder]],
])('lines that come %s stay out, and no key is left in the clear', async (_, runs) => {
  const target = await afterErasure();
  for (const messages of runs) await target.load(messages);
  expect(await storedKeys(target)).toStrictEqual(ONLY_THE_OTHERS);
  expect(await tablesWith(target, `private|${NEW_ID}`)).toStrictEqual([]);
  expect(await target.sql('TABLE erasure_sweeps')).toStrictEqual([]);
});

test('lines that follow their order in one run are never written', async () => {
  const target = await afterErasure();
  const { streams } = await target.load([lines.schema, ...newOrder, ...newLine]);
  expect(streams).toMatchObject([
    { erased: 1, inserted: 0 },
    { erased: 1, inserted: 0 },
  ]);
});

test("a delete or a partial record of the person's order stays out, though it names no one", async () => {
  const target = await afterErasure();
  const { streams } = await target.load(
    orders.records([
      { id: 1, _sdc_deleted_at: TUESDAY },
      { id: 1, address: 'private' },
    ]),
  );
  expect(streams).toMatchObject([{ erased: 2 }]);
});

test.each([undefined, LINKS])(
  'a dry run with the links %j counts what would stay out, and blocks nothing',
  async (streams) => {
    const target = await afterErasure();
    const blocks = await target.sql('TABLE erased_children');
    const summary = await target.load([...newOrder, ...newLine], { dryRun: true, settings: { streams } });
    expect(summary.streams).toMatchObject([{ erased: 1 }, { erased: 1 }]);
    expect(await target.sql('TABLE erased_children')).toStrictEqual(blocks);
  },
);

test('a load that fails still sweeps', async () => {
  const target = await afterErasure();
  await failure(target.load([...newLine, ...newOrder, 'not JSON']));
  await expectClean(target);
});

test("an order that moves to the person goes, and its former customer's version is closed", async () => {
  const target = await afterErasure();
  await target.load(orders.records([order(2, ERASED)]));
  expect(await storedKeys(target)).toStrictEqual({ orders: [], lines: [] });
  expect(
    await target.sql('SELECT address, _sdc_is_deleted FROM orders__history ORDER BY _sdc_valid_from'),
  ).toStrictEqual([
    ['public street', 'f'],
    ['public street', 't'],
  ]);
  await expectClean(target);
  expect(await check(target, 'customers', THE_CUSTOMER)).toMatchObject({ isComplete: true });
});

test('an order that moves on to someone else is theirs, with its lines', async () => {
  const target = await afterErasure();
  await target.load(orders.records([order(3, ERASED), order(3, OTHER), order(1, OTHER)]));
  await target.load(lines.records([line(1, OTHER), line(3, OTHER)]));
  expect(await storedKeys(target)).toStrictEqual({ orders: [1, 2, 3], lines: [1, 2, 3] });
  expect(await target.sql('TABLE erased_children')).toStrictEqual([]);
});

test("a late record that names the person costs the order's new customer nothing", async () => {
  const dated = stream('orders', { id: integer, customer_id: integer, address: text, at: dateTime });
  const target = freshTarget({
    load_method: 'scd2',
    streams: { ...LINKS, orders: { ...LINKS.orders, history: { updated_at: 'at' } } },
  });
  const current = { ...order(2, OTHER), at: WEDNESDAY };
  await target.load([customers.schema, ...dated.records([current]), ...lines.records([line(2, OTHER)])]);
  await erase(target, 'customers', THE_CUSTOMER);
  await target.load(dated.records([{ ...order(2, ERASED), at: MONDAY }]));
  expect(await target.rows('orders')).toStrictEqual([live(current)]);
  expect(await storedKeys(target)).toStrictEqual(ONLY_THE_OTHERS);

  await target.load(dated.records([{ ...order(2, ERASED), at: THURSDAY }]));
  expect(await storedKeys(target)).toStrictEqual({ orders: [], lines: [] });
  await expectClean(target);
});

test('links that are declared after an erasure remove what it could not know of', async () => {
  const target = await shop({ streams: undefined });
  await erase(target, 'customers', THE_CUSTOMER);
  await target.load([lines.schema, orders.schema], { settings: { streams: LINKS } });
  expect(await storedKeys(target)).toStrictEqual(ONLY_THE_OTHERS);
  await expectClean(target);
});

test('a lift lets the children in again, in any order, but not those of someone who is still erased', async () => {
  const target = await afterErasure({ erasure_secret: 'correct horse battery staple' });
  await erase(target, 'customers', { key: `id=${OTHER}` });
  await erase(target, 'customers', { ...THE_CUSTOMER, lift: true });
  await target.load([
    ...lines.records([line(1, ERASED), line(2, OTHER)]),
    ...orders.records([order(1, ERASED), order(2, OTHER)]),
  ]);
  expect(await storedKeys(target)).toStrictEqual({ orders: [1], lines: [1] });

  await erase(target, 'customers', { key: `id=${OTHER}`, lift: true });
  expect(await target.sql('SELECT FROM key_hashers UNION ALL SELECT FROM erased_children')).toStrictEqual([]);
});

test('an erased key blocks every key that extends it, and its children', async () => {
  const target = await afterErasure();
  const regional = stream('customers', { id: integer, region: text, email: text }, { key: ['id'] });
  const inRegion = (id, region) => ({ ...customer(id), region });
  await target.load(regional.records([inRegion(OTHER, 'north')]), { settings: { load_method: 'scd2' }, at: TUESDAY });
  await target.sql("UPDATE customers__history SET region = 'north'");
  const grown = stream('customers', { id: integer, region: text, email: text }, { key: ['id', 'region'] });
  await target.load([
    ...grown.records([inRegion(ERASED, 'north'), inRegion(ERASED, 'south'), inRegion(OTHER, 'south')]),
    ...newOrder,
  ]);
  await expectClean(target);

  const settings = { streams: { orders: { belongs_to: {} } } };
  const southern = { key: [`id=${OTHER}`, 'region=south'] };
  await expect(erase(target, 'customers', southern)).rejects.toThrow('whose key is (id, region)');
  await erase(target, 'customers', { ...southern, settings });
  await target.load(grown.records([inRegion(OTHER, 'south'), inRegion(ERASED, 'east')]));
  expect(await target.rows('customers')).toStrictEqual([live(inRegion(OTHER, 'north'))]);
  expect(await check(target, 'customers', { key: [`id=${ERASED}`, 'region=west'], settings })).toMatchObject({
    isComplete: true,
  });
});

describe('beside other jobs', () => {
  async function untilSomeoneWaits(target) {
    const waiting =
      "SELECT FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND application_name = '%'";
    while ((await target.sql(waiting.replace('%', target.schema))).length === 0) await sleep(10);
  }
  const named = (target) => ({ env: { PGAPPNAME: target.schema } });

  serverTest(
    'an erasure holds no table while it waits, so a load that takes them in any order ends first',
    async () => {
      const target = await shop();
      const load = await loadInProgress(target, lines.records([line(5, ERASED)]));
      const erasing = erase(target, 'customers', { ...THE_CUSTOMER, ...named(target) });
      await untilSomeoneWaits(target);
      await load.finish([...orders.records([order(5, ERASED)]), ...customers.records([customer(ERASED)])]);
      await erasing;
      expect(await storedKeys(target)).toStrictEqual(ONLY_THE_OTHERS);
      await expectClean(target);
    },
  );

  serverTest('a load that starts while the question is open waits, and then drops the person', async () => {
    const target = await shop();
    let loading;
    const confirm = async () => {
      loading = target.load([...newLine, ...newOrder], named(target));
      await untilSomeoneWaits(target);
      return true;
    };
    await erase(target, 'customers', { ...THE_CUSTOMER, confirm });
    await loading;
    await expectClean(target);
  });

  serverTest('a child table that appears while the question is open stops the erasure', async () => {
    const target = await shop();
    const notes = stream('notes', { id: integer, customer_id: integer, body: text });
    const settings = { streams: { notes: LINKS.orders } };
    const confirm = () => target.load(notes.records([{ id: 1, customer_id: ERASED, body: 'private' }]), { settings });
    await expect(erase(target, 'customers', { ...THE_CUSTOMER, confirm })).rejects.toThrow('Run the command again');
    await erase(target, 'customers', THE_CUSTOMER);
    await expectClean(target);
  });

  serverTest('an erasure that is killed after it has removed the children leaves all as it was', async () => {
    const target = await shop();
    const blocker = await openSession();
    await blocker.together([sql`BEGIN`, sql`LOCK ${sql.id(target.schema, 'customers__history')} IN EXCLUSIVE MODE`]);
    const erasing = await target.start(['erase', 'customers', '--key', `id=${ERASED}`, '--yes'], named(target));
    await untilSomeoneWaits(target);
    erasing.child.kill('SIGKILL');
    await erasing.ended();
    await blocker.close();

    expect(await storedKeys(target)).toStrictEqual({ orders: [1, 2], lines: [1, 2] });
    expect(await target.sql('SELECT FROM erasures UNION ALL SELECT FROM erased_children')).toStrictEqual([]);
    await erase(target, 'customers', THE_CUSTOMER);
    await expectClean(target);
  });

  serverTest('a load of lines that runs beside the load of their order sweeps when it ends', async () => {
    const target = await afterErasure();
    const load = await loadInProgress(target, newLine);
    await target.load(newOrder);
    const seenKeys = onCitus ? ['scd_seen_3'] : [];
    expect(await tablesWith(target, String(NEW_ID))).toStrictEqual(['lines', 'lines__history', ...seenKeys]);
    await load.finish([lines.record({ ...line(NEW_ID, ERASED), line: 2 })]);
    expect(await tablesWith(target, `private|${NEW_ID}`)).toStrictEqual([]);
  });

  serverTest('what a killed load had to sweep is found by a check, and swept by the next load', async () => {
    const target = await afterErasure();
    const load = await target.start();
    load.send([...newLine, ...newOrder, state({ at: 'mark' })]);
    await load.printed('mark');
    load.child.kill('SIGKILL');
    await load.ended();
    // On Citus the keys that a run has seen are in no temporary table, so they outlast it.
    const notes = onCitus ? '3 bookkeeping notes' : '1 bookkeeping note';
    expect((await check(target, 'customers', THE_CUSTOMER)).problems).toStrictEqual(
      ['1 row', '1 version', notes].map((left) => ({
        table: `${target.schema}.lines`,
        problem: `it still has ${left}`,
      })),
    );

    await target.load([lines.schema]);
    expect(await column(target, 'SELECT order_id FROM lines')).toStrictEqual(['2']);
    await expectClean(target);
  });
});

// Citus can neither widen nor replace the column that it distributes by.
describe('under a stream map that was added after the erasure', () => {
  const hashed = 'str(md5(str(self)))';
  const stream_maps = {
    customers: { id: hashed },
    orders: { id: hashed, customer_id: hashed },
    lines: { order_id: hashed },
  };
  const everyone = customers.records([customer(ERASED), customer(OTHER)]);

  unlessCitus()('hashed keys and links keep the person, their orders and new ones out', async () => {
    const target = await afterErasure();
    const messages = [
      ...everyone,
      ...lines.records([line(1, ERASED), line(2, OTHER), line(NEW_ID, ERASED)]),
      ...orders.records([order(1, ERASED), order(2, OTHER), order(NEW_ID, ERASED)]),
    ];
    await target.load(messages, { settings: { stream_maps } });
    await expectClean(target);
    expect(await target.sql(`SELECT address FROM orders WHERE id = md5('2')`)).toStrictEqual([['public street']]);
    expect(await target.sql(`SELECT note FROM lines WHERE order_id = md5('2')`)).toStrictEqual([['public note']]);
  });

  unlessCitus()('a redaction follows a hashed key', async () => {
    const target = await shop({ streams: {} });
    await erase(target, 'customers', { ...THE_CUSTOMER, set: 'email=gone' });
    await target.load(everyone, { settings: { stream_maps } });
    expect(await column(target, `SELECT email FROM customers WHERE id = md5('${ERASED}')`)).toStrictEqual(['gone']);
  });

  unlessCitus()('the block holds when a hash under another name replaces the key', async () => {
    const target = await shop({ streams: {} });
    await erase(target, 'customers', THE_CUSTOMER);
    await target.sql('DROP TABLE customers, customers__history');
    const map = { id: null, code: 'md5(str(id))', __key_properties__: ['code'] };
    await target.load(everyone, { settings: { stream_maps: { customers: map } } });
    expect(await column(target, 'SELECT email FROM customers')).toStrictEqual(['public@example.com']);
  });
});

test("a map that renumbers keys does not block the person whom the tap gives an erased row's number", async () => {
  const target = freshTarget({ stream_maps: { customers: { id: 'int(id + 1)' } } });
  const messages = customers.records([customer(ERASED), customer(ERASED + 1)]);
  await target.load(messages);
  await erase(target, 'customers', { key: `id=${ERASED + 1}` });
  expect((await target.load(messages)).streams).toMatchObject([{ erased: 1, unchanged: 1 }]);
});

describe('under a stream map that changes after the erasure', () => {
  const salted = "str(md5(config['salt'] + str(self)))";
  const stream_maps = { customers: { id: salted }, orders: { customer_id: salted } };
  const NEW_SALT = { stream_map_config: { salt: 'new' } };
  const everyone = customers.records([customer(ERASED), customer(OTHER)]);
  const md5 = (text) => createHash('md5').update(text).digest('hex');
  const otherUnder = (prefix) => live({ ...customer(OTHER), id: md5(prefix + OTHER) });

  async function erasedUnderMap() {
    const target = await shop({ stream_maps, stream_map_config: { salt: 'old' } });
    await erase(target, 'customers', { key: `id=${md5(`old${ERASED}`)}` });
    return target;
  }

  test('a load whose keys or links the blocks would not know is refused', async () => {
    const target = await erasedUnderMap();
    const changes = [
      NEW_SALT,
      {
        stream_maps: { customers: { id: 'str(sha256(str(self)))' }, orders: { customer_id: 'str(sha256(str(self)))' } },
      },
      { stream_maps: {} },
      { ...NEW_SALT, pipeline: 'another' },
    ];
    for (const settings of changes) {
      for (const [messages, field] of [
        [everyone, 'id'],
        [newOrder, 'customer_id'],
      ]) {
        expect(await failure(target.load(messages, { settings }))).toMatchObject({
          exitCode: 2,
          message: expect.stringContaining(`compute ${field} of`),
        });
      }
    }
    await expectClean(target);
  });

  test('other changes load, and so does a new salt once the people are erased under it', async () => {
    const target = await erasedUnderMap();
    const maps = { customers: { id: salted, email: 'email.lower()' } };
    await target.load(everyone, { settings: { stream_maps: maps, stream_map_config: { salt: 'old', other: 1 } } });
    expect(await target.rows('customers')).toStrictEqual([otherUnder('old')]);

    const { remedy } = await failure(target.load(everyone, { settings: NEW_SALT }));
    await erase(target, 'customers', { key: `id=${md5(`new${ERASED}`)}` });
    await target.sql(/UPDATE .*/.exec(remedy)[0]);
    await target.load(everyone, { settings: NEW_SALT });
    expect(await target.rows('customers', `id = md5('new${OTHER}')`)).toStrictEqual(['old', 'new'].map(otherUnder));
    expect((await failure(target.load(everyone))).exitCode).toBe(2);
  });

  test('a new map that rewrites a plain key without hashing it is refused', async () => {
    const target = await afterErasure();
    const loadUnder = (id) => target.load(everyone, { settings: { stream_maps: { customers: { id } } } });
    expect((await failure(loadUnder('int(id + 1000)'))).exitCode).toBe(2);
    await loadUnder('id');
    expect(await target.rows('customers')).toStrictEqual([live(customer(OTHER))]);
  });

  test('streams and pipelines that feed one table each keep their own map', async () => {
    const into = (region) => ({ __alias__: 'people', id: `str(md5(config.job + '${region}' + str(id)))` });
    const target = freshTarget({ stream_maps: { eu: into('eu'), us: into('us') } });
    const messages = ['eu', 'us'].flatMap((name) => stream(name, { id: integer }).records([{ id: 1 }]));
    const loadAll = async () => {
      for (const job of 'ab') await target.load(messages, { settings: { pipeline: job, stream_map_config: { job } } });
    };
    await loadAll();
    await erase(target, 'people', { key: `id=${md5('aeu1')}` });
    await loadAll();
    const others = ['aus1', 'beu1', 'bus1'].map(md5).toSorted();
    expect(await target.rows('people', 'id COLLATE "C"')).toStrictEqual(others.map((id) => live({ id })));
  });
});
