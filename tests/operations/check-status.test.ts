import { checkStatus, migrate } from '../../src/index.js';
import { integer, stream } from '../support/singer.js';
import { failure, freshTarget } from '../support/target.js';

const [users, orders] = ['users', 'orders'].map((name) => stream(name, { id: integer }));
const ids = (...list) => list.map((id) => ({ id }));

async function problemsIn(target, maxAge) {
  const problems = await checkStatus(target.config(), { env: {}, maxAge });
  return problems.map(({ table, problem, run }) => [table?.split('.')[1], problem, run]);
}

const age = (target, interval) =>
  target.sql(
    `UPDATE runs SET finished_at = finished_at - interval '${interval}'`,
    `UPDATE run_tables SET ended_at = ended_at - interval '${interval}'`,
  );

test('a failed table is a problem until a load of it ends well, or it is dropped', async () => {
  const target = freshTarget();
  await failure(target.load([...orders.records(ids(1)), ...users.records(ids('x'))]));
  expect(await problemsIn(target)).toStrictEqual([
    ['orders', 'failed', 1],
    ['users', 'failed', 1],
  ]);

  await target.load(users.records(ids(1)));
  expect(await problemsIn(target)).toStrictEqual([['orders', 'failed', 1]]);
  await target.sql('DROP TABLE orders');
  expect(await problemsIn(target)).toStrictEqual([]);
});

test('so is a load that failed before it reached any table', async () => {
  const target = freshTarget();
  await target.load(users.records(ids(1)));
  await failure(target.load(['Traceback (most recent call last):']));

  expect(await problemsIn(target)).toStrictEqual([[undefined, 'failed', 2]]);
});

test('only a good load makes a table fresh', async () => {
  const target = freshTarget({ load_method: 'scd2' });
  await target.load([...users.records(ids(1)), ...orders.records(ids(1))]);
  await age(target, '27 hours');
  await migrate(target.config(), { env: {}, table: 'users', hardDeletes: 'invalidate' });
  await target.load(orders.records([]));

  expect(await problemsIn(target, '26h')).toStrictEqual([['users', 'stale', 1]]);
  for (const enough of ['28H', '1.5d', '1700m', '100000s']) expect(await problemsIn(target, enough)).toStrictEqual([]);
});

test('a database with no loads is stale, and an age needs its unit', async () => {
  const target = freshTarget();
  expect(await problemsIn(target)).toStrictEqual([]);
  expect(await problemsIn(target, '1d')).toStrictEqual([[undefined, 'stale', null]]);
  await expect(problemsIn(target, '26')).rejects.toMatchObject({ exitCode: 2 });
});

test('the command prints each problem and exits 6', async () => {
  const target = freshTarget({ pipeline: 'crm', require_confirmation: true });
  await target.load(users.records(ids(1, 2)));
  await target.load(users.records(ids(1)), { fullRefresh: true });
  const { code, stdout, stderr } = await target.command(['status', '--check']);

  const table = `${target.schema}.users`;
  const message = expect.stringContaining(`The deletes of 1 row of ${table} are held, because`);
  expect([code, JSON.parse(stdout)]).toStrictEqual([6, { table, problem: 'held', run: 2, message }]);
  // On PGlite, every session starts by naming its folder.
  expect(JSON.parse(stderr.replace(/^.*"embedded_path".*\n/, ''))).toMatchObject({
    msg: expect.stringContaining(`${table} (held)`),
    help: 'docs/troubleshooting.md',
  });
});
