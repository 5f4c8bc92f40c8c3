import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from '../../src/postgres/sql.js';
import { openSession, serverSettings } from '../support/database.js';
import { onCitus } from '../support/distribution.js';
import { startPostgres } from '../support/postgres.js';
import { findPostgres } from '../support/programs.js';
import { integer, span, state, stream, text } from '../support/singer.js';
import { MONDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';
import { byId, citusTest, crowd, inTwoParts, localTarget, user, users } from './support.js';

citusTest('several loaders write different tables at once', async () => {
  const target = freshTarget({ load_method: 'scd2', batch_size_rows: 10 });
  const names = ['a', 'b', 'c', 'd'];
  const rows = (first, name) => span(first, 30).map((id) => ({ id, name }));
  await Promise.all(
    names.map(async (name) => {
      const things = stream(name, { id: integer, name: text });
      await target.load(things.refresh(1, rows(1, 'old')), { at: MONDAY });
      await target.load(things.refresh(2, rows(2, name)), { at: TUESDAY });
    }),
  );
  for (const name of names) {
    expect(await target.rows(name)).toEqual([
      { id: 1, name: 'old', _sdc_deleted_at: TUESDAY },
      ...rows(2, name).map((row) => ({ ...row, _sdc_deleted_at: null })),
    ]);
  }
});

citusTest('a row that was edited or removed by hand on a worker is loaded again, despite its fingerprint', async () => {
  const target = freshTarget();
  await target.load(users.refresh(1, crowd()));
  await target.sql(`UPDATE users SET name = 'edited' WHERE id > 1090`, 'DELETE FROM users WHERE id = 1090');
  const { streams } = await target.load(users.refresh(2, crowd()));
  expect(streams).toMatchObject([{ inserted: 1, updated: 10, unchanged: 1089 }]);
  expect(await target.sql('SELECT name, count(*) FROM users GROUP BY name')).toEqual([['a', '1100']]);
});

citusTest('erase --vacuum takes the bytes out of the shards, and says that it could not check', async () => {
  const target = freshTarget({ load_method: 'scd2' });
  await target.load(users.records([user(1, 'erased-name'), ...crowd().slice(1, 20)]));
  const shardsWithIt = (table) =>
    target.sql(
      `SELECT run_command_on_workers('CHECKPOINT')`,
      `SELECT count(*) FILTER (WHERE result::integer > 0) FROM run_command_on_shards('${table}',
         $$SELECT position('erased-name'::bytea IN pg_read_binary_file(pg_relation_filepath('%s')))$$)`,
    );
  const found = async () => [await shardsWithIt('users'), await shardsWithIt('users__history')].flat(2);
  expect(await found()).toEqual(['1', '1']);
  const { stderr } = await target.command(['erase', 'users', '--key', 'id=1', '--vacuum', '--yes']);
  expect(stderr).toContain('each worker needs VACUUM FULL pg_statistic');
  expect(await found()).toEqual(['0', '0']);
});

/** These crash a worker, so they start a cluster of their own, from server programs that have Citus. */
function programsHaveCitus() {
  const config = join(findPostgres() ?? '', 'pg_config');
  if (!existsSync(config)) return false;
  return existsSync(join(execFileSync(config, ['--sharedir'], { encoding: 'utf8' }).trim(), 'extension/citus.control'));
}

(onCitus && programsHaveCitus() ? describe : describe.skip)('on a cluster of its own', () => {
  const nodes = [];
  const settings = {
    shared_preload_libraries: 'citus',
    fsync: 'off',
    wal_level: 'logical',
    'citus.shard_count': 4,
    'citus.enable_statistics_collection': 'off',
    'citus.local_hostname': '127.0.0.1',
  };

  async function ask(statement, { url } = nodes[0]) {
    const session = await openSession(serverSettings(url));
    return session
      .text(sql.raw(statement))
      .then(({ rows }) => rows)
      .finally(() => session.close());
  }

  beforeAll(async () => {
    for (let i = 0; i < 3; i++) nodes.push(await startPostgres({ settings }));
    for (const node of nodes) await ask('CREATE EXTENSION citus', node);
    await ask(`SELECT citus_set_coordinator_host('127.0.0.1', ${nodes[0].port})`);
    for (const { port } of nodes.slice(1)) await ask(`SELECT citus_add_node('127.0.0.1', ${port})`);
  }, 180_000);
  afterAll(() => Promise.all(nodes.map((node) => node.stop())));

  async function loaded() {
    const target = freshTarget({ database_url: nodes[0].url, load_method: 'scd2', max_delete_ratio: 1, ...byId });
    await target.load(users.refresh(1, crowd()), { at: MONDAY });
    const counts = () =>
      ask(`SELECT name, count(*), count(_sdc_deleted_at) FROM ${target.schema}.users GROUP BY name ORDER BY name`);
    return { target, counts };
  }

  /** The coordinator then cannot tell that a worker restarted between two transactions. */
  async function withNoConnectionKept(work) {
    await ask('ALTER ROLE postgres SET citus.max_cached_conns_per_worker = 0');
    return work().finally(() => ask('ALTER ROLE postgres RESET citus.max_cached_conns_per_worker'));
  }

  const nextDay = crowd('b').slice(1);
  const interruptedBy = (between) =>
    inTwoParts([...users.records(nextDay.slice(0, 500), 2), state({ n: 1 })], between, [
      ...nextDay.slice(500).map((row) => users.record(row, 2)),
      users.activate(2),
      state({ n: 2 }),
    ]);

  test('a worker that comes back without the keys of a refresh breaks it, and the next one is whole', async () => {
    const { target, counts } = await loaded();
    const { input, onState, states } = interruptedBy(() => nodes[1].crashAndRestart());
    const { streams } = await withNoConnectionKept(() => target.load(input, { at: TUESDAY, onState }));
    expect(streams).toMatchObject([{ refresh: 'broken', deleted: 0, held: 0 }]);
    expect(states).toEqual([{ n: 1 }, { n: 2 }]);
    expect(await counts()).toEqual([
      ['a', '1', '0'],
      ['b', '1099', '0'],
    ]);

    await target.load(users.refresh(3, nextDay), { at: WEDNESDAY });
    expect(await counts()).toEqual([
      ['a', '1', '1'],
      ['b', '1099', '0'],
    ]);
  });

  test('shards can be moved between loads', async () => {
    const { target, counts } = await loaded();
    await ask(`
      SELECT citus_move_shard_placement(shardid, nodename, nodeport, nodename, ${nodes[2].port}, 'block_writes')
      FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
      WHERE logicalrelid = '${target.schema}.users'::regclass AND nodeport = ${nodes[1].port} LIMIT 1`);
    await target.load(users.refresh(2, [...crowd().slice(1, -1), user(1100, 'b')]), { at: TUESDAY });
    expect(await counts()).toEqual([
      ['a', '1099', '1'],
      ['b', '1', '0'],
    ]);
  });

  test('a worker that crashes under a table with two copies of each shard loses no keys', async () => {
    const target = localTarget({ database_url: nodes[0].url, max_delete_ratio: 1 });
    const table = `${target.schema}.users`;
    await ask(`CREATE SCHEMA ${target.schema} CREATE TABLE users (id bigint PRIMARY KEY)`);
    await ask(`
      SELECT create_distributed_table('${table}', 'id', colocate_with => 'none')
      FROM set_config('citus.shard_replication_factor', '2', true)`);
    await target.load(users.refresh(1, crowd()), { at: MONDAY });
    const { input, onState } = interruptedBy(() => nodes[2].crashAndRestart());
    await withNoConnectionKept(() => target.load(input, { at: TUESDAY, onState }));
    const stampedInEachCopy = await ask(`
      SELECT nodeport, sum(result::integer)
      FROM run_command_on_placements('${table}', 'SELECT count(_sdc_deleted_at) FROM %s') GROUP BY nodeport`);
    expect(stampedInEachCopy.map(([, count]) => count)).toEqual(['1', '1']);
  });

  test.each([
    ['restarts', 'crashAndRestart'],
    ['stays down', 'crash'],
  ])(
    'a worker that %s under open connections fails the load, with no STATE for what was not committed',
    async (_, fault) => {
      const { target, counts } = await loaded();
      const { input, onState, states } = interruptedBy(() => nodes[1][fault]());
      // A batch must be the first to meet the fault. For a query, such as that of the fingerprints, Citus reconnects.
      const settings = { batch_size_rows: 250 };
      await expect(target.load(input, { at: TUESDAY, onState, settings })).rejects.toMatchObject({
        exitCode: 1,
        message: expect.stringContaining('once every node of the cluster is up'),
      });
      await nodes[1].crashAndRestart();
      expect(states).toEqual([{ n: 1 }]);
      expect(await counts()).toEqual([
        ['a', '600', '0'],
        ['b', '500', '0'],
      ]);
    },
  );
});
