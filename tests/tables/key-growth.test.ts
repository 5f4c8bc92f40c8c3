// What else is stored by key, when the key gains a column.
import { changes, undo } from '../../src/index.js';
import { ERASED, OTHER, THE_CUSTOMER, line, order, shop, storedKeys } from '../erasure/shop.js';
import { erase } from '../erasure/support.js';
import { ADA, BOB, CY, HistoryTarget, users } from '../history/support.js';
import { serverTest } from '../support/database.js';
import { integer, stream, text, toText } from '../support/singer.js';
import { failure, freshTarget } from '../support/target.js';

const refusal = (message) => ({ exitCode: 2, message: expect.stringContaining(message) });
const grownUsers = stream('users', { id: integer, name: text }, { key: ['id', 'name'] });

describe('a link to the table', () => {
  const fields = { id: integer, customer_id: integer, address: text };
  const grownOrders = stream('orders', fields, { key: ['address', 'id'] });
  const shopThatKeepsItsDistribution = async () => Object.assign(await shop(), { distributes: false });

  test("that names only the former key never takes someone else's rows", async () => {
    const target = await shopThatKeepsItsDistribution();
    await erase(target, 'customers', THE_CUSTOMER);
    const error = await failure(target.load(grownOrders.records([order(2, ERASED)])));
    expect(error).toMatchObject(refusal('streams.lines.belongs_to gives (order_id)'));
    expect(await storedKeys(target)).toEqual({ orders: [2], lines: [2] });
    expect(await target.rows('lines', 'order_id')).toMatchObject([line(2, OTHER)]);
  });

  test("is refused in the SCHEMA's order, where that is not the table's", async () => {
    const target = await shopThatKeepsItsDistribution();
    await target.load(grownOrders.records([]));
    const properties = { order_id: integer, line: integer, note: text, address: text };
    const linkedBy = (...columns) =>
      target.load(stream('lines', properties, { key: ['order_id', 'line'] }).records([]), {
        settings: { streams: { lines: { belongs_to: { orders: columns } } } },
      });
    expect(await failure(linkedBy('address', 'order_id'))).toMatchObject(refusal('whose key is (id, address)'));
    await linkedBy('order_id', 'address');
  });
});

test.each([{ key: 'id=1' }, { all: true }])('a column that was redacted by %j cannot join the key', async (whom) => {
  const target = freshTarget();
  await target.load(users.records([ADA]));
  await erase(target, 'users', { ...whom, set: 'name=gone' });
  expect(await failure(target.load(grownUsers.records([ADA])))).toMatchObject(refusal('cannot be in the key'));
  await target.load(users.records([ADA]));
  expect(await target.rows('users')).toEqual([{ id: 1, name: 'gone', _sdc_deleted_at: null }]);
});

serverTest('an older extract that brings the new key leaves alone what another run wrote meanwhile', async () => {
  const target = freshTarget();
  await target.load(users.refresh(1, [ADA, BOB]));
  async function* older() {
    await target.load(users.records([CY]));
    yield toText(grownUsers.refresh(2, [ADA]));
  }
  await target.load(older());
  expect(await target.sql('SELECT id FROM users WHERE _sdc_deleted_at IS NULL ORDER BY id')).toEqual([['1'], ['3']]);
});

test('a reader of the feed is warned if it has missed that an undo removed a key', async () => {
  const target = new HistoryTarget();
  await target.load(users.records([ADA]));
  await target.load(users.records([BOB]));
  await target.call(undo, { run: 2 });
  const { cursor } = await target.feed(2);
  await target.load(grownUsers.records([ADA]));

  target.logs = [];
  await target.read(changes, { afterRun: cursor });
  expect(target.logs).toEqual([]);
  await target.read(changes, { afterRun: 2 });
  expect(target.logs).toEqual([expect.stringMatching(/^warn: A change to the key of .*start again from 0/)]);
});
