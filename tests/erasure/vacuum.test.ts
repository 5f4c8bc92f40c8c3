// These look into a database's files and log, so each has a database that no other test uses.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from '../../src/postgres/sql.js';
import { hasPrograms, openSession, ownServerTest, serverSettings } from '../support/database.js';
import { startPostgres } from '../support/postgres.js';
import { span, stream, text } from '../support/singer.js';
import { filesWith, loadPerson, newMark, others, people, person, targetAt } from './marked-person.js';
import { erase } from './support.js';

let server;
let databases = 0;
beforeAll(async () => {
  const settings = { fsync: 'off', autovacuum: 'off', log_statement: 'all' };
  if (hasPrograms) server = await startPostgres({ settings });
});
afterAll(() => server?.stop());

const log = () => readFileSync(join(server.folder, 'server.log'), 'utf8');

async function run(url, ...statements) {
  const session = await openSession(serverSettings(url));
  try {
    let result;
    for (const statement of statements) result = await session.text(sql.raw(statement));
    return result.rows;
  } finally {
    await session.close();
  }
}

/** `role` is who loads and erases: a superuser, the database's owner, or a role that may only create schemas. */
async function newDatabase(role = 'postgres', settings = {}) {
  const name = `db${++databases}`;
  const user = role === 'postgres' ? role : `${role}_${name}`;
  const url = server.url.replace(/postgres$/, name);
  const owner = role === 'owner' ? user : 'postgres';
  const [[oid]] = await run(
    server.url,
    ...(role === 'postgres' ? [] : [`CREATE ROLE ${user} LOGIN`]),
    `CREATE DATABASE ${name} OWNER ${owner}`,
    `GRANT CREATE ON DATABASE ${name} TO ${user}`,
    `SELECT oid FROM pg_database WHERE datname = '${name}'`,
  );
  const target = targetAt(
    { database_url: url.replace('postgres@', `${user}@`) },
    { default_target_schema: 'app', ...settings },
  );
  const mark = newMark();
  return {
    url,
    target,
    mark,
    vacuum: (more) => erase(target, 'people', { where: `email=${mark}@example.com`, vacuum: true, ...more }),
    async markedFiles(word = mark) {
      await run(url, 'CHECKPOINT');
      return filesWith(join(server.folder, 'data', 'base', oid), word);
    },
  };
}

const ANALYZE = 'ANALYZE app.people, app.people__history, _scd.rejects';

ownServerTest(
  "neither a dump of the database nor the server's log of every statement has an erased value",
  async () => {
    const { url, target, mark } = await newDatabase();
    const dump = () => execFileSync(server.program('pg_dump'), [url], { encoding: 'utf8', maxBuffer: 2 ** 24 });
    const many = span(1, 1200).map((n) => ({ id: `other-${n}`, email: `p${n}@example.com` }));
    await loadPerson(target, mark, many);
    const holding = { settings: { require_confirmation: true, pipeline: 'nightly' }, fullRefresh: true };
    await target.load(people.records(many), holding);
    const tablesWithMark = [...dump().matchAll(/^COPY (\S+)[^]*?^\\\.$/gm)].filter(([rows]) => rows.includes(mark));
    expect(tablesWithMark.map(([, table]) => table).sort()).toStrictEqual([
      '_scd.rejects',
      '_scd.scd_fingerprints_1',
      '_scd.scd_held_1',
      'app.people',
      'app.people__history',
    ]);
    const logged = log().length;

    await erase(target, 'people', { where: `email=${mark}@example.com`, reason: `asked by ${mark}@example.com` });
    await erase(target, 'people', { key: `id=${mark}-never-loaded` });
    await loadPerson(target, mark);

    expect(dump()).not.toContain(mark);
    expect(dump()).toContain('p20@example.com');
    expect(log().slice(logged)).toContain('DELETE FROM "app"."people__history"');
    expect(log().slice(logged)).not.toContain(mark);
  },
);

ownServerTest.each([
  ['Delete', []],
  ['Update', 'email'],
])('EXPLAIN shows that one key is found by index in every statement: %s', async (change, set) => {
  const { url, target } = await newDatabase();
  await target.load(people.records(span(1, 3000).map((n) => ({ id: `${n}`, email: `p${n}@example.com` }))));
  const alter = `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET`;
  await run(
    url,
    ANALYZE,
    `${alter} session_preload_libraries = auto_explain`,
    `${alter} auto_explain.log_min_duration = 0`,
  );
  const logged = log().length;
  expect(await erase(target, 'people', { key: 'id=7', set, reason: 'ticket 1' })).toMatchObject({ versions: 1 });

  const plans = log().slice(logged);
  expect(plans).toContain(`${change} on people__history`);
  expect(plans).toMatch(/Scan (using|on) people__history_pkey/);
  expect(plans).not.toMatch(/Seq Scan on (people|scd_fingerprints)/);
});

ownServerTest('a policy that hides versions from the role fails the erasure', async () => {
  const { url, target, mark, vacuum } = await newDatabase('owner');
  await loadPerson(target, mark);
  await run(
    url,
    'ALTER TABLE app.people__history ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY',
    'CREATE POLICY only_open ON app.people__history USING (_sdc_valid_to IS NULL)',
  );
  await expect(vacuum()).rejects.toThrow('row-level security');
  expect(await run(url, 'TABLE _scd.erasures')).toStrictEqual([]);
});

ownServerTest('blocking a key that was never loaded writes it to no file', async () => {
  const { target, mark, markedFiles } = await newDatabase();
  await target.load(people.records(others));
  await erase(target, 'people', { key: [`id=${mark}-a`, `id=${mark}-b`] });
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest.each([
  ['beside other rows', others],
  ['that is then empty', []],
])('the bytes leave the heap, TOAST, indexes and statistics of a table %s', async (_, rest) => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase();
  await loadPerson(target, mark, rest);
  await run(
    url,
    'CREATE INDEX ON app.people__history (lower(email)) WHERE age > 0',
    'CREATE STATISTICS app.pair (mcv) ON id, email FROM app.people__history',
    ANALYZE,
  );
  expect((await markedFiles()).length).toBeGreaterThanOrEqual(10);

  expect(await vacuum()).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
  await loadPerson(target, newMark());
  await run(url, ANALYZE);
});

ownServerTest('the bytes of a redacted column leave', async () => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase();
  await target.load(people.records([...others, { ...person(mark), id: 'kept' }]));
  await run(url, ANALYZE);
  expect(await vacuum({ set: ['email', 'bio'] })).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest('the bytes leave partitions, also one that is then empty', async () => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase();
  await run(
    url,
    'CREATE SCHEMA app',
    'CREATE TABLE app.people (id text PRIMARY KEY) PARTITION BY RANGE (id)',
    "CREATE TABLE app.early PARTITION OF app.people FOR VALUES FROM (MINVALUE) TO ('z')",
    'CREATE TABLE app.late PARTITION OF app.people DEFAULT',
  );
  await loadPerson(target, mark);
  await run(url, ANALYZE);
  expect(await vacuum()).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest("the database's owner needs no superuser", async () => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase('owner');
  await loadPerson(target, mark);
  await run(url, 'ANALYZE app.people, app.people__history');
  expect(await vacuum()).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest('another role is told what stays, and a superuser finishes with the same command', async () => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase('loader');
  await loadPerson(target, mark);
  await run(url, ANALYZE);
  expect(await markedFiles()).not.toStrictEqual([]);

  expect(await vacuum()).toStrictEqual([
    expect.stringContaining('samples of _scd.rejects, which is now empty'),
    expect.stringContaining('samples in pg_statistic, because only its owner'),
    expect.stringContaining('samples in pg_statistic_ext_data, because only its owner'),
  ]);
  expect(await vacuum({ settings: { database_url: url } })).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest.each([
  [
    'an older snapshot',
    'BEGIN ISOLATION LEVEL REPEATABLE READ',
    'SELECT 1',
    /^all of them, .* open transaction \(process \d+\)/,
  ],
  ['a lock', 'BEGIN', 'LOCK app.people IN ACCESS SHARE MODE', /^those in app.people, .* holds a lock/],
])('an open transaction with %s is named, and the same command works once it ends', async (_, begin, hold, why) => {
  const { url, target, mark, vacuum, markedFiles } = await newDatabase('owner', { lock_timeout: 0.1 });
  await loadPerson(target, mark);
  const reader = await openSession(serverSettings(url));
  try {
    await reader.together([sql.raw(begin), sql.raw(hold)]);
    expect(await vacuum()).toStrictEqual([expect.stringMatching(why)]);
  } finally {
    await reader.close();
  }
  expect(await markedFiles()).not.toStrictEqual([]);
  expect(await vacuum()).toStrictEqual([]);
  expect(await markedFiles()).toStrictEqual([]);
});

ownServerTest("no file and no log has a child's key or value, after an erasure or after a later load", async () => {
  const {
    url,
    target,
    mark,
    markedFiles: files,
  } = await newDatabase('postgres', {
    streams: { orders: { belongs_to: { people: 'person' } }, lines: { belongs_to: { orders: 'of' } } },
  });
  const later = newMark();
  const orders = stream('orders', { id: text, person: text });
  const lines = stream('lines', { id: text, of: text });
  const purchase = (word, owner) => [
    ...lines.records([{ id: `${word}-line`, of: `${word}-order` }]),
    ...orders.records([{ id: `${word}-order`, person: owner }]),
  ];
  await target.load([
    ...people.records([...others, person(mark)]),
    ...purchase('other', 'other-1'),
    ...purchase(mark, `${mark}-id`),
  ]);
  await run(url, 'ANALYZE');
  expect(await files(`${mark}-line`)).not.toStrictEqual([]);

  const whom = { key: `id=${mark}-id`, vacuum: true };
  expect(await erase(target, 'people', whom)).toStrictEqual([]);
  expect(await files(mark)).toStrictEqual([]);
  await target.load(purchase(later, `${mark}-id`));
  expect(await erase(target, 'people', whom)).toStrictEqual([]);
  expect([await files(mark), await files(later)]).toStrictEqual([[], []]);
  expect(log()).not.toMatch(new RegExp(`${mark}|${later}`));
});
