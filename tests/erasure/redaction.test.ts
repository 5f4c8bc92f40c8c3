import { boolean, dateTime, integer, object, stream, text } from '../support/singer.js';
import { MONDAY, THURSDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';
import { ONE, ONE_LATER, TWO_LATER, KEEP_REJECTS } from './support.js';
import { brokenInvariants, column, erase, live, rejected, users, withHistory } from './support.js';

const versionsOfOne = (target) =>
  target.sql(
    'SELECT email, plan, _sdc_is_deleted FROM users__history WHERE id = 1 ORDER BY _sdc_valid_from, _sdc_revision',
  );

test('every version is overwritten, the invariants hold, and a replay opens none', async () => {
  const target = await withHistory();
  const before = await target.rows('users__history', 'id, _sdc_valid_from');
  expect(await erase(target, 'users', { key: 'id=1', set: 'email=gone' })).toMatchObject({ rows: 1, versions: 2 });
  const { streams } = await target.load(users.refresh(1, [ONE_LATER, TWO_LATER]), { at: WEDNESDAY });

  expect(streams).toMatchObject([{ redacted: 1, unchanged: 2 }]);
  expect(await target.rows('users')).toStrictEqual([live({ ...ONE_LATER, email: 'gone' }), live(TWO_LATER)]);
  expect(await target.rows('users__history', 'id, _sdc_valid_from')).toStrictEqual(
    before.map((version) => (version.id === 1 ? { ...version, email: 'gone' } : version)),
  );
  expect(await brokenInvariants(target, 'users')).toStrictEqual([]);
});

test('redactions add up, and the later value of a column wins', async () => {
  const target = await withHistory();
  await erase(target, 'users', { key: 'id=1', set: ['email=gone', 'plan=hidden'] });
  await erase(target, 'users', { key: 'id=1', set: 'email' });
  await target.load(users.records([ONE]));
  expect(await versionsOfOne(target)).toStrictEqual(Array(2).fill([null, 'hidden', 'f']));
});

test.each([
  ['before', ['email', []]],
  ['after', [[], 'email']],
])('a redaction %s an erasure does not let the key back in', async (_, sets) => {
  const target = await withHistory();
  for (const set of sets) await erase(target, 'users', { key: 'id=1', set });
  expect((await target.load(users.records([ONE]))).streams).toMatchObject([{ erased: 1, inserted: 0 }]);
});

test('partial records and deletes are redacted, and keep what they omit', async () => {
  const target = await withHistory({ missing_fields: 'keep' });
  await erase(target, 'users', { key: 'id=1', set: 'email=gone' });
  const records = [
    { id: 1, email: ONE.email },
    { id: 1, plan: 'team' },
    { id: 1, email: ONE.email, _sdc_deleted_at: THURSDAY },
  ];
  await target.load(users.records(records), { at: WEDNESDAY });

  expect(await versionsOfOne(target)).toStrictEqual([
    ['gone', 'free', 'f'],
    ['gone', 'paid', 'f'],
    ['gone', 'team', 'f'],
    ['gone', 'team', 't'],
  ]);
});

test('a late record is redacted too', async () => {
  const dated = stream('users', { id: integer, email: text, at: dateTime });
  const target = freshTarget({ load_method: 'scd2', history: { updated_at: 'at' } });
  await target.load(dated.records([{ id: 1, email: ONE.email, at: TUESDAY }]));
  await erase(target, 'users', { key: 'id=1', set: 'email' });
  const { streams } = await target.load(dated.records([{ id: 1, email: ONE.email, at: MONDAY }]));

  expect(streams).toMatchObject([{ late: 1, redacted: 1 }]);
  expect(await column(target, 'SELECT DISTINCT email FROM users__history')).toStrictEqual([null]);
});

test("a redacted key's rejects go, and no invalid record of it is stored", async () => {
  const target = await withHistory(KEEP_REJECTS);
  const invalid = users.records([
    { ...ONE, plan: 5 },
    { ...ONE, plan: 'banned' },
  ]);
  await target.sql("ALTER TABLE users ADD CHECK (plan <> 'banned')");
  await target.load(invalid);
  expect(await erase(target, 'users', { key: 'id=1', set: 'email' })).toMatchObject({ rejects: 2 });
  const { streams, logs } = await target.load(invalid);

  expect(streams).toMatchObject([{ rejected: 2 }]);
  expect(logs.join()).not.toContain('one@');
  expect(await rejected(target)).toStrictEqual([]);
});

test('a replacement of any type need not fit the SCHEMA, and equals itself in a replay', async () => {
  const tags = { type: 'array', items: text };
  const email = { type: 'string', pattern: '@' };
  const rich = stream('users', {
    id: integer,
    email,
    age: integer,
    vip: boolean,
    seen: dateTime,
    doc: object,
    extra: object,
    tags,
  });
  const records = rich.records([
    { id: 1, email: ONE.email, age: 3, vip: true, seen: MONDAY, doc: { a: 1 }, extra: {}, tags: ['a'] },
  ]);
  const target = freshTarget({ load_method: 'scd2' });
  await target.load(records);
  const set = ['email=-', 'age=0.0', 'vip=false', 'seen=2025-06-03', 'doc={"b":[]}', 'extra=null', 'tags=["x y"]'];
  await erase(target, 'users', { key: 'id=1', set });

  expect((await target.load(records)).streams).toMatchObject([{ redacted: 1, unchanged: 1 }]);
  expect(await target.rows('users')).toStrictEqual([
    live({ id: 1, email: '-', age: 0, vip: false, seen: TUESDAY, doc: { b: [] }, extra: null, tags: ['x y'] }),
  ]);
});

test('a flattened field finds rows and rejects, and is redacted on arrival', async () => {
  const nested = stream('users', { id: integer, home: { ...object, properties: { city: text, floor: integer } } });
  const records = nested.records([{ id: 1, home: { city: 'Oslo', floor: 2 } }, { home: { city: 'Oslo' } }]);
  const target = freshTarget({ flattening_enabled: true, flattening_max_depth: 1, ...KEEP_REJECTS });
  await target.load(records);

  expect(await erase(target, 'users', { where: 'home__city=Oslo', set: 'home__city' })).toMatchObject({
    rows: 1,
    rejects: 1,
  });
  await target.load(records);
  expect(await target.rows('users')).toStrictEqual([live({ id: 1, home__city: null, home__floor: 2 })]);
});

const FLAT = { flattening_enabled: true, flattening_max_depth: 1 };

test.each([
  ['begins', {}, 'address={}', FLAT, { address: {}, address__city: null }],
  ['ends', FLAT, 'address__city=x', {}, { address: null, address__city: 'x' }],
  [
    'renames',
    FLAT,
    'address__city=x',
    { ...FLAT, flattening_max_key_length: 12 },
    { address__city: 'x', add__city: 'x' },
  ],
])('a redacted value stays out when flattening %s', async (_, before, set, after, columns) => {
  const target = freshTarget();
  const homes = stream('homes', { id: integer, address: { type: 'object', properties: { city: text } } });
  const messages = homes.records([{ id: 1, address: { city: 'Oslo' } }]);
  await target.load(messages, { settings: before });
  await erase(target, 'homes', { key: 'id=1', set });
  await target.load(messages, { settings: after });
  expect(await target.rows('homes')).toStrictEqual([live({ id: 1, ...columns })]);
});

test("a user's own column is overwritten where it exists", async () => {
  const target = await withHistory();
  await target.sql("ALTER TABLE users ADD note text DEFAULT 'private'");
  expect(await erase(target, 'users', { key: 'id=1', set: 'note' })).toMatchObject({ rows: 1, versions: 0 });
  await target.load(users.records([ONE]));
  expect(await target.rows('users')).toStrictEqual([
    live({ ...ONE, note: null }),
    live({ ...TWO_LATER, note: 'private' }),
  ]);
});

test.each(['id', 'at', 'gone', 'region', '_sdc_deleted_at'])('%s cannot be overwritten', async (set) => {
  const target = freshTarget({
    load_method: 'scd2',
    history: { updated_at: 'at' },
    streams: { users: { deleted_at_field: 'gone', refresh_scope: ['region'] } },
  });
  await target.load(stream('users', { id: integer, at: dateTime, gone: boolean, region: text }).records([]));
  await expect(erase(target, 'users', { key: 'id=1', set })).rejects.toThrow('cannot be overwritten');
});

test('a redacted column cannot become the scope, where its rows would delete each other', async () => {
  const target = freshTarget({ max_delete_ratio: 1 });
  await target.load(users.records([ONE, TWO_LATER]));
  await erase(target, 'users', { key: ['id=1', 'id=2'], set: 'plan' });

  await expect(target.load(users.refresh(1, [ONE]), { settings: { refresh_scope: ['plan'] } })).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringContaining('Take it out of refresh_scope'),
  });
  expect(await target.rows('users')).toStrictEqual([ONE, TWO_LATER].map((row) => live({ ...row, plan: null })));
});
