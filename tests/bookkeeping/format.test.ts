// Later releases must open what this one stored. Once a format is released, a change to a snapshot of this file needs a
// new entry in MIGRATIONS, and code that still reads the old hashes and names.
import { lockClass, lockForSession } from '../../src/postgres/locks.js';
import { fitName, columnName } from '../../src/schema/identifiers.js';
import { historyName } from '../../src/tables/names.js';
import { date, dateTime, integer, number, span, stream, text } from '../support/singer.js';
import { MONDAY, TUESDAY, freshTarget } from '../support/target.js';

const KEYS = [
  ['integer', { id: integer }, '{"id":42}'],
  ['numeric', { id: number }, '{"id":-12345678901234567890.50}'],
  ['text', { id: text }, '{"id":"Zoë"}'],
  ['uuid', { id: { ...text, format: 'uuid' } }, '{"id":"abcdef00-0000-4000-8000-000000000001"}'],
  ['date', { id: date }, '{"id":"2025-06-02"}'],
  ['timestamp', { id: dateTime }, '{"id":"2025-06-02T03:04:05.678901Z"}'],
  ['composite', { org: text, id: integer }, '{"org":"a","id":42}'],
];
const keyedBy = (parts, name = 'things') => stream(name, parts, { key: Object.keys(parts) });

test('the tables of the bookkeeping, and the documents in them', async () => {
  const target = freshTarget({
    load_method: 'scd2',
    pipeline: 'crm',
    require_confirmation: true,
    add_record_metadata: false,
  });
  const users = stream('users', { id: integer, name: text });
  const rows = span(1, 1100).map((id) => ({ id }));
  await target.load(users.refresh(7, rows), { at: MONDAY });
  await target.load(users.records(rows.slice(1)), { at: TUESDAY, fullRefresh: true });

  const columns = await target.sql(`
    SELECT relname || '.' || attname || ' ' || format_type(atttypid, atttypmod)
      || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
      AND relnamespace IN ('${target.metadataSchema}'::regnamespace, '${target.schema}'::regnamespace)
    ORDER BY relname, attnum`);
  const indexes = await target.sql(`
    SELECT replace(indexdef, schemaname || '.', '') FROM pg_indexes
    WHERE schemaname = '${target.metadataSchema}' ORDER BY indexname`);
  const [{ columns: declared, history, refresh }] = await target.rows('tables');

  expect(await target.rows('format', 'version')).toStrictEqual([{ version: 4 }]);
  expect(columns.flat()).toMatchSnapshot('columns');
  expect(indexes.flat()).toMatchSnapshot('indexes');
  expect({ declared, history, refresh }).toMatchSnapshot(
    { refresh: { lastSync: expect.any(Number), salt: expect.any(String) } },
    'table',
  );
  expect(await target.rows('holds', 'run')).toMatchSnapshot('hold');
});

test('the hashes of the keys that ended a load', async () => {
  const target = freshTarget();
  await target.load(KEYS.flatMap(([name, parts, record]) => keyedBy(parts, name).records([record])));

  expect(Object.fromEntries(await target.sql(`SELECT stream, refresh ->> 'endKeys' FROM tables`))).toMatchSnapshot();
});

test('the names that stand in for those that Postgres cannot take', () => {
  const long = 'é'.repeat(40);
  const history = historyName({ schema: 'public', name: 'a'.repeat(60) }).name;

  expect([fitName(long), fitName(''), fitName('a\0b'), columnName('xmin'), history]).toMatchSnapshot();
});

test('the advisory locks, by which two releases keep out of each other', () => {
  expect([lockForSession('table', 'public', 'users').inlined(), lockClass('run', '_scd')]).toMatchSnapshot();
});

describe('a key that an earlier release erased stays erased', () => {
  /** As `erase` stored them, with the salt `salt`: the key's types, the check of the secret, and the key's hash. */
  const STORED = {
    integer: ['{numeric}', null, 'INKf5/rg7c9ASeHJAQst4j'],
    numeric: ['{numeric}', null, 'LR2TguIhLjVl6/lzgpNZ4x'],
    text: ['{text}', null, 'GoVS5C2IBT1l4eyJqQnbTw'],
    uuid: ['{uuid}', null, 'brdz3xUlTGyReWIYf3LwDC'],
    date: ['{"timestamp with time zone"}', null, 'ozGEL8oRaayqrwxk8+u3fj'],
    timestamp: ['{"timestamp with time zone"}', null, 'rC+cjb10j04MZVD7AZECmI'],
    composite: ['{text,numeric}', 'Evx6Tzt6yBhBI9x2lyO+yF58rXWx7HLKxS6btHgQ50M=', 'jYNUS8+QDIfA1WZHGdClED'],
  };

  test.each(KEYS)('%s', async (kind, parts, record) => {
    const [types, check, hash] = STORED[kind];
    const target = freshTarget(check ? { erasure_secret: 'a sample secret of some length' } : {});
    const things = keyedBy(parts);
    await target.load([things.schema]);
    await target.sql(
      `INSERT INTO key_hashers (table_id, key_columns, key_types, salt, secret_check)
       VALUES (1, '{${Object.keys(parts)}}', '${types}', 'salt', ${check ? `'${check}'` : 'NULL'})`,
      `INSERT INTO erased_keys (hasher_id, key_hash) VALUES (1, '${hash}')`,
    );

    expect((await target.load(things.records([record]))).streams).toMatchObject([{ records: 1, erased: 1 }]);
    expect(await target.rows('things')).toStrictEqual([]);
  });
});
