import { readFileSync } from 'node:fs';
import { serverTest } from '../../support/database.js';
import { onCitus } from '../../support/distribution.js';
import { integer, span, state, stream, text } from '../../support/singer.js';
import { MONDAY, TUESDAY } from '../../support/target.js';
import { ADA, BOB, HistoryTarget, users, version } from '../support.js';

const RUN_INDEXES = [['users__history_closed_by'], ['users__history_opened_by']];
const INDEXES = [RUN_INDEXES[0], ['users__history_open'], RUN_INDEXES[1], ['users__history_pkey']];
const indexesOf = (target) =>
  target.sql(`
    SELECT indexname FROM pg_indexes WHERE schemaname = current_schema AND tablename = 'users__history' ORDER BY 1`);

const optionsOf = (target) => target.sql(`SELECT reloptions FROM pg_class WHERE oid = 'users__history'::regclass`);

test('the documented point-in-time join looks versions up by index', async () => {
  const target = new HistoryTarget();
  const page = readFileSync(new URL('../../../docs/reference/history.md', import.meta.url), 'utf8');
  const [, query] = /```sql\n(SELECT[^`]+FROM payments[^`]+)```/.exec(page);
  const orders = stream('orders', { id: integer, status: text });
  await target.load(orders.records(span(1, 3000).map((id) => ({ id, status: 'open' }))), { at: MONDAY });
  await target.load(orders.records([{ id: 7, status: 'paid' }]), { at: TUESDAY });
  await target.sql(
    'CREATE TABLE payments (id integer, order_id bigint, paid_at timestamptz)',
    ...(onCitus ? [`SELECT create_distributed_table('payments', 'order_id', colocate_with => 'orders')`] : []),
    `INSERT INTO payments VALUES (1, 7, '${MONDAY}'), (2, 7, '${TUESDAY}'), (3, 7, '2020-01-01')`,
    'ANALYZE payments, orders__history',
  );
  expect((await target.sql(query)).toSorted()).toStrictEqual([
    ['1', 'open'],
    ['2', 'paid'],
    ['3', null],
  ]);
  // A shard has too few of these rows for an index to pay.
  if (onCitus) return;
  expect((await target.sql(`EXPLAIN ${query}`)).join('\n')).toMatch(/Index Scan (using|on) orders__history_pkey/);
});

test('a first load makes the indexes and resumes autovacuum even if it fails', async () => {
  const target = new HistoryTarget();
  await expect(target.load([...users.records([ADA]), 'not JSON'])).rejects.toMatchObject({ exitCode: 3 });
  expect(await indexesOf(target)).toStrictEqual(INDEXES);
  expect(await optionsOf(target)).toStrictEqual([[null]]);
});

test('autovacuum stays off where the user turned it off', async () => {
  const target = new HistoryTarget();
  await target.load(users.records([ADA]), { at: MONDAY });
  await target.sql('ALTER TABLE users__history SET (autovacuum_enabled = off)');
  await target.load(users.records([BOB]), { at: TUESDAY });
  expect(await optionsOf(target)).toStrictEqual([['{autovacuum_enabled=off}']]);
});

serverTest('the next load does both for a first load that was killed', async () => {
  const target = new HistoryTarget();
  const first = await target.start(['--effective-at', MONDAY], { settings: { batch_size_rows: 1 } });
  first.send([...users.records([ADA]), state({ after: 'Ada' })]);
  await first.printed('Ada');
  first.child.kill('SIGKILL');
  await first.ended();
  expect(await indexesOf(target)).toStrictEqual(RUN_INDEXES);
  expect(await optionsOf(target)).toStrictEqual([['{autovacuum_enabled=n}']]);

  await target.load(users.records([ADA, BOB]), { at: TUESDAY });
  expect(await indexesOf(target)).toStrictEqual(INDEXES);
  expect(await optionsOf(target)).toStrictEqual([[null]]);
  expect(await target.versions()).toStrictEqual([version(ADA, MONDAY), version(BOB, TUESDAY)]);
});
