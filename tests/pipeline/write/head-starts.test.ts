import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockTable, writeUnderFirstLock } from '../../../src/tables/writer-lock.js';
import { serverTest, sharedConnection } from '../../support/database.js';
import { onCitus } from '../../support/distribution.js';
import { integer, span, state, stream, text, toText } from '../../support/singer.js';
import { MONDAY, TUESDAY, failure, freshTarget } from '../../support/target.js';

const twoConnections = onCitus ? test.skip : serverTest;
const items = stream('items', { id: integer, name: text });
const ROWS = 400;
const env = { SCD_SHORTCUTS: 'headStart=0,plainUpdates=0,fingerprints=0,versionsFromRows=0' };
const named = (name, ids = span(1, ROWS)) => ids.map((id) => ({ id, name: `${name} ${id}` }));
const live = (records) => records.map((record) => ({ ...record, _sdc_deleted_at: null }));
const isSecond = `NOT EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory')`;
const targetWith = (settings) => freshTarget({ batch_size_rows: 20, ...settings });

/** From now on, each row that is written notes its connection, and `then` runs. A trigger would rule out head starts. */
const watchWrites = (target, then = '') =>
  target.sql(
    'CREATE TABLE writes (id bigint, pid integer)',
    `CREATE FUNCTION note(id bigint) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
       INSERT INTO ${target.schema}.writes VALUES (id, pg_backend_pid());
       IF id % 20 = 1 THEN PERFORM pg_sleep(0.03); END IF;
       ${then}
       RETURN true;
     END $$`,
    'ALTER TABLE items ADD CHECK (note(id)) NOT VALID',
  );
const connectionsUsed = async (target) => Number(await target.sql('SELECT count(DISTINCT pid) FROM writes'));

async function loaded(settings, then) {
  const target = targetWith(settings);
  await target.load(items.refresh(1, named('old')), { env, at: MONDAY });
  await watchWrites(target, then);
  return target;
}

/** A first load, whose table is watched before any record comes. */
async function* watchedFromTheStart(target, records) {
  yield toText(items.records([]));
  while ((await target.sql(`SELECT to_regclass('items')`))[0][0] === null) await sleep(10);
  await watchWrites(target);
  yield toText([...items.records(records), state({ done: true })]);
}

twoConnections('a first load goes over two connections, and gives each row one version', async () => {
  const target = targetWith({ load_method: 'scd2' });

  const { streams } = await target.load(watchedFromTheStart(target, named('old')), { env, at: MONDAY });

  expect(await connectionsUsed(target)).toBe(2);
  expect(streams).toMatchObject([{ inserted: ROWS, unchanged: 0 }]);
  expect(await target.rows('items')).toEqual(live(named('old')));
  expect(await target.rows('items__history')).toEqual(
    named('old').map((row) => ({
      ...row,
      _sdc_valid_from: MONDAY,
      _sdc_valid_to: null,
      _sdc_is_deleted: false,
      _sdc_revision: 1,
      _sdc_opened_by_run: 1,
      _sdc_closed_by_run: null,
    })),
  );
});

twoConnections('a key that comes again in a first load ends with its last record', async () => {
  const target = targetWith();
  const again = named('again', [295]);

  await target.load(watchedFromTheStart(target, named('old').toSpliced(305, 0, ...again)), { env });

  expect(await target.rows('items')).toEqual(live(named('old').with(294, again[0])));
});

twoConnections('updates of every row go over two connections, and the next refresh skips them all', async () => {
  const target = await loaded();

  const changed = await target.load(items.refresh(2, named('new')), { env, at: TUESDAY });
  const [used, notes] = [
    await connectionsUsed(target),
    await target.sql('SELECT count(*) FROM recent_writes, unnest(key_hashes) WHERE run = 2'),
  ];
  const same = await target.load(items.refresh(3, named('new')), { env });

  expect([used, notes]).toEqual([2, [[String(ROWS)]]]);
  expect([...changed.streams, ...same.streams]).toMatchObject([{ updated: ROWS, unchanged: 0 }, { unchanged: ROWS }]);
  expect(await target.rows('items')).toEqual(live(named('new')));
});

twoConnections.each([
  ['second_connection is false', { second_connection: false }, []],
  ['another unique index makes the order of rows matter', {}, ['CREATE UNIQUE INDEX ON items (name)']],
])('a load keeps to one connection if %s', async (_, settings, statements) => {
  const target = await loaded(settings);
  await target.sql(...statements, 'TRUNCATE writes');

  await target.load(items.refresh(2, named('new')), { env });

  expect(await connectionsUsed(target)).toBe(1);
  expect(await target.rows('items')).toEqual(live(named('new')));
});

twoConnections.each([290, 310])('nothing after the refused row %i is stored, or gets its STATE', async (refused) => {
  const target = await loaded({}, `IF id = ${refused} THEN RETURN false; END IF;`);
  const messages = named('new').flatMap((row) => [items.record(row), state({ id: row.id })]);

  const error = await failure(target.load([items.schema, ...messages], { env }));

  expect(error.message).toContain('Postgres refused the row');
  expect(JSON.parse(error.states.at(-1)).id).toBeLessThan(refused);
  expect(await connectionsUsed(target)).toBe(2);
  expect(await target.rows('items')).toEqual(
    live([...named('new', span(1, refused - 1)), ...named('old', span(refused, ROWS))]),
  );
});

twoConnections.each([
  ['writes', `IF ${isSecond} THEN PERFORM nextval('lost'), pg_terminate_backend(pg_backend_pid()); END IF;`],
  [
    'waits for its turn',
    `IF id % 20 = 0 AND NOT ${isSecond} AND NOT (SELECT is_called FROM lost) THEN
       PERFORM pg_sleep(0.05);
       PERFORM nextval('lost'), pg_terminate_backend(pid) FROM pg_stat_activity
       WHERE state = 'idle in transaction' AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'items'::regclass);
     END IF;`,
  ],
])('a load goes on when its second connection is lost while it %s', async (_, then) => {
  const target = await loaded({}, then);
  await target.sql('CREATE SEQUENCE lost', 'ALTER FUNCTION note SET search_path FROM CURRENT');

  const { streams } = await target.load(items.refresh(2, named('new')), { env });

  expect(await target.sql('SELECT is_called FROM lost')).toEqual([['t']]);
  expect(streams).toMatchObject([{ updated: ROWS }]);
  expect(await target.rows('items')).toEqual(live(named('new')));
});

twoConnections('the second connection commits nothing once the first has lost the table', async () => {
  // The second ends the first between two of its batches, and then goes on with its own.
  const target = await loaded(
    {},
    `IF id % 20 = 0 AND ${isSecond} THEN
       PERFORM setval('ended_at', id), pg_sleep(0.3);
       PERFORM pg_terminate_backend((SELECT pid FROM writes WHERE pid <> pg_backend_pid() LIMIT 1)), pg_sleep(0.2);
     END IF;`,
  );
  await target.sql('CREATE SEQUENCE ended_at', 'ALTER FUNCTION note SET search_path FROM CURRENT');

  const error = await failure(target.load(items.records(named('new')), { env }));

  const lastOfFirst = Number(await target.sql('SELECT last_value - 20 FROM ended_at'));
  expect(error.exitCode).toBe(1);
  expect(await target.rows('items')).toEqual(
    live([...named('new', span(1, lastOfFirst)), ...named('old', span(lastOfFirst + 1, ROWS))]),
  );
});

twoConnections('a load with a short lock_timeout never waits for itself', async () => {
  // Like the lock under which a table's file grows, this one is needed by every batch.
  const target = await loaded(
    { lock_timeout: 0.2 },
    `IF id % 20 = 0 THEN
       IF NOT ${isSecond} THEN PERFORM pg_sleep(0.02); END IF;
       LOCK shared;
     END IF;`,
  );
  await target.sql('CREATE TABLE shared ()', 'ALTER FUNCTION note SET search_path FROM CURRENT');

  await target.load(items.records(named('new', span(1, 200))), { env });

  expect(await target.rows('items')).toEqual(live([...named('new', span(1, 200)), ...named('old', span(201, ROWS))]));
});

twoConnections('a job that meets a commit of the second connection is told who has the table', async () => {
  const target = targetWith({ lock_timeout: 0 });
  const table = { schema: target.schema, name: 'items' };

  const error = await target.using(async (first) => {
    await lockTable(first, table);
    return target.using((second) =>
      second.transaction(async (tx) => {
        await tx.together([writeUnderFirstLock({ ...tx, firstPid: first.pid }, table).hold]);
        return failure(target.load(items.records(named('new', [1]))));
      }),
    );
  });

  expect(error.message).toContain('Another target-scd is writing table');
});

twoConnections('a second connection that gets no answer is dropped when the load ends', async () => {
  const target = targetWith();
  const { host, port } = sharedConnection();
  const closed = [];
  const pooler = createServer((near) => {
    near.on('error', () => {});
    if (closed.push(new Promise((resolve) => near.on('close', resolve))) > 1) return near.resume();
    near.pipe(connect({ host, port }).on('error', () => {})).pipe(near);
  });
  await once(pooler.listen(0, '127.0.0.1'), 'listening');
  const url = Object.assign(new URL(target.config().database_url), { host: `127.0.0.1:${pooler.address().port}` });
  url.searchParams.set('connect_timeout', '0');

  await target.load(items.records(named('new')), { env, settings: { database_url: url.href } });
  pooler.close();

  expect(await Promise.all(closed)).toHaveLength(2);
  expect(await target.rows('items')).toEqual(live(named('new')));
});
