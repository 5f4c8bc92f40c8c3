import { integer, number, span, stream, text } from '../support/singer.js';
import { MONDAY, THURSDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';
import {
  byId,
  citusTest,
  crowd,
  distributeByHand,
  distribution,
  expectSameAsLocal,
  localTarget,
  stamped,
  user,
  users,
} from './support.js';

const scd2 = { load_method: 'scd2' };
const ALL_OF_IT = { users: 'id', users__history: 'id', scd_fingerprints_1: 'c0', scd_held_1: 'c0' };

/** Loads a table with history and fingerprints, and holds the deletes of 1 and 2. */
async function withHold(target) {
  await target.load(users.refresh(1, crowd()), { at: MONDAY });
  const settings = { full_refresh: true, require_confirmation: true, pipeline: 'default' };
  await target.load(users.records(crowd().slice(2)), { at: TUESDAY, settings });
  return target;
}

const versionsOf = (target, id) =>
  target.sql(`
    SELECT name, _sdc_valid_from::date, _sdc_is_deleted FROM users__history WHERE id = ${id}
    ORDER BY _sdc_valid_from, _sdc_revision`);
const DELETED_ON_TUESDAY = [
  ['a', '2025-06-02', 'f'],
  ['a', '2025-06-03', 't'],
];

describe('distribute_by', () => {
  citusTest('colocates the table, its history, its fingerprints and its hold', async () => {
    expect(await distribution(await withHold(localTarget({ ...scd2, ...byId })))).toEqual(ALL_OF_IT);
  });

  citusTest('moves a loaded table and all that is beside it, and leaves no copy on the coordinator', async () => {
    const target = await withHold(localTarget(scd2));
    await target.load(users.records([user(2), user(3, 'b')]), { at: WEDNESDAY, settings: byId });

    expect(await distribution(target)).toEqual({ users: 'id', users__history: 'id', scd_held_1: 'c0' });
    const sizes = ['users', 'users__history', 'scd_held_1'].map((table) => `pg_relation_size('${table}')`);
    expect(await target.sql(`SELECT ${sizes.join()}`)).toEqual([['0', '0', '0']]);
    await target.printed(['finalize', '--run', '2']);
    expect(await stamped(target)).toEqual([1]);
    expect(await versionsOf(target, 3)).toEqual([
      ['a', '2025-06-02', 'f'],
      ['b', '2025-06-04', 'f'],
    ]);
  });

  citusTest('may name any part of a composite key, which a refresh_scope may share', async () => {
    const lines = stream('lines', { shop: text, n: integer, item: text }, { key: ['n', 'shop'] });
    const line = (shop, n, item = 'x') => ({ shop, n, item });
    const target = localTarget({ ...scd2, streams: { lines: { distribute_by: 'shop', refresh_scope: ['shop'] } } });
    await target.load(lines.refresh(1, [line('a', 1), line('a', 2), line('b', 1)]), { at: MONDAY });
    await target.load(lines.refresh(2, [line('a', 1, 'y')]), { at: TUESDAY });

    expect(await distribution(target)).toEqual({ lines: 'shop', lines__history: 'shop' });
    expect(await target.rows('lines', 'shop, n')).toEqual([
      { ...line('a', 1, 'y'), _sdc_deleted_at: null },
      { ...line('a', 2), _sdc_deleted_at: TUESDAY },
      { ...line('b', 1), _sdc_deleted_at: null },
    ]);
  });

  citusTest('outside the key is refused before any write', async () => {
    const target = localTarget({ streams: { users: { distribute_by: 'team' } } });
    await expect(target.load(users.records([user(1)]))).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringContaining('distribute_by names team, which is not in its key (id)'),
    });
    expect(await target.sql(`SELECT to_regclass('users')`)).toEqual([[null]]);
  });

  citusTest('may name a column with a collation of its own, beside a table without one', async () => {
    const target = localTarget({ streams: { '*': { distribute_by: 'id' } } });
    await target.createSchema('CREATE TABLE codes (id text COLLATE "C" PRIMARY KEY)');
    await target.load(['plain', 'codes'].flatMap((name) => stream(name, { id: text }).records([{ id: 'a' }])));
    const shards = `SELECT count(*) > 1 FROM pg_dist_shard WHERE logicalrelid = 'codes'::regclass`;
    expect(await target.sql(shards)).toEqual([['t']]);
    expect(await target.rows('codes')).toEqual([{ id: 'a', _sdc_deleted_at: null }]);
  });

  citusTest('is refused if the table is distributed by another column', async () => {
    const target = localTarget({ streams: { users: { key_properties: ['id', 'team'], distribute_by: 'id' } } });
    await target.load(users.records([user(1)]));
    const settings = { streams: { users: { key_properties: ['id', 'team'], distribute_by: 'team' } } };
    await expect(target.load(users.records([user(2)]), { settings })).rejects.toThrow('is distributed by id');
  });

  citusTest('works for a role that owns nothing but its schemas', async () => {
    const target = localTarget({ ...scd2, ...byId });
    const role = target.schema;
    await target.sql(
      `CREATE ROLE ${role} LOGIN PASSWORD '${role}'`,
      ...[target.schema, target.metadataSchema].map((schema) => `CREATE SCHEMA ${schema} AUTHORIZATION ${role}`),
    );
    const url = Object.assign(new URL(target.config().database_url), { username: role, password: role });
    target.settings.database_url = url.href;
    await (await withHold(target)).printed(['finalize']);
    expect(await stamped(target)).toEqual([1, 2]);
  });
});

describe('a table that the user distributed', () => {
  citusTest('before the first load needs no setting, and keeps its number of shards', async () => {
    const target = localTarget(scd2);
    await target.createSchema('CREATE TABLE users (id bigint PRIMARY KEY)');
    await distributeByHand(target, 'users', `'id', shard_count => 3`);
    expect(await distribution(await withHold(target))).toEqual(ALL_OF_IT);
    expect(
      await target.sql(`SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'users__history'::regclass`),
    ).toEqual([['3']]);
  });

  const changes = {
    distributed: [{}, [`create_distributed_table('users', 'id')`]],
    'given more shards, with its history': [
      byId,
      [
        `alter_distributed_table('users', shard_count => 5, cascade_to_colocated => false)`,
        `alter_distributed_table('users__history', colocate_with => 'users')`,
      ],
    ],
    'undistributed, with its history': [byId, [`undistribute_table('users')`, `undistribute_table('users__history')`]],
  };

  async function changedByHand(change) {
    const [settings, calls] = changes[change];
    const target = await withHold(localTarget({ ...scd2, ...settings }));
    await target.sql(...calls.map((call) => `SELECT ${call}`));
    target.settings = scd2;
    return target;
  }

  citusTest.each(Object.keys(changes))('and that was %s since its last load is loaded', async (change) => {
    const target = await changedByHand(change);
    const { streams } = await target.load(users.refresh(2, crowd().slice(1)), { at: TUESDAY });
    expect(streams).toMatchObject([{ unchanged: 1099, deleted: 1 }]);
    expect(await versionsOf(target, 1)).toEqual(DELETED_ON_TUESDAY);
    expect(Object.keys(await distribution(target))).toHaveLength(change.startsWith('un') ? 0 : 3);
  });

  citusTest.each(Object.keys(changes))('and that was %s since its hold is finalized', async (change) => {
    const target = await changedByHand(change);
    expect(await target.printed(['status'])).toMatchObject([{ live: 1100, held: 2 }]);
    await target.printed(['verify']);
    await target.printed(['finalize']);
    expect(await stamped(target)).toEqual([1, 2]);
    expect(await versionsOf(target, 1)).toEqual(DELETED_ON_TUESDAY);
  });

  citusTest('since its last load can be erased from', async () => {
    const target = await changedByHand('distributed');
    const counts = await target.printed(['erase', 'users', '--key', 'id=1', '--yes']);
    expect(counts).toMatchObject([{ keys: 1, rows: 1, versions: 1 }]);
    expect(await target.sql('SELECT c0 FROM scd_held_1')).toEqual([['2']]);
    expect(await versionsOf(target, 1)).toEqual([]);
  });

  citusTest('since its last load can be migrated', async () => {
    const target = localTarget({ ...scd2, history: { hard_deletes: 'ignore' } });
    await target.load(users.refresh(1, [user(1), user(2)]), { at: MONDAY });
    await target.load(users.refresh(2, [user(2)]), { at: TUESDAY });
    await distributeByHand(target);
    await target.printed(['migrate', 'users', '--hard-deletes', 'new_record']);
    expect(await versionsOf(target, 1)).toEqual(DELETED_ON_TUESDAY);
  });

  citusTest('apart from its history stops the load, with the statement that mends it', async () => {
    const target = localTarget(scd2);
    await target.load(users.records([user(1)]), { at: MONDAY });
    await distributeByHand(target);
    await distributeByHand(target, 'users__history', `'id', colocate_with => 'none'`);
    const error = await target.load(users.records([user(1, 'b')]), { at: TUESDAY }).catch((thrown) => thrown);
    expect(error).toMatchObject({ exitCode: 2, message: expect.stringContaining('is not colocated') });

    await target.sql(/SELECT .*\)/.exec(error.message)[0]);
    await target.load(users.records([user(1, 'b')]), { at: TUESDAY });
    expect(await versionsOf(target, 1)).toHaveLength(2);
  });

  citusTest('and then dropped is made again beside its history', async () => {
    const target = localTarget(scd2);
    await target.createSchema('CREATE TABLE users (id bigint PRIMARY KEY)');
    await distributeByHand(target, 'users', `'id', shard_count => 3`);
    await target.load(users.records([user(1)]), { at: MONDAY });
    await target.sql('DROP TABLE users');
    await target.load(users.records([user(1, 'b')]), { at: TUESDAY });
    expect(await distribution(target)).toEqual({ users: 'id', users__history: 'id' });
    expect(await versionsOf(target, 1)).toHaveLength(2);
  });

  const codes = stream('codes', { id: text, name: text });
  citusTest.each([
    ['varchar(5)', []],
    ['text COLLATE "C"', []],
    ['code', [`CREATE DOMAIN code AS text CHECK (VALUE <> '')`]],
    ['letter', [`CREATE TYPE letter AS ENUM ('a', 'b', 'c')`]],
  ])('by a column of type %s is loaded', async (type, statements) => {
    const target = localTarget(scd2);
    await target.createSchema(...statements, `CREATE TABLE codes (id ${type} PRIMARY KEY)`);
    await distributeByHand(target, 'codes', `'id', colocate_with => 'none'`);
    await target.load(codes.refresh(1, [{ id: 'a' }, { id: 'b' }]), { at: MONDAY });
    await target.load(codes.refresh(2, [{ id: 'a', name: 'x' }, { id: 'c' }]), { at: TUESDAY });
    expect(await target.rows('codes')).toEqual([
      { id: 'a', name: 'x', _sdc_deleted_at: null },
      { id: 'b', name: null, _sdc_deleted_at: TUESDAY },
      { id: 'c', name: null, _sdc_deleted_at: null },
    ]);
    expect(await distribution(target)).toEqual({ codes: 'id', codes__history: 'id' });
  });

  citusTest('by a type that the loader cannot stage is refused', async () => {
    const target = localTarget();
    await target.createSchema('CREATE TABLE codes (id inet PRIMARY KEY)');
    await distributeByHand(target, 'codes');
    await expect(target.load(codes.records([{ id: '192.0.2.1' }]))).rejects.toThrow('by id, of type inet');
  });

  citusTest.each([
    ['by a column of a stream with no key', `create_distributed_table('events', 'shop')`],
    ['as a reference table', `create_reference_table('events')`],
  ])('%s is refreshed and erased from', async (_, call) => {
    const events = stream('events', { shop: text, n: integer }, { key: [] });
    const event = (shop, n) => ({ shop, n });
    const target = localTarget({ refresh_scope: ['n'], max_delete_ratio: 1 });
    await target.createSchema('CREATE TABLE events (shop text)', `SELECT ${call}`);
    await target.load(events.refresh(1, [event('a', 1), event('b', 2), event('c', 3)]), { at: MONDAY });
    await target.load(events.refresh(2, [event('d', 1)]), { at: TUESDAY });
    await target.printed(['erase', 'events', '--where', 'n=3', '--yes']);
    expect(await target.sql('SELECT shop, n, _sdc_deleted_at::date FROM events ORDER BY shop')).toEqual([
      ['a', '1', '2025-06-03'],
      ['b', '2', null],
      ['d', '1', null],
    ]);
  });

  citusTest('outside the key of an append-only stream is appended to and erased from', async () => {
    const target = localTarget({ load_method: 'append-only' });
    await target.createSchema('CREATE TABLE users (team text)');
    await distributeByHand(target, 'users', `'team'`);
    await target.load(users.records([user(1), user(1, 'b'), user(2), user(2)]));
    await target.printed(['erase', 'users', '--where', 'name=b', '--yes']);
    expect(await target.sql('SELECT id, name FROM users')).toEqual(Array(2).fill(['2', 'a']));
  });

  citusTest('as a reference table is merged into', async () => {
    const target = localTarget(scd2);
    await target.createSchema('CREATE TABLE users (id bigint PRIMARY KEY)', `SELECT create_reference_table('users')`);
    await (await withHold(target)).printed(['finalize']);
    await target.load(users.records([user(3, 'b')]), { at: WEDNESDAY });
    await target.printed(['erase', 'users', '--key', 'id=2', '--yes']);
    await target.printed(['erase', 'users', '--key', 'id=2', '--check']);
    expect(await stamped(target)).toEqual([1]);
    expect(await versionsOf(target, 1)).toEqual(DELETED_ON_TUESDAY);
    expect(await versionsOf(target, 2)).toEqual([]);
    expect(await versionsOf(target, 3)).toHaveLength(2);
    expect(await distribution(target)).toEqual({ users: null, users__history: null });
  });

  const table = 'CREATE TABLE users (id bigint PRIMARY KEY, team text)';
  const distribute = `SELECT create_distributed_table('users', 'id')`;
  const teams = [
    `CREATE TABLE teams AS SELECT unnest(ARRAY['t0', 't1']) AS name`,
    'ALTER TABLE teams ADD PRIMARY KEY (name)',
    `SELECT create_reference_table('teams')`,
    'ALTER TABLE users ADD FOREIGN KEY (team) REFERENCES teams',
  ];
  citusTest.each([
    ['with a foreign key to a reference table', [table, distribute, ...teams]],
    ['only by such a foreign key, which leaves it on the coordinator,', [table, ...teams]],
    [
      'and partitioned',
      [
        `${table} PARTITION BY RANGE (id)`,
        'CREATE TABLE low PARTITION OF users FOR VALUES FROM (0) TO (500)',
        'CREATE TABLE high PARTITION OF users DEFAULT',
        distribute,
      ],
    ],
  ])('%s is refreshed', async (_, statements) => {
    const target = localTarget(scd2);
    await target.createSchema(...statements);
    await target.load(users.refresh(1, crowd()), { at: MONDAY });
    await target.load(users.refresh(2, crowd('b').slice(1)), { at: TUESDAY });
    expect(await stamped(target)).toEqual([1]);
    expect(await versionsOf(target, 1)).toEqual(DELETED_ON_TUESDAY);
    expect(await versionsOf(target, 1000)).toHaveLength(2);
  });

  citusTest('keeps the columns and views that the user adds', async () => {
    const target = localTarget({ ...scd2, ...byId });
    await target.load(users.refresh(1, [user(1), user(2)]), { at: MONDAY });
    await target.sql(
      `ALTER TABLE users ADD note text DEFAULT 'new'`,
      'ALTER TABLE users ADD seen_at timestamptz DEFAULT now()',
      'ALTER TABLE users ADD loud text GENERATED ALWAYS AS (upper(name)) STORED',
      `UPDATE users SET note = 'mine'`,
      'CREATE VIEW live AS SELECT id, loud, note FROM users WHERE _sdc_deleted_at IS NULL AND seen_at IS NOT NULL',
    );
    await target.load(users.refresh(2, [user(1, 'b'), user(3, 'c')]), { at: TUESDAY });
    expect(await target.sql('SELECT * FROM live ORDER BY id')).toEqual([
      ['1', 'B', 'mine'],
      ['3', 'C', 'new'],
    ]);
  });

  citusTest(
    'with a check that raises on a worker has the row rejected, and its value kept out of the log',
    async () => {
      const target = localTarget({ on_invalid_record: 'reject' });
      await target.createSchema(
        `CREATE FUNCTION fits(name text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
         IF name <> 'a' THEN RAISE invalid_name USING MESSAGE = name; END IF;
         RETURN true;
       END $$`,
        'CREATE TABLE users (id bigint PRIMARY KEY, name text CHECK (fits(name)))',
        distribute,
      );
      const { streams, logs } = await target.load(users.records([user(1), user(2, 'private')]));
      expect(streams).toMatchObject([{ inserted: 1, rejected: 1 }]);
      expect(logs.join()).not.toContain('private');
    },
  );

  citusTest('with its whole schema is refused before any write', async () => {
    const target = localTarget(scd2);
    await target.createSchema(`SELECT citus_schema_distribute('${target.schema}')`);
    await expect(target.load(users.records([user(1)]))).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringContaining('cannot be loaded as a single shard'),
    });
    expect(await target.sql(`SELECT to_regclass('users')`)).toEqual([[null]]);
  });
});

describe('widening', () => {
  citusTest('of other columns, in the key or not, gives what it gives on one server', async () => {
    const shaped = (type) => stream('lines', { id: integer, n: type, amount: type }, { key: ['id', 'n'] });
    const rows = span(1, 5).map((id) => ({ id, n: id, amount: id }));
    await expectSameAsLocal({ ...scd2, pipeline: 'default' }, async (target) => {
      await target.load(shaped(integer).refresh(1, rows), { at: MONDAY });
      const settings = { full_refresh: true, require_confirmation: true };
      await target.load(shaped(integer).records(rows.slice(1)), { at: TUESDAY, settings });
      await target.load(shaped(number).records([{ id: 2, n: 2, amount: 0.5 }]), { at: WEDNESDAY });
      await target.load(shaped(text).records([{ id: 3, n: '3', amount: 'x' }]), { at: THURSDAY });
      await target.printed(['finalize', '--run', '2']);
      return [await target.rows('lines'), await target.rows('lines__history', 'id, _sdc_valid_from')];
    });
  });

  citusTest('of the distribution column stops before any write, with the statements that allow it', async () => {
    const target = await withHold(freshTarget(scd2));
    const byText = stream('users', { ...users.schema.schema.properties, id: text, extra: text });
    const load = () => target.load(byText.records([{ id: 'x' }]), { at: WEDNESDAY });
    const error = await load().catch((thrown) => thrown);
    expect(error).toMatchObject({
      exitCode: 2,
      message: expect.stringContaining(
        'must widen id from bigint to text, but Citus cannot alter a distribution column',
      ),
    });
    expect((await target.rows('users'))[0]).not.toHaveProperty('extra');

    await target.sql(...error.message.match(/SELECT .*?\)/g));
    await load();
    await target.printed(['finalize', '--run', '2']);
    expect(await stamped(target)).toEqual([1, 2]);
    expect(await distribution(target)).toEqual({ users: 'id', users__history: 'id' });
  });
});
