import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { startPostgres } from '../support/postgres.js';
import { boolean, date, dateTime, integer, number, object, span, stream, text, toText } from '../support/singer.js';
import { ROOT, emptyFolder } from './support/checkout.js';
import { attempt, run } from './support/run.js';
import { venv } from './support/venv.js';

const COMMAND = join(ROOT, 'dist/cli/main.js');
const listOf = (items) => ({ type: ['array', 'null'], items });
const formatted = (format, rest) => ({ ...text, format, ...rest });

/** A field for each column type of target-postgres, and for each case in which a new column of ours is another. */
const FIELDS = {
  big: [integer, '9007199254740993'],
  small: [{ ...integer, minimum: 0, maximum: 9 }, '7'],
  amount: [number, '12345678901234567890.123456789'],
  flag: [boolean, 'true'],
  'Mixed Case': [text, '"é\\n\\\\"'],
  at: [dateTime, '"2024-03-10T08:30:00.123456+02:00"'],
  day: [date, '"2024-02-29"'],
  clock: [formatted('time'), '"06:30:00"'],
  token: [formatted('uuid'), '"00000000-0000-0000-0000-00000000000a"'],
  decimal: [formatted('singer.decimal'), '"1.10"'],
  sized: [formatted('x-singer.decimal', { precision: 6, scale: 2 }), '"1.10"'],
  bytes: [{ ...text, contentEncoding: 'base16' }, '"00ff"'],
  document: [object, '{"n": 0.12345678901234567890123, "é": [1, null]}'],
  anything: [{ type: 'array' }, '[1, "a"]'],
  counts: [listOf(integer), '[1, null]'],
  amounts: [listOf(number), '[1.50]'],
  words: [listOf(text), '["a,b", "NULL"]'],
  flags: [listOf(boolean), '[true]'],
  documents: [listOf(object), '[{"a": 1.5}]'],
  either: [{ type: ['string', 'integer'] }, '1'],
  branches: [{ anyOf: [integer, number] }, '1'],
  choice: [{ oneOf: [integer, text] }, '1'],
  untyped: [{}, '{"a": 1}'],
};
const things = stream('crm-Things', {
  id: integer,
  ...Object.fromEntries(Object.entries(FIELDS).map(([name, [schema]]) => [name, schema])),
});
const thing = (id, changes = {}) => {
  const members = Object.entries(FIELDS).map(([name, [, json]]) => `"${name}":${changes[name] ?? json}`);
  return `{"id":${id},${members.join()}}`;
};
const users = stream('users', { id: integer, plan: text });
const plans = (...ids) => ids.map((id) => ({ id, plan: 'free' }));

let server, client, bin;

const select = async (query) => (await client.query({ text: query, rowMode: 'array' })).rows;
const wholeRows = async (table) => (await select(`SELECT whole::text FROM ${table} AS whole ORDER BY 1`)).flat();
const ids = async (from) => (await select(`SELECT id::int FROM ${from} ORDER BY id`)).flat();
const columns = (schema) =>
  select(`
    SELECT table_name, column_name, udt_name, is_nullable FROM information_schema.columns
    WHERE table_schema = '${schema}' ORDER BY table_name, ordinal_position`);

/** Both loaders, with one config file. */
function loaders(settings) {
  const config = join(emptyFolder(), 'config.json');
  const connection = { host: '127.0.0.1', port: server.port, user: 'postgres', password: 'unused' };
  writeFileSync(config, JSON.stringify({ ...connection, database: 'postgres', ...settings }));
  const options = (messages) => ({ input: toText(messages) });
  return {
    theirs: (messages) => run(join(bin, 'target-postgres'), ['--config', config], options(messages)),
    ours: (messages, ...args) => run(process.execPath, [COMMAND, ...args, '--config', config], options(messages)),
    attempt: (messages) => attempt(process.execPath, [COMMAND, '--config', config], options(messages)),
  };
}

beforeAll(async () => {
  [server, bin] = await Promise.all([
    startPostgres({ settings: { timezone: 'UTC' } }),
    venv('meltanolabs-target-postgres==0.8.1', 'singer-sdk==0.54.9'),
  ]);
  client = new pg.Client(server.url);
  await client.connect();
});

afterAll(async () => {
  await client?.end();
  await server?.stop();
});

test('tables, views and values stay as they were, and then follow the source', async () => {
  const { theirs, ours } = loaders({
    default_target_schema: 'raw',
    interpret_content_encoding: true,
    sanitize_null_text_characters: true,
    ssl_enable: false,
    'dialect+driver': 'postgresql+psycopg',
  });
  const table = 'raw."Things"';
  const extract = (version, numbers) =>
    things.refresh(
      version,
      numbers.map((id) => thing(id)),
    );
  await theirs([...extract(1, span(1, 5)), ...extract(2, span(1, 4))]);
  await select(`CREATE VIEW raw.report AS SELECT id, at, amount, decimal FROM ${table} WHERE _sdc_deleted_at IS NULL`);
  const before = { columns: await columns('raw'), rows: await wholeRows(table) };

  const { stderr } = await ours(extract(3, span(1, 4)));
  expect({ columns: await columns('raw'), rows: await wholeRows(table) }).toStrictEqual(before);
  expect(stderr).not.toContain('"warn"');

  await ours(things.refresh(4, [thing(1), thing(2, { amount: '0.10' }), thing(4), thing(5), thing(6)]));
  const row = (id, amount = FIELDS.amount[1]) => `(${id},"2024-03-10 06:30:00.123456",${amount},1.10)`;
  expect(await wholeRows('raw.report')).toStrictEqual([row(1), row(2, '0.10'), row(4), row(5), row(6)]);
  expect(await ids(`${table} WHERE _sdc_deleted_at IS NOT NULL`)).toStrictEqual([3]);

  // Its anyOf column is a bigint, in which it would have rounded this.
  await ours(things.records([thing(1, { branches: '1.5' })]));
  expect(await select(`SELECT branches FROM ${table} WHERE id = 1`)).toStrictEqual([['1.5']]);

  await theirs(extract(5, [1, 3]));
  expect(await ids('raw.report')).toStrictEqual([1, 3]);
});

test('a refresh that nothing confirms is held, as the table has no past to compare it with', async () => {
  const { theirs, ours } = loaders({ default_target_schema: 'held', use_copy: true });
  await theirs(users.records(plans(1, 2, 3)));
  await ours(users.records(plans(1, 3)), '--full-refresh');
  expect(await ids('held.users WHERE _sdc_deleted_at IS NULL')).toStrictEqual([1, 2, 3]);
  await ours([], 'finalize');
  expect(await ids('held.users WHERE _sdc_deleted_at IS NULL')).toStrictEqual([1, 3]);
});

test('a table with no key is appended to, and a refresh retires the rows that were there', async () => {
  const { theirs, ours } = loaders({ default_target_schema: 'keyless', hard_delete: true });
  const events = stream('events', { id: integer }, { key: [] });
  await theirs(events.refresh(1, [{ id: 1 }, { id: 1 }]));
  await ours(events.records([{ id: 2 }]));
  expect(await ids('keyless.events')).toStrictEqual([1, 1, 2]);
  await ours(events.refresh(2, [{ id: 1 }, { id: 3 }]));
  expect(await ids('keyless.events')).toStrictEqual([1, 3]);
});

test('flattened columns have the same names, abbreviated ones too', async () => {
  const flattening = { flattening_enabled: true, flattening_max_depth: 2, flattening_max_key_length: 24 };
  const { theirs, ours } = loaders({ default_target_schema: 'flat', ...flattening });
  const nest = (properties) => ({ ...object, properties });
  const orders = stream('orders', {
    id: integer,
    tags: listOf(text),
    billing_address: nest({ city: text, location: nest({ postal_code: text, point: nest({ x: number }) }) }),
  });
  const address = { city: 'Oslo', location: { postal_code: '0150', point: { x: 1.5 } } };
  const messages = orders.records([{ id: 1, tags: ['a'], billing_address: address }, { id: 2 }]);
  await theirs(messages);
  const before = { columns: await columns('flat'), rows: await wholeRows('flat.orders') };
  expect(before.columns.map(([, name]) => name)).toContain('ba__loc__postal_code');
  await ours(messages);
  expect({ columns: await columns('flat'), rows: await wholeRows('flat.orders') }).toStrictEqual(before);
});

test.each([
  ['its default schema', {}, 'Set default_target_schema to melty'],
  ['append-only, which it ignores', { default_target_schema: 'kept', load_method: 'append-only' }, 'ignores'],
])('a config that relies on %s stops before it writes', async (_, settings, remedy) => {
  const { theirs, attempt } = loaders(settings);
  await theirs(users.records(plans(1)));
  const { code, stderr } = await attempt(users.records(plans(1, 2)));
  expect([code, stderr]).toStrictEqual([2, expect.stringContaining(remedy)]);
  expect(await ids(`${settings.default_target_schema ?? 'melty'}.users`)).toStrictEqual([1]);
});
