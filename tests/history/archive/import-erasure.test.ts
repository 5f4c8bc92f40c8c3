import { erase, importHistory } from '../../../src/index.js';
import { integer, stream, text } from '../../support/singer.js';
import { MONDAY, THURSDAY, TUESDAY, WEDNESDAY } from '../../support/target.js';
import { ADA, BOB, CY, HistoryTarget, users } from '../support.js';

const orders = stream('orders', { id: integer, user_id: integer, address: text });
const lines = stream('lines', { id: integer, order_id: integer });
const LINKS = { orders: { belongs_to: { users: 'user_id' } }, lines: { belongs_to: { orders: 'order_id' } } };
const [FIRST, SECOND] = [`'${MONDAY}', '${TUESDAY}'`, `'${TUESDAY}', NULL`];

async function loaded(settings, hard_deletes = 'invalidate') {
  const target = new HistoryTarget({ hard_deletes }, settings);
  const messages = [
    ...users.records([ADA, BOB, CY]),
    ...orders.records([{ id: 10, user_id: 1, address: 'a' }]),
    ...lines.records([{ id: 100, order_id: 20 }]),
  ];
  await target.load(messages, { at: THURSDAY });
  return target;
}

async function importRows(target, table, columns, rows, options) {
  await target.sql(
    'DROP TABLE IF EXISTS old',
    `CREATE TABLE old (${columns}, dbt_valid_from timestamptz, dbt_valid_to timestamptz)`,
    `INSERT INTO old VALUES ${rows.map((row) => `(${row})`)}`,
  );
  return target.call(importHistory, { table, from: 'old', ...options });
}

const eraseUser = (target, options) => target.call(erase, { tables: ['users'], ...options });
const valuesIn = (target, table, columns) =>
  target.sql(`SELECT ${columns} FROM ${table}__history ORDER BY id, _sdc_valid_from`);

test('an erased key stays out, and redacted and purged values are overwritten under any spelling', async () => {
  const target = await loaded({ erasure_secret: 'a long and random secret value' });
  await eraseUser(target, { key: { id: 1 } });
  await eraseUser(target, { key: { id: 2 }, set: { name: 'redacted' } });
  const columns = 'id text, name text, "Name__first" text, city text';
  const rows = [`'1', 'Ava', 'A', 'x', ${SECOND}`, `'2', 'Rob', 'R', 'y', ${SECOND}`, `'3', 'Sy', 'S', 'z', ${SECOND}`];
  await expect(
    importRows(Object.assign(Object.create(target), { settings: {} }), 'users', columns, rows),
  ).rejects.toMatchObject({ message: expect.stringContaining('erasure_secret') });
  expect(await importRows(target, 'users', columns, rows)).toMatchObject({ erased: 1, redacted: 1 });
  expect(await valuesIn(target, 'users', 'id, name, "Name__first", city')).toStrictEqual([
    ['2', 'redacted', null, 'y'],
    ['2', 'redacted', null, null],
    ['3', 'Sy', 'S', 'z'],
    ['3', 'Cy', null, null],
  ]);

  await eraseUser(target, { all: true, set: { city: null } });
  await importRows(target, 'users', columns, [`'4', 'Di', 'D', 'w', ${SECOND}`]);
  expect((await valuesIn(target, 'users', 'id, name, city')).at(-1)).toStrictEqual(['4', 'Di', null]);
});

const OLD_ORDERS = [
  // Ada's, and blocked when she was erased.
  `10, NULL, 'a', ${FIRST}`,
  // Hers too, but only the old table knows.
  `20, NULL, 'b', ${FIRST}`,
  `20, 1, 'c', ${SECOND}`,
  // It moved from her to Bob.
  `30, 1, 'd', ${FIRST}`,
  `30, 2, 'e', ${SECOND}`,
  `40, NULL, 'f', ${SECOND}`,
];
const importOrders = (target, options) =>
  importRows(target, 'orders', 'id integer, user_id integer, address text', OLD_ORDERS, options);

test("the versions that are an erased parent's stay out, and so do their children", async () => {
  const target = await loaded({ streams: LINKS });
  await eraseUser(target, { key: { id: 1 } });
  expect(await importOrders(target, { dryRun: true })).toMatchObject({ erased: 4 });
  expect(await target.rows('lines')).toHaveLength(1);
  expect(await importOrders(target)).toMatchObject({ erased: 4 });
  expect(await valuesIn(target, 'orders', 'id, address')).toStrictEqual([
    ['30', 'e'],
    ['40', 'f'],
  ]);
  expect(await target.rows('lines')).toStrictEqual([]);
  await importRows(target, 'lines', 'id integer, order_id integer', [`101, 20, ${SECOND}`, `102, 30, ${SECOND}`]);
  expect(await valuesIn(target, 'lines', 'id')).toStrictEqual([['102']]);
});

test('under on_erase they are redacted instead', async () => {
  const target = await loaded({
    streams: { ...LINKS, orders: { ...LINKS.orders, on_erase: { set: { address: '-' } } } },
  });
  await eraseUser(target, { key: { id: 1 } });
  expect(await importOrders(target)).toMatchObject({ erased: 0, redacted: 4 });
  expect((await valuesIn(target, 'orders', 'id, address')).join(' ')).toBe('10,- 10,- 20,- 20,- 30,- 30,e 40,f');
});

test.each(['new_record', 'invalidate', 'ignore'])(
  "under %s, no version is stretched over the time of an erased person's",
  async (mode) => {
    const target = await loaded({ streams: LINKS }, mode);
    await eraseUser(target, { key: { id: 1 } });
    await importRows(target, 'orders', 'id integer, user_id integer, address text', [
      // Bob's, then Ada's, then Bob's again.
      `30, 2, 'b', ${FIRST}`,
      `30, 1, 'a', '${TUESDAY}', '${WEDNESDAY}'`,
      `30, 2, 'b', '${WEDNESDAY}', NULL`,
      // The other tool failed to close Bob's version.
      `40, 2, 'b', '${MONDAY}', NULL`,
      `40, 1, 'a', ${SECOND}`,
    ]);
    const versions = await target.rows('orders__history', 'id, _sdc_valid_from');
    const expected = [
      [30, MONDAY, TUESDAY, false],
      [30, TUESDAY, WEDNESDAY, true],
      [30, WEDNESDAY, null, false],
      [40, MONDAY, TUESDAY, false],
      [40, TUESDAY, null, true],
    ].map(([id, _sdc_valid_from, _sdc_valid_to, _sdc_is_deleted]) => {
      return { id, user_id: 2, address: 'b', _sdc_valid_from, _sdc_valid_to, _sdc_is_deleted };
    });
    expect(versions).toMatchObject(expected.filter((version) => mode === 'new_record' || !version._sdc_is_deleted));
  },
);
