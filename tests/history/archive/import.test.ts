import { SHORTCUT_NAMES } from '../../../src/config/shortcuts.js';
import { asOf, diff, importHistory, prune, runs, undo } from '../../../src/index.js';
import { sql } from '../../../src/postgres/sql.js';
import { openSession, ownServerTest, serverSettings } from '../../support/database.js';
import { startPostgres } from '../../support/postgres.js';
import { integer, span, stream, text } from '../../support/singer.js';
import { FRIDAY, MONDAY, THURSDAY, TUESDAY, WEDNESDAY } from '../../support/target.js';
import { ADA, BOB, CY, HistoryTarget, MODES, tombstone, users, version } from '../support.js';

const [AVA, ROB] = [
  { id: 1, name: 'Ava' },
  { id: 2, name: 'Rob' },
];
const refusal = (words) => ({ exitCode: 2, message: expect.stringContaining(words) });
const DATED = 'dbt_valid_from timestamptz, dbt_valid_to timestamptz';

/** Our history begins on Thursday. Before that, Ada was Ava on Monday, Bob was Rob throughout, and Cy left on Wednesday. */
async function cutOver(history) {
  const target = new HistoryTarget(history);
  await target.load(users.refresh(1, [ADA, BOB]), { at: THURSDAY });
  await target.sql(
    `CREATE TABLE old (id integer, name text, ${DATED})`,
    `INSERT INTO old VALUES (1, 'Ava', '${MONDAY}', '${TUESDAY}'), (1, 'Ada', '${TUESDAY}', NULL),
       (2, 'Rob', '${MONDAY}', NULL), (3, 'Cy', '${MONDAY}', '${WEDNESDAY}')`,
  );
  return target;
}

const importOld = (target, options) => target.call(importHistory, { from: 'old', ...options });

test.each(MODES)('under %s a dry run counts the same, and a second import changes nothing', async (hard_deletes) => {
  const target = await cutOver({ hard_deletes, valid_to_current: '9999-12-31', column_names: { valid_to: 'until' } });
  const before = await target.everything();
  const counted = await importOld(target, { dryRun: true });
  expect(await target.everything()).toStrictEqual(before);
  expect(await importOld(target)).toStrictEqual(counted);
  expect(counted).toStrictEqual({
    table: `${target.schema}.users`,
    from: `${target.schema}.old`,
    tool: 'dbt',
    columns_matched: ['id', 'name'],
    columns_added: [],
    columns_missing: [],
    columns_left_out: [],
    versions_read: 4,
    ...{ doubled: 0, overlapping: 0, backward: 0, undated: 0, erased: 0, redacted: 0 },
    versions_added: 3,
    tombstones_added: hard_deletes === 'new_record' ? 1 : 0,
    versions_extended: 1,
  });
  const after = await target.everything();
  expect(after.rows).toStrictEqual(before.rows);
  expect(await target.broken()).toStrictEqual({});
  expect(await importOld(target)).toMatchObject({ versions_added: 0, tombstones_added: 0, versions_extended: 0 });
  expect(await target.everything()).toStrictEqual(after);
});

test.each(['new_record', 'invalidate'])(
  'under %s each reader of the feed gets an imported version once',
  async (mode) => {
    const target = await cutOver({ hard_deletes: mode });
    const entry = ({ id, name }, time, deleted = null) => [
      String(id),
      name,
      `${time.slice(0, 10)} 00:00:00+00`,
      deleted,
    ];
    const imported = [
      entry(AVA, MONDAY),
      entry(ROB, MONDAY),
      entry(CY, MONDAY),
      entry(ADA, TUESDAY),
      entry(CY, WEDNESDAY, 't'),
    ];
    const follow = target.follower();
    await follow();
    await importOld(target);
    expect(await follow()).toStrictEqual(imported);
    await importOld(target);
    expect(await follow()).toStrictEqual([]);
    expect((await target.feed(0)).entries).toStrictEqual([...imported, entry(BOB, THURSDAY)]);
  },
);

test('it is a logged run, before which nothing can be undone and after which all can', async () => {
  const target = await cutOver();
  const { run: earlier } = await target.load(users.records([AVA]), { at: FRIDAY });
  const changed = await target.read(diff, { run: earlier });
  await importOld(target);
  expect(await target.read(runs, { limit: 1 })).toMatchObject([{ command: 'import-history', result: 'done' }]);
  expect(await target.read(diff, { run: earlier })).toStrictEqual(changed);
  await expect(target.call(undo, { run: earlier })).rejects.toMatchObject(refusal('precedes the last import-history'));

  const imported = await target.versions();
  const { run } = await target.load(users.records([ROB]), { at: FRIDAY });
  await importOld(target);
  await target.call(undo, { run });
  expect(await target.versions()).toStrictEqual(imported);
});

test('ours wins where both cover a time, and a key that we lack stays open until a full refresh lacks it', async () => {
  const target = new HistoryTarget();
  await target.load(users.refresh(1, [ADA]), { at: TUESDAY });
  await target.sql(
    `CREATE TABLE old (id integer, name text, ${DATED})`,
    `INSERT INTO old VALUES (1, 'Ava', '${MONDAY}', '${WEDNESDAY}'), (1, 'Eva', '${WEDNESDAY}', NULL),
       (2, 'Bob', '${MONDAY}', NULL), (3, 'Cy', '${MONDAY}', NULL)`,
  );
  await importOld(target);
  expect(await target.read(asOf, { time: THURSDAY })).toStrictEqual([ADA, BOB, CY]);
  await target.load(users.refresh(2, [ADA, BOB]), { at: FRIDAY });
  expect(await target.versions()).toStrictEqual([
    version(AVA, MONDAY, TUESDAY),
    version(ADA, TUESDAY),
    version(BOB, MONDAY),
    version(CY, MONDAY, FRIDAY),
    tombstone(CY, FRIDAY),
  ]);
  expect(await target.rows('users')).toMatchObject([ADA, BOB]);
  expect(await target.broken()).toStrictEqual({});
});

test('no version goes before the prune limit, and none that was pruned comes back', async () => {
  const target = await cutOver({ hard_deletes: 'invalidate' });
  await target.call(prune, { before: TUESDAY });
  await importOld(target);
  expect(await target.versions()).toStrictEqual([
    version(ADA, TUESDAY),
    version(ROB, TUESDAY, THURSDAY),
    version(BOB, THURSDAY),
    version(CY, TUESDAY, WEDNESDAY),
  ]);

  // Bob's version is still open in the old table.
  await target.load(users.refresh(2, [ADA]), { at: FRIDAY, settings: { hard_delete: true } });
  await target.call(prune, { before: FRIDAY });
  await importOld(target);
  expect(await target.versions()).toStrictEqual([version(ADA, TUESDAY)]);
});

test("a column that only the old table has is kept, and a loader's mark of a deleted row is a delete", async () => {
  const target = new HistoryTarget();
  await target.load(users.refresh(1, [ADA]), { at: THURSDAY });
  await target.sql(
    `CREATE TABLE old ("ID" integer, "Nick name" text, _sdc_batched_at timestamp, _sdc_deleted_at timestamp, a date, b date)`,
    `INSERT INTO old VALUES (1, 'A', now(), NULL, '2025-06-02', '2025-06-03'), (1, 'A', now(), now(), '2025-06-03', NULL)`,
  );
  expect(await importOld(target, { validFrom: 'a', validTo: 'b', timeZone: 'Europe/Berlin' })).toMatchObject({
    tool: 'other',
    columns_matched: ['ID -> id'],
    columns_added: ['Nick name'],
    columns_missing: ['name'],
    columns_left_out: ['_sdc_batched_at'],
  });
  const nicknamed = stream('users', { id: integer, name: text, 'Nick name': text });
  await target.load(nicknamed.records([{ ...ADA, 'Nick name': 'B' }]), { at: FRIDAY });
  const old = { id: 1, name: null, 'Nick name': 'A' };
  expect(await target.versions()).toStrictEqual([
    version(old, '2025-06-01T22:00:00+00:00', '2025-06-02T22:00:00+00:00'),
    tombstone(old, '2025-06-02T22:00:00+00:00', THURSDAY),
    version({ ...ADA, 'Nick name': null }, THURSDAY, FRIDAY),
    version({ ...ADA, 'Nick name': 'B' }, FRIDAY),
  ]);
});

test('whatever marks a delete in a load marks one in an old version', async () => {
  const target = new HistoryTarget({}, { streams: { users: { deleted_at_field: 'IsDeleted' } } });
  const flagged = stream('users', { id: integer, IsDeleted: { type: ['boolean', 'null'] } });
  await target.load(flagged.records([{ id: 9 }]), { at: THURSDAY });
  const marks = 'is_deleted boolean, _ab_cdc_deleted_at text, _sdc_deleted_at timestamp, _sdc_is_deleted boolean';
  await target.sql(
    `CREATE TABLE old (id integer, ${marks}, gone text, ${DATED})`,
    `INSERT INTO old VALUES (1, true, NULL, NULL, NULL, NULL), (2, NULL, '2025-06-01', NULL, NULL, NULL),
       (3, NULL, NULL, '2025-06-01', NULL, NULL), (4, NULL, NULL, NULL, true, NULL), (5, NULL, NULL, NULL, NULL, 'True'),
       (6, false, '0000-00-00 00:00:00', 'infinity', false, 'False'), (7, NULL, '', NULL, NULL, '')`,
    `UPDATE old SET dbt_valid_from = '${MONDAY}'`,
  );
  await importOld(target, { isDeleted: 'gone' });
  expect(await target.read(asOf, { time: TUESDAY })).toStrictEqual([
    { id: 6, IsDeleted: false },
    { id: 7, IsDeleted: null },
  ]);
});

describe('a stream map', () => {
  async function mapped(stream_maps, source = 'users') {
    const target = new HistoryTarget({}, { stream_maps });
    await target.load(stream(source, { id: integer, name: text, phoneNumber: text }).records([ADA]), { at: THURSDAY });
    await target.sql(
      `CREATE TABLE old (id integer, name text, phone_number text, "phoneNumber__area" text, city text, ${DATED})`,
      `INSERT INTO old VALUES (1, 'Ava', '555', '020', 'Oslo', '${MONDAY}', NULL)`,
    );
    return target;
  }

  test.each([
    [{ '*': { phoneNumber: null } }, 'users', { city: 'Oslo' }],
    [{ people: { __alias__: 'users', name: 'name', __else__: null } }, 'people', {}],
    [{ users: { name: 'self', __else__: null } }, 'users', {}],
  ])('keeps out the fields that it drops: %j', async (maps, source, added) => {
    const target = await mapped(maps, source);
    await importOld(target);
    expect((await target.versions())[0]).toStrictEqual(version({ ...AVA, ...added }, MONDAY, THURSDAY));
  });

  test.each([
    [{ name: 'md5(name)' }, 'changes name'],
    [{ __filter__: 'id == 1' }, 'filters records'],
  ])('that has %j needs the word that the old table went through it', async (map, words) => {
    const target = await mapped({ users: map });
    await expect(importOld(target)).rejects.toMatchObject(refusal(words));
    expect(await importOld(target, { alreadyMapped: true })).toMatchObject({ versions_added: 1 });
  });
});

describe.each(MODES)('under %s', (hard_deletes) => {
  const env = { SCD_SHORTCUTS: SHORTCUT_NAMES.map((name) => `${name}=0`).join() };
  const createOld = (target) =>
    target.sql(
      `CREATE TABLE old (id integer, name text, ${DATED})`,
      `INSERT INTO old VALUES (1, 'Ada', '-infinity', NULL), (2, 'Rob', '${MONDAY}', NULL), (3, 'Cy', '${MONDAY}', NULL)`,
    );
  const remaining = hard_deletes === 'ignore' ? [ADA, BOB, CY] : [ADA, BOB];

  test.each([[[]], [[ADA]]])('a refresh that takes every shortcut follows an import beside %j', async (first) => {
    const target = new HistoryTarget({ hard_deletes });
    await target.load(users.records(first), { at: WEDNESDAY, env });
    await createOld(target);
    await importOld(target);
    await target.load(users.refresh(1, [ADA, BOB]), { at: THURSDAY, env });
    expect(await target.broken()).toStrictEqual({});
    expect(await target.read(asOf, { time: WEDNESDAY })).toStrictEqual([ADA, ROB, CY]);
    expect(await target.read(asOf, { time: FRIDAY })).toStrictEqual(remaining);
  });
});

test.each(['new_record', 'invalidate'])(
  'under %s a key of which we only saw the delete stays deleted',
  async (mode) => {
    const target = await cutOver({ hard_deletes: mode });
    await target.load(users.records([{ id: 3, _sdc_deleted_at: THURSDAY }]), { at: THURSDAY });
    await target.sql('UPDATE old SET dbt_valid_to = NULL WHERE id = 3');
    await importOld(target);
    expect(await target.broken()).toStrictEqual({});
    expect(await target.read(asOf, { time: WEDNESDAY })).toStrictEqual([ADA, ROB, CY]);
    expect(await target.read(asOf, { time: FRIDAY })).toStrictEqual([ADA, BOB]);
  },
);

describe('types', () => {
  /** The old type, ours, a value and what it becomes, and perhaps a value that does not fit. */
  const CASES = [
    ['numeric', 'bigint', '12.00', '12', '12.5'],
    ['bigint', 'smallint', '12', '12', '70000'],
    ['double precision', 'numeric', '0.30000000000000004', '0.30000000000000004'],
    ['numeric', 'double precision', '0.1', '0.1', '9007199254740993'],
    ['numeric', 'numeric(5,2)', '1.5', '1.50', '1.005'],
    ['text', 'bigint', '7', '7', '007'],
    ['text', 'boolean', 'True', 'true', 'perhaps'],
    ['text', 'varchar(3)', 'abc', 'abc', 'abcd'],
    ['boolean', 'text', 'true', 'true'],
    ['text', 'date', '2025-01-02', '2025-01-02', '01/02/2025'],
    ['text', 'timestamptz', '2025-01-02T03:00:00+01:00', '2025-01-02 02:00:00+00', 'today'],
    ['timestamp', 'timestamptz', '2025-01-02 03:00', '2025-01-02 02:00:00+00'],
    ['timestamp', 'date', '2025-01-02 00:00', '2025-01-02', '2025-01-02 03:00'],
    ['text', 'jsonb', '{"a":1}', '{"a": 1}', '{"cut'],
    ['varchar', 'jsonb', '007', '"007"'],
    ['json', 'jsonb', '{"a":1}', '{"a": 1}'],
    ['jsonb', 'bigint[]', '[1, null]', '{1,NULL}', '["1"]'],
    ['integer[]', 'numeric[]', '{1,2}', '{1,2}'],
  ];
  const names = CASES.map((_, i) => `v${i}`);
  const column_types = Object.fromEntries(CASES.map(([, ours], i) => [names[i], ours]));
  const target = new HistoryTarget({}, { streams: { users: { column_types } } });
  const options = { timeZone: 'Europe/Berlin' };

  beforeAll(async () => {
    const typed = stream('users', { id: integer, ...Object.fromEntries(names.map((name) => [name, text])) });
    await target.load(typed.records([{ id: 2 }]), { at: THURSDAY });
    await target.sql(
      `CREATE TABLE old (id integer, ${CASES.map(([theirs], i) => `${names[i]} ${theirs}`)}, ${DATED})`,
      `INSERT INTO old VALUES (1, ${CASES.map(([, , value]) => `'${value}'`)}, '${MONDAY}', NULL)`,
    );
  });

  test('are converted', async () => {
    await importOld(target, options);
    const rows = await target.sql(`SELECT ${names.map((name) => `${name}::text`)} FROM users__history WHERE id = 1`);
    expect(rows).toStrictEqual([CASES.map(([, , , converted]) => converted)]);
  });

  test.each(CASES.flatMap(([theirs, ours, , , misfit], i) => (misfit ? [[theirs, ours, misfit, names[i]]] : [])))(
    'from %s to %s refuse %s, and do not quote it',
    async (theirs, _, misfit, name) => {
      await target.sql(
        `CREATE VIEW only_${name} AS SELECT id, '${misfit}'::${theirs} AS ${name}, dbt_valid_from, dbt_valid_to FROM old`,
      );
      const error = await importOld(target, { ...options, from: `only_${name}` }).catch((thrown) => thrown);
      expect(error).toMatchObject(refusal(`Column ${name} of`));
      expect(error.message.replace(target.schema, '')).not.toContain(misfit);
    },
  );
});

test('a table that cannot be imported gets an error that says why, and nothing changes', async () => {
  const target = await cutOver();
  const before = await target.everything();
  const views = {
    undated: 'id, name',
    keyless: 'name, dbt_valid_from, dbt_valid_to',
    null_keys: 'nullif(id, 3) AS id, name AS nick, dbt_valid_from, dbt_valid_to',
    zoneless: `id, dbt_valid_from AT TIME ZONE 'UTC' AS dbt_valid_from, dbt_valid_to`,
    flagged: 'id, name AS dbt_is_deleted, dbt_valid_from, dbt_valid_to',
  };
  await target.sql(...Object.entries(views).map(([name, list]) => `CREATE VIEW ${name} AS SELECT ${list} FROM old`));
  for (const [options, words] of [
    [{ from: 'nowhere' }, 'no table or view nowhere'],
    [{ from: 'undated' }, 'by which dbt, dlt or Fivetran'],
    [{ from: 'keyless' }, 'no column for id'],
    [{ from: 'null_keys' }, '1 version with NULL in the key'],
    [{ from: 'zoneless' }, 'have no zone'],
    [{ from: 'flagged' }, 'true or false'],
    [{ timeZone: '+02' }, 'not the name of a time zone'],
    [{ validFrom: 'since' }, 'has no column since'],
    [{ validFrom: 'name' }, 'not a date or a timestamp'],
  ]) {
    await expect(importOld(target, options)).rejects.toMatchObject(refusal(words));
  }
  expect(await target.everything()).toStrictEqual(before);
});

test.each(MODES)('under %s any tangle of versions becomes a sound history with the same answers', async (mode) => {
  const target = new HistoryTarget({ hard_deletes: mode });
  const ours = span(1, 150).map((id) => ({ id, name: 'a' }));
  await target.load(users.refresh(1, ours), { at: '2025-01-08' });
  // A hash stands in for seeded random numbers.
  const pick = (what, choices) => `(get_byte(decode(md5('${what}' || n), 'hex'), 0) % ${choices})`;
  const day = (number) => `'2025-01-01Z'::timestamptz + (${number}) * interval '24 hours'`;
  await target.sql(`
    CREATE TABLE old AS SELECT n % 300 AS id, chr(97 + ${pick('name', 2)}) AS name, ${pick('gone', 5)} = 0 AS dbt_is_deleted,
      ${day(pick('start', 10))} AS dbt_valid_from, ${day(`${pick('start', 10)} + nullif(${pick('length', 6)}, 5) - 1`)} AS dbt_valid_to,
      n AS dbt_n
    FROM generate_series(1, 1500) AS n`);
  await importOld(target);
  expect(await target.broken()).toStrictEqual({});

  for (const time of ['2025-01-01Z', '2025-01-04Z', '2025-01-07Z', '2025-01-10Z']) {
    const isLive = mode === 'ignore' ? 'true' : `NOT dbt_is_deleted AND (dbt_valid_to <= '${time}') IS NOT TRUE`;
    const lastStarted = await target.sql(`
      SELECT id, name FROM (
        SELECT DISTINCT ON (id) * FROM old
        WHERE dbt_valid_from <= '${time}' AND (dbt_valid_to < dbt_valid_from) IS NOT TRUE ${mode === 'ignore' ? 'AND NOT dbt_is_deleted' : ''}
        ORDER BY id, dbt_valid_from DESC, dbt_valid_to DESC, dbt_n DESC
      ) AS last WHERE ${isLive}`);
    const theirs = lastStarted.map(([id, name]) => ({ id: Number(id), name }));
    const byId = new Map([...theirs, ...(time > '2025-01-08' ? ours : [])].map((row) => [row.id, row]));
    const expected = [...byId.values()].sort((a, b) => a.id - b.id);
    expect(await target.read(asOf, { time: time.slice(0, -1) })).toStrictEqual(expected);
  }
  expect(await importOld(target)).toMatchObject({ versions_added: 0, tombstones_added: 0, versions_extended: 0 });
});

ownServerTest('it needs no TEMPORARY privilege, and leaves no work table', async () => {
  const server = await startPostgres();
  const admin = await openSession(serverSettings(server.url));
  try {
    await admin.together([
      sql`CREATE ROLE loader LOGIN`,
      sql`GRANT CREATE ON DATABASE postgres TO loader`,
      sql`REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC`,
      sql`CREATE TABLE public.old (id integer, name text, ${sql.raw(DATED)})`,
      sql`INSERT INTO old VALUES (1, 'Ava', ${MONDAY}, NULL)`,
      sql`GRANT SELECT ON old TO loader`,
    ]);
    const url = Object.assign(new URL(server.url), { username: 'loader' });
    const target = new HistoryTarget({}, { database_url: url.href, embedded_path: undefined });
    target.distributes = false;
    await target.load(users.records([ADA]), { at: THURSDAY });
    for (const dryRun of [true, false]) await importOld(target, { dryRun });
    expect(await target.read(asOf, { time: MONDAY })).toStrictEqual([AVA]);
    expect((await admin.query(sql`SELECT relname FROM pg_class WHERE relname ~ '^scd_(imported|plan)'`)).rows).toEqual(
      [],
    );
  } finally {
    await admin.close();
    await server.stop();
  }
});

test('the command prints what it did', async () => {
  const target = await cutOver();
  const args = ['import-history', 'users', '--from', 'old', '--leave-out', 'name', '--dry-run'];
  expect(await target.printed(args)).toMatchObject([{ columns_left_out: ['name'], versions_added: 3 }]);
});
