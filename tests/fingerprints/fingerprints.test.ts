import { jest } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { FingerprintSet } from '../../src/fingerprints/fingerprint-set.js';
import { ownServerTest } from '../support/database.js';
import { onCitus, unlessCitus } from '../support/distribution.js';
import { startPostgres } from '../support/postgres.js';
import { dateTime, integer, number, object, span, stream, text } from '../support/singer.js';
import { FRIDAY, MONDAY, THURSDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';
import { TargetOn } from '../support/target-on.js';

// A record is skipped when this says yes. Nothing else tells a skipped record from one that Postgres found unchanged.
const lookUps = jest.spyOn(FingerprintSet.prototype, 'match');

/** These come first in every load. Fingerprints are read before the last hundred, and so before the rows under test. */
const FILLER = span(1001, 2100);
const FINGERPRINTS = 'scd_fingerprints_1';

const users = stream('users', { id: integer, name: text });
const ann = { id: 1, name: 'Ann' };
const bob = { id: 2, name: 'Bob' };
const live = (row) => ({ ...row, _sdc_deleted_at: null });

/** A table with fingerprints. `load` also says whether records were being skipped when the given rows came. */
async function loadedTable(rows, options = {}) {
  const { target = freshTarget(options.settings), filler = (id) => ({ id, name: 'filler' }) } = options;
  const load = async (next, { from = options.from ?? users, version, ...rest } = {}) => {
    const all = [...FILLER.map(filler), ...next];
    lookUps.mockClear();
    const { streams } = await target.load(version ? from.refresh(version, all) : from.records(all), rest);
    return { ...streams[0], skipped: lookUps.mock.results.filter(({ value }) => value).length > 100 };
  };
  await load(rows, { at: MONDAY });
  const stored = async (table = 'users', order = 'id') =>
    (await target.rows(table, order)).filter(({ name }) => name !== 'filler');
  return { target, load, stored };
}

describe('records', () => {
  test('a changed record is written while the others are skipped', async () => {
    const { load, stored } = await loadedTable([ann, bob]);

    expect(await load([{ id: 1, name: 'Anna' }, bob])).toMatchObject({ skipped: true, updated: 1, unchanged: 1101 });
    expect(await stored()).toStrictEqual([live({ id: 1, name: 'Anna' }), live(bob)]);
  });

  test("a record whose fingerprint collides with another key's is written", async () => {
    const renamed = { id: 2, name: 'Robert' };
    const { target, load, stored } = await loadedTable([ann, renamed]);
    const [[collision]] = await target.sql(`SELECT fingerprint FROM ${FINGERPRINTS} WHERE c0 = 2`);
    await load([ann, bob]);
    await target.sql(
      `UPDATE ${FINGERPRINTS} SET fingerprint = ${collision}, row_xmin = coalesce(row_xmin, xmin) WHERE c0 = 1`,
    );

    expect(await load([renamed])).toMatchObject({ skipped: true, updated: 1 });
    expect(await stored()).toStrictEqual([live(ann), live(renamed)]);
  });

  test.each([
    ['in one batch', 50_000],
    ['across batches', 40],
  ])('A to B to A %s ends as A, with B in history', async (_, batch_size_rows) => {
    const between = span(101, 200).map((id) => ({ id, name: 'filler' }));
    const { load, stored } = await loadedTable([ann], { settings: { load_method: 'scd2' } });

    const changes = [ann, { id: 1, name: 'Anna' }, ...between, ann];
    expect(await load(changes, { settings: { batch_size_rows } })).toMatchObject({ skipped: true });
    expect(await stored()).toStrictEqual([live(ann)]);
    const versions = await stored('users__history', '_sdc_valid_from, _sdc_revision');
    expect(versions.map(({ name }) => name)).toStrictEqual(['Ann', 'Anna', 'Ann']);
  });

  test('A after B ends as A, also if B came before the fingerprints were read', async () => {
    const { target, stored } = await loadedTable([ann]);
    await target.load(users.records([{ id: 1, name: 'Anna' }, ...FILLER.map((id) => ({ id, name: 'filler' })), ann]));

    expect(await stored()).toStrictEqual([live(ann)]);
  });

  test('of two records of a key in one batch, only the last leaves its fingerprint', async () => {
    const { load, stored } = await loadedTable([ann]);
    await load([{ id: 1, name: 'Anna' }, ann, { id: 1, name: 'Annie' }]);

    expect(await load([ann])).toMatchObject({ skipped: true, updated: 1 });
    expect(await stored()).toStrictEqual([live(ann)]);
  });

  test('a run too small to read fingerprints still outdates them', async () => {
    const { target, load, stored } = await loadedTable([ann]);
    await target.load(users.records([{ id: 1, name: 'Anna' }]));

    expect(await load([ann])).toMatchObject({ skipped: true, updated: 1 });
    expect(await stored()).toStrictEqual([live(ann)]);
  });

  test.each([
    ['stamped', {}, 'returned'],
    ['removed', { hard_delete: true }, 'inserted'],
  ])('a row that a refresh %s returns with the same record', async (_, settings, count) => {
    const { load, stored } = await loadedTable([ann, bob], { settings });
    expect(await load([bob], { version: 1 })).toMatchObject({ skipped: true, deleted: 1 });

    expect(await load([ann, bob], { version: 2 })).toMatchObject({ skipped: true, deleted: 0, [count]: 1 });
    expect(await stored()).toStrictEqual([live(ann), live(bob)]);
  });

  test.each([
    ['a delete', { id: 1, _sdc_deleted_at: TUESDAY }],
    ['a partial record', { id: 1, city: 'Oslo' }],
  ])('the whole record is written again after %s, in that run or the next', async (_, change) => {
    const from = stream('users', { id: integer, name: text, city: text, _sdc_deleted_at: dateTime });
    const whole = live({ ...ann, city: 'Rome' });
    const filler = (id) => live({ id, name: 'filler', city: null });
    const { load, stored } = await loadedTable([whole], { from, filler });

    expect(await load([change, whole])).toMatchObject({ skipped: true });
    expect(await stored()).toStrictEqual([whole]);
    await load([change]);
    expect(await stored()).toStrictEqual([{ ...whole, ...change }]);
    expect(await load([whole])).toMatchObject({ skipped: true });
    expect(await stored()).toStrictEqual([whole]);
  });

  test('a late record neither counts as stored, nor has the last word over one that was skipped', async () => {
    const from = stream('users', { id: integer, name: text, seen: dateTime });
    const settings = { load_method: 'scd2', history: { updated_at: 'seen' } };
    const newer = { ...ann, seen: MONDAY };
    const older = { id: 1, name: 'Anna', seen: '2025-01-01T00:00:00+00:00' };
    const { load, stored } = await loadedTable([newer], { from, settings });

    expect(await load([newer, older], { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, late: 1 });
    expect(await stored()).toStrictEqual([live(newer)]);
    expect(await load([older], { version: 2, at: WEDNESDAY })).toMatchObject({ skipped: true, updated: 1 });
    expect(await stored()).toStrictEqual([live(older)]);
    expect(await load([newer], { at: THURSDAY })).toMatchObject({ skipped: true, updated: 1 });
    expect(await stored()).toStrictEqual([live(newer)]);
  });
});

describe('a refresh that skips records', () => {
  const [kept, changed, refused, gone] = [1, 2, 3, 4].map((id) => ({ id, name: `row ${id}` }));
  const stamped = (row) => ({ ...row, _sdc_deleted_at: TUESDAY });
  const { unmatched } = FingerprintSet.prototype;
  const narrowings = jest.spyOn(FingerprintSet.prototype, 'unmatched');
  const wasNarrowed = () => narrowings.mock.results.at(-1)?.value !== undefined;
  const narrows = !onCitus;
  beforeEach(() => narrowings.mockClear().mockImplementation(unmatched));

  test('stamps the missing row, and none that came changed, unchanged or as a reject', async () => {
    const { load, stored } = await loadedTable([kept, changed, refused, gone], {
      settings: { on_invalid_record: 'reject' },
    });
    const extract = [kept, { id: 2, name: 'new' }, { id: 3, name: 3 }];

    expect(await load(extract, { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, deleted: 1, rejected: 1 });
    expect(wasNarrowed()).toBe(narrows);
    expect(await stored()).toStrictEqual([live(kept), live({ id: 2, name: 'new' }), live(refused), stamped(gone)]);
  });

  test.each([
    ['was inserted by hand', `INSERT INTO users (id, name) VALUES (4, 'row 4')`, [kept]],
    ['was edited by hand', `UPDATE users SET name = 'row 4' WHERE id = 4`, [kept, { id: 4, name: 'old' }]],
    ['lost its fingerprint', `DELETE FROM ${FINGERPRINTS} WHERE c0 = 4`, [kept, gone]],
  ])('stamps a missing row that %s', async (_, statement, rows) => {
    const { target, load, stored } = await loadedTable(rows);
    await target.sql(statement);

    expect(await load([kept], { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, deleted: 1 });
    expect(wasNarrowed()).toBe(false);
    expect(await stored()).toStrictEqual([live(kept), stamped(gone)]);
  });

  test('does not stamp a skipped row that shares its fingerprint with a missing one', async () => {
    const { target, load, stored } = await loadedTable([kept, gone]);
    const [[bound]] = await target.sql(`SELECT fingerprint # key_hash FROM ${FINGERPRINTS} WHERE c0 = 1`);
    await target.sql(`
      UPDATE ${FINGERPRINTS} SET row_xmin = coalesce(row_xmin, xmin), fingerprint = key_hash # '${bound}'::bigint
      WHERE c0 = 4`);

    expect(await load([kept], { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, deleted: 1 });
    expect(wasNarrowed()).toBe(false);
    expect(await stored()).toStrictEqual([live(kept), stamped(gone)]);
  });

  test('does not stamp a row that was skipped under an earlier SCHEMA of the run', async () => {
    const { target, stored } = await loadedTable([kept, gone]);
    const filler = FILLER.map((id) => ({ id, name: 'filler' }));
    const wider = stream('users', { id: integer, name: text, city: text });
    lookUps.mockClear();

    const input = [...users.records([...filler, kept], 1), ...wider.refresh(1, filler)];
    expect((await target.load(input, { at: TUESDAY })).streams).toMatchObject([{ deleted: 1 }]);
    expect(lookUps.mock.results.some(({ value }) => value)).toBe(true);
    expect(wasNarrowed()).toBe(narrows);
    expect(await stored()).toStrictEqual([live({ ...kept, city: null }), stamped({ ...gone, city: null })]);
  });

  test('closes the version of a missing row that was removed by hand, and of no skipped row', async () => {
    const { target, load } = await loadedTable([kept, gone], { settings: { load_method: 'scd2' } });
    await target.sql('DELETE FROM users WHERE id = 4');

    expect(await load([kept], { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, deleted: 1 });
    expect(wasNarrowed()).toBe(narrows);
    expect(await target.sql('SELECT id FROM users__history WHERE _sdc_valid_to IS NOT NULL')).toStrictEqual([['4']]);
  });

  test('closes that version also when a row that was inserted by hand makes up the count', async () => {
    const { target, load } = await loadedTable([gone], { settings: { load_method: 'scd2' } });
    await target.sql('DELETE FROM users WHERE id = 4', `INSERT INTO users (id, name) VALUES (1, 'by hand')`);

    expect(await load([kept], { version: 1, at: TUESDAY })).toMatchObject({ skipped: true, deleted: 1 });
    expect(await target.sql('SELECT id FROM users__history WHERE _sdc_valid_to IS NOT NULL')).toStrictEqual([['4']]);
  });

  test.each([
    ['integer', integer, 2 ** 32 + 4, 5, (id) => id],
    ['number', number, -5, 5, (id) => id],
    ['time', dateTime, '2036-03-14T11:25:00+00:00', '2035-02-13T23:24:00+00:00', (id) => new Date(id * 1000)],
  ])('stamps a missing row whose %s key Postgres hashes like a doubled one', async (_, type, doubled, missing, key) => {
    const from = stream('users', { id: type, name: text });
    const [first, second] = [doubled, missing].map((id, i) => ({ id, name: `row ${i}` }));
    const filler = (id) => ({ id: key(id), name: 'filler' });
    const { load, stored } = await loadedTable([first, second], { from, filler });
    // As in a table with too many changes to name them.
    narrowings.mockReturnValue(undefined);

    expect(await load([first, second], { version: 1 })).toMatchObject({ skipped: true, deleted: 0 });
    expect(await load([first, first], { version: 2, at: FRIDAY })).toMatchObject({ skipped: true, deleted: 1 });
    expect(await stored('users', 'name')).toStrictEqual([live(first), { ...second, _sdc_deleted_at: FRIDAY }]);
  });

  test('takes a skipped row out of a hold', async () => {
    const { target, load } = await loadedTable([kept, gone], { settings: { pipeline: 'crm' } });
    const holding = { fullRefresh: true, settings: { require_confirmation: true } };
    expect(await load([], holding)).toMatchObject({ held: 2 });

    expect(await load([kept])).toMatchObject({ skipped: true });
    expect(await target.sql('SELECT c0 FROM scd_held_1')).toStrictEqual([['4']]);
  });
});

describe('a changed SCHEMA or setting', () => {
  test('a value that column_types made a time is loaded as it was sent once that is gone', async () => {
    const from = stream('users', { id: integer, name: text, code: { anyOf: [dateTime, text] } });
    const record = { ...ann, code: '20240310' };
    const settings = { streams: { users: { column_types: { code: 'timestamptz' } } } };
    const { target, load, stored } = await loadedTable([record], { from, settings });
    expect(await stored()).toStrictEqual([live({ ...ann, code: '2024-03-10T00:00:00+00:00' })]);

    target.settings = {};
    await load([record]);
    expect(await stored()).toStrictEqual([live(record)]);
  });

  test('a field that the SCHEMA comes to declare is loaded from the same bytes, and is NULL once it leaves', async () => {
    const record = { ...ann, city: 'Rome' };
    const wider = stream('users', { id: integer, name: text, city: text });
    const { load, stored } = await loadedTable([record]);
    expect(await load([record])).toMatchObject({ skipped: true });

    expect(await load([record], { from: wider })).toMatchObject({ skipped: false, updated: 1 });
    expect(await stored()).toStrictEqual([live(record)]);
    expect(await load([record], { from: wider })).toMatchObject({ skipped: true, updated: 0 });
    expect(await load([record])).toMatchObject({ skipped: false, updated: 1 });
    expect(await stored()).toStrictEqual([live({ ...ann, city: null })]);
  });

  test('flattening fills its columns from the same bytes', async () => {
    const from = stream('users', { id: integer, name: text, home: { ...object, properties: { city: text } } });
    const record = { ...ann, home: { city: 'Rome' } };
    const { load, stored } = await loadedTable([record], { from });
    expect(await load([record])).toMatchObject({ skipped: true });

    await load([record], { settings: { flattening_enabled: true, flattening_max_depth: 1 } });
    expect(await stored()).toStrictEqual([live({ ...ann, home: null, home__city: 'Rome' })]);
  });

  test('deleted_at_field makes a delete of the same bytes', async () => {
    const from = stream('users', { id: integer, name: text, left_at: dateTime });
    const record = { ...ann, left_at: FRIDAY };
    const { load, stored } = await loadedTable([record], { from });
    expect(await load([record])).toMatchObject({ skipped: true });

    await load([record], { settings: { streams: { users: { deleted_at_field: 'left_at' } } } });
    expect(await stored()).toStrictEqual([{ ...record, _sdc_deleted_at: FRIDAY }]);
  });

  test('validate_records refuses a record that was stored without it', async () => {
    const from = stream('users', { id: integer, name: { ...text, enum: ['filler'] } });
    const { load } = await loadedTable([ann], { from, settings: { validate_records: false } });
    expect(await load([ann])).toMatchObject({ skipped: true });

    await expect(load([ann], { settings: { validate_records: true } })).rejects.toMatchObject({ exitCode: 3 });
  });

  test('skip_unchanged false writes every row, and leaves no fingerprint that is out of date', async () => {
    const { target, load, stored } = await loadedTable([ann]);
    expect(await load([ann])).toMatchObject({ skipped: true });
    const writers = () => target.sql(`SELECT id || ' ' || xmin FROM users`);
    const before = await writers();

    const settings = { skip_unchanged: false };
    expect(await load([{ id: 1, name: 'Anna' }], { settings })).toMatchObject({ skipped: false });
    expect((await writers()).flat().filter((writer) => before.flat().includes(writer))).toStrictEqual([]);
    await load([ann]);
    expect(await stored()).toStrictEqual([live(ann)]);
  });
});

describe('changes by hand', () => {
  test.each([
    ['DELETE FROM users WHERE id = 1', true],
    [`UPDATE users SET name = 'edited' WHERE id = 1`, true],
    ['UPDATE users SET _sdc_deleted_at = now() WHERE id = 1', true],
    [`DELETE FROM users WHERE id = 1; INSERT INTO users (id, name) VALUES (1, 'other')`, true],
    // Citus refuses to change the value that it distributes by.
    ...(onCitus
      ? []
      : [['UPDATE users SET id = 3 WHERE id = 1; DELETE FROM users WHERE id = 3; VACUUM FULL FREEZE users', true]]),
    ['TRUNCATE users', false],
    [`TRUNCATE users; INSERT INTO users (id, name) VALUES (1, 'other')`, false],
    ['DROP TABLE users', false],
    ['ALTER TABLE users DROP name', false],
    ['ALTER TABLE users DROP name; ALTER TABLE users ADD name text', false],
    ['ALTER TABLE users ALTER name TYPE text USING upper(name)', false],
    [`DROP TABLE ${FINGERPRINTS}; UPDATE users SET name = 'edited' WHERE id = 1`, false],
  ])('the same records restore the rows after %s', async (statements, othersAreSkipped) => {
    const { target, load, stored } = await loadedTable([ann, bob]);
    await target.sql(...statements.split('; '));

    expect(await load([ann, bob])).toMatchObject({ skipped: othersAreSkipped });
    expect(await stored()).toStrictEqual([live(ann), live(bob)]);
    expect(await load([ann, bob])).toMatchObject({ skipped: true, unchanged: 1102 });
  });
});

test.each([
  'DELETE FROM users__history WHERE id = 1',
  `UPDATE users__history SET name = 'edited' WHERE id = 1`,
  `UPDATE users__history SET _sdc_valid_to = '${TUESDAY}' WHERE id = 1`,
])('the same records give a row its live version back after %s', async (statement) => {
  const { target, load } = await loadedTable([ann, bob], { settings: { load_method: 'scd2' } });
  await target.sql(statement);

  expect(await load([ann, bob], { at: WEDNESDAY })).toMatchObject({ skipped: true, updated: 0 });
  const current = 'SELECT id, name FROM users__history WHERE id < 3 AND _sdc_valid_to IS NULL ORDER BY id';
  expect(await target.sql(current)).toStrictEqual([
    ['1', 'Ann'],
    ['2', 'Bob'],
  ]);
});

test('a key that is sent with and without quotes is refused, also if its first record was skipped', async () => {
  const from = stream('users', { id: { type: ['integer', 'string'] }, name: text });
  const { load } = await loadedTable([ann], { from });
  expect(await load([ann])).toMatchObject({ skipped: true });

  await expect(load([ann, { id: '1', name: 'Other' }])).rejects.toMatchObject({ exitCode: 3 });
});

test('two databases give one record different fingerprints', async () => {
  const { target, load } = await loadedTable([ann]);
  const fingerprint = () => target.sql(`SELECT fingerprint FROM ${FINGERPRINTS} WHERE c0 = 1`);
  const before = await fingerprint();
  await target.sql(`UPDATE secrets SET fingerprint_key = 'that of another database'`);

  expect(await load([ann])).toMatchObject({ skipped: false, unchanged: 1101 });
  expect(await fingerprint()).not.toStrictEqual(before);
});

test('the fingerprints of many pages are all read, past pages that are empty', async () => {
  const { target, load } = await loadedTable(span(10_001, 40_000).map((id) => ({ id, name: 'filler' })));
  await target.sql('DELETE FROM users WHERE id BETWEEN 10001 AND 30000');
  const rest = span(30_001, 40_000).map((id) => ({ id, name: 'filler' }));

  expect(await load(rest, { version: 1 })).toMatchObject({ unchanged: 11_100, deleted: 0 });
  expect(lookUps.mock.results.filter(({ value }) => value).length).toBeGreaterThan(10_100);
});

test('a first load leaves autovacuum on for its fingerprints', async () => {
  const { target } = await loadedTable([ann]);

  expect(await target.sql(`SELECT reloptions FROM pg_class WHERE oid = '${FINGERPRINTS}'::regclass`)).toStrictEqual([
    ['{fillfactor=48}'],
  ]);
});

// Citus allows no trigger.
unlessCitus()('a first load takes a key again whose first row a trigger dropped', async () => {
  const target = freshTarget();
  await target.load([users.schema]);
  await target.sql(
    'CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$',
    'CREATE TRIGGER nameless BEFORE INSERT ON users FOR EACH ROW WHEN (NEW.name IS NULL) EXECUTE FUNCTION drop_row()',
  );
  const { load, stored } = await loadedTable([{ id: 1 }, ann], { target });
  await load([ann, bob]);

  expect(await load([ann, bob])).toMatchObject({ skipped: true });
  expect(await stored()).toStrictEqual([live(ann), live(bob)]);
});

describe('keys', () => {
  const uuid = (n) => `abcdef00-0000-4000-8000-${String(n).padStart(12, '0')}`;

  test.each([
    ['uuid', { id: { ...text, format: 'uuid' } }, (n) => ({ id: uuid(n) }), `"id":"${uuid(1).toUpperCase()}"`],
    ['numeric', { id: number }, (n) => ({ id: n + 0.5 }), '"id":1.500'],
    ['text', { id: text }, (n) => ({ id: `k${n}` }), '"id":"\\u006b1"'],
    ['composite', { org: text, id: integer }, (n) => ({ org: `o${n % 3}`, id: n }), '"id":1,"org":"o1"'],
  ])('a change under another spelling of a %s key is undone by the first record', async (_, parts, key, respelt) => {
    const from = stream('users', { name: text, ...parts }, { key: Object.keys(parts) });
    const record = { name: 'Ann', ...key(1) };
    const { load, stored } = await loadedTable([record], { from, filler: (n) => ({ name: 'filler', ...key(n) }) });

    const result = await load([`{${respelt},"name":"Anna"}`, record], { version: 1 });
    expect(result).toMatchObject({ skipped: true, inserted: 0, deleted: 0, refresh: 'applied' });
    expect(await stored()).toStrictEqual([live(record)]);
  });

  // Citus cannot widen the column that it distributes by.
  unlessCitus()('a key that widens during a refresh loses no skipped row and no change', async () => {
    const { target, load } = await loadedTable([ann, bob]);
    const huge = '{"id":99999999999999999999,"name":"Huge"}';

    const result = await load([{ id: 1, name: 'Anna' }, bob, huge, ann], { version: 1 });
    expect(result).toMatchObject({ skipped: true, deleted: 0, refresh: 'applied' });
    await load([ann, bob, huge]);
    expect(await load([ann, { id: 2, name: 'Robert' }, huge])).toMatchObject({ skipped: true, updated: 1 });
    expect(await target.sql(`SELECT id, name, _sdc_deleted_at FROM users WHERE name <> 'filler' ORDER BY id`)).toEqual([
      ['1', 'Ann', null],
      ['2', 'Robert', null],
      ['99999999999999999999', 'Huge', null],
    ]);
  });
});

describe('on a server of its own', () => {
  let server;
  afterAll(() => server?.stop());

  async function ownTable() {
    server ??= await startPostgres({ settings: { fsync: 'off' } });
    const table = await loadedTable([ann, bob], { target: new TargetOn(server) });
    expect(await table.load([ann, bob])).toMatchObject({ skipped: true });
    return table;
  }

  ownServerTest('a crash empties the fingerprints, and the next load makes them again', async () => {
    const { target, load, stored } = await ownTable();
    await server.crashAndRestart();
    expect(await target.sql(`SELECT count(*) FROM ${FINGERPRINTS}`)).toStrictEqual([['0']]);

    expect(await load([ann], { version: 1, at: FRIDAY })).toMatchObject({ skipped: false, deleted: 1 });
    expect(await stored()).toStrictEqual([live(ann), { ...bob, _sdc_deleted_at: FRIDAY }]);
    expect(await load([ann])).toMatchObject({ skipped: true });
  });

  ownServerTest('a dump and restore does not hide an earlier edit', async () => {
    const { target, load, stored } = await ownTable();
    await target.sql(`UPDATE users SET name = 'edited' WHERE id = 1`);
    const input = execFileSync(server.program('pg_dump'), ['--clean', `--schema=${target.schema}*`, server.url]);
    execFileSync(server.program('psql'), ['-X', '--single-transaction', '-vON_ERROR_STOP=1', '-f-', server.url], {
      input,
    });

    expect(await load([ann, bob])).toMatchObject({ skipped: false, updated: 1 });
    expect(await stored()).toStrictEqual([live(ann), live(bob)]);
    expect(await load([ann, bob])).toMatchObject({ skipped: true });
  });
});

describe('the line after a skipped record', () => {
  const filler = FILLER.map((id) => ({ id, name: 'filler' }));

  test('goes to its own stream, although its record is one that the first stream would skip', async () => {
    const admins = stream('admins', { id: integer, name: text });
    const { target } = await loadedTable([ann]);
    const [schema, first, second] = admins.records([bob, ann]);
    await target.load([schema, first, ...users.records(filler), second]);

    expect(await target.rows('admins')).toStrictEqual([live(ann), live(bob)]);
  });

  test('keeps its own version, so that a record of a finished refresh holds no deletes', async () => {
    const { target, stored } = await loadedTable([ann, bob]);
    const mixed = [users.activate(3), ...filler.map((row) => users.record(row, 3)), users.record(ann, 2)];
    const { streams } = await target.load([...users.refresh(2, [...filler, ann, bob]), ...mixed]);

    expect(streams).toMatchObject([{ held: 0, deleted: 0 }]);
    expect(await stored()).toStrictEqual([live(ann), live(bob)]);
  });

  test('reaches every copy of its stream', async () => {
    const { target, load } = await loadedTable([ann]);
    await load([ann], { settings: { stream_maps: { copies: { __source__: 'users' } } } });

    expect(await target.rows('copies')).toStrictEqual([ann, ...filler].map(live));
  });

  test.each([
    ['a key that is not first', ['{"name":"Ann","id":1}', '{"name":"Bob","id":2}']],
    ['keys in unusual spellings', ['{"id":1.0,"name":"Ann"}', '{ "id" : 2e0, "name":"Bob"}']],
    ['a member after the record', ['{"id":1,"name":"Ann"},"other":{}', '{"id":2,"name":"Bob"}']],
  ])('leaves its row live if it has %s', async (_, rows) => {
    const { load, stored } = await loadedTable(rows);

    expect(await load(rows, { version: 2 })).toMatchObject({ skipped: true, unchanged: 1102, deleted: 0 });
    expect(await stored()).toStrictEqual([live(ann), live(bob)]);
  });

  test.each(['{"id":,"name":"Ann"}', '{"name" "Ann"}', '{"id":1,"name":"Ann"'])(
    'is named if it has %s',
    async (json) => {
      const { load } = await loadedTable([ann]);

      await expect(load([json])).rejects.toThrow(/line 1102\b.*not a JSON object/is);
    },
  );
});
