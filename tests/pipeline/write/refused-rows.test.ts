import { randomBytes } from 'node:crypto';
import { onCitus, unlessCitus } from '../../support/distribution.js';
import { integer, object, span, stream, text } from '../../support/singer.js';
import { MONDAY, TUESDAY, failure, freshTarget, tempFile } from '../../support/target.js';
import { prepared, rejects, sending, stored, withField } from '../../support/columns.js';

const REJECT = { on_invalid_record: 'reject' };
const t = withField(integer);
const CHECKED = 'CREATE TABLE t (id bigint PRIMARY KEY, v bigint CONSTRAINT positive CHECK (v > 0))';

test.each([
  ['a check', ['ALTER TABLE t ADD CHECK (v <> 4711)'], '23514'],
  [
    'a deferred foreign key',
    [
      'CREATE TABLE known AS SELECT generate_series(1, 9) AS n',
      'ALTER TABLE known ADD UNIQUE (n)',
      ...(onCitus ? [`SELECT create_reference_table('known')`, `SELECT create_distributed_table('t', 'id')`] : []),
      'ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES known (n) INITIALLY DEFERRED',
    ],
    '23503',
  ],
  // Citus distributes no table that has a trigger.
  ...(onCitus
    ? []
    : [
        [
          'a trigger',
          [
            `CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no %', NEW.v; END$$`,
            'CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.v > 9) EXECUTE FUNCTION veto()',
          ],
          'P0001',
        ],
      ]),
])('a row that %s refuses is rejected alone, and its value is not told', async (_, statements, code) => {
  const target = await prepared([CHECKED, ...statements], { ...REJECT, load_method: 'scd2' });
  const { logs, streams } = await target.load(sending(integer, [1, 2, 4711, 4, 5]));
  expect(await stored(target)).toStrictEqual(['1', '2', '4', '5']);
  expect(await target.sql('SELECT count(*) FROM t__history')).toStrictEqual([['4']]);
  expect(streams).toMatchObject([{ inserted: 4, rejected: 1 }]);
  expect(await rejects(target)).toStrictEqual([['4', expect.stringContaining(code)]]);
  expect(JSON.stringify([logs, await rejects(target)]).replaceAll(target.schema, '')).not.toContain('4711');
});

test('a key too long for its index and a number too big for jsonb are rejected', async () => {
  const target = freshTarget(REJECT);
  const documents = stream('t', { id: text, v: object });
  await target.load(
    documents.records([{ id: randomBytes(3000).toString('hex') }, '{"id":"a","v":{"n":1e999999}}', { id: 'b', v: {} }]),
  );
  expect(await target.rows('t')).toStrictEqual([{ id: 'b', v: {}, _sdc_deleted_at: null }]);
  expect(await rejects(target)).toStrictEqual([
    ['2', expect.stringContaining('54000')],
    ['3', expect.stringContaining('22003')],
  ]);
});

// Citus does not pass on where a worker's error was raised.
unlessCitus().each(['tsvector', 'tsquery', 'jsonpath'])(
  'a %s with a syntax error is rejected, and not told',
  async (type) => {
    const target = await prepared([`CREATE TABLE t (id bigint PRIMARY KEY, v ${type})`], REJECT);
    await target.load(sending(text, ['"1"', '"4711 \'"']));
    expect(await target.sql('SELECT id FROM t')).toStrictEqual([['1']]);
    expect(await rejects(target)).toStrictEqual([
      ['3', 'Postgres refused the row: a value is not valid (SQLSTATE 42601)'],
    ]);
  },
);

test('by default the load stops at the line that Postgres refuses', async () => {
  const target = await prepared([CHECKED]);
  const error = await failure(target.load(sending(integer, [1, -1, 3])));
  expect(error).toMatchObject({
    exitCode: 3,
    message: expect.stringMatching(/line 3: .*"positive".*on_invalid_record/),
  });
});

test('a rejected record leaves its row as it was, and live', async () => {
  const target = await prepared([CHECKED], REJECT);
  await target.load(
    t.refresh(
      1,
      span(1, 4).map((id) => ({ id, v: id })),
    ),
    { at: MONDAY },
  );
  await target.load(
    t.refresh(2, [
      { id: 1, v: 'x' },
      { id: 2, v: -1 },
      { id: 3, v: 30 },
    ]),
    { at: TUESDAY },
  );
  expect(await target.rows('t')).toStrictEqual([
    { id: 1, v: 1, _sdc_deleted_at: null },
    { id: 2, v: 2, _sdc_deleted_at: null },
    { id: 3, v: 30, _sdc_deleted_at: null },
    { id: 4, v: 4, _sdc_deleted_at: TUESDAY },
  ]);
});

test('a record that is rejected again stays one reject, and max_rejects stops a run', async () => {
  const target = freshTarget({ ...REJECT, max_rejects: 1 });
  await target.load(sending(integer, ['"x"']));
  await target.load(sending(integer, ['"x"']));
  expect(await target.sql('SELECT times FROM rejects')).toStrictEqual([['2']]);
  await expect(target.load(sending(integer, ['"x"', '"y"']))).rejects.toMatchObject({
    exitCode: 3,
    message: expect.stringContaining('max_rejects'),
  });
});

test('rejects from RECORDs and BATCH files replay once the cause is mended, and delete nothing', async () => {
  const target = await prepared([CHECKED], REJECT);
  const batch = {
    type: 'BATCH',
    stream: 't',
    encoding: { format: 'jsonl' },
    manifest: [tempFile('{"id":3,"v":-3}\r\n')],
  };
  await target.load([...t.records([{ id: 1, v: 1 }, '{"id":2,"v":-9007199254740993}'], 1), batch, t.activate(1)]);
  expect(await target.printed(['status'])).toMatchObject([{ live: 1, rejects: 2 }]);

  await target.sql('ALTER TABLE t DROP CONSTRAINT positive');
  const lines = await target.sql(`SELECT line FROM rejects WHERE stream = 't' ORDER BY run, id`);
  await target.load([t.schema, ...lines.flat()], { settings: { on_invalid_record: 'fail', full_refresh: false } });
  expect(await target.sql('SELECT v, _sdc_deleted_at FROM t ORDER BY id')).toStrictEqual([
    ['1', null],
    ['-9007199254740993', null],
    ['-3', null],
  ]);
});

// Citus allows no trigger, and its tables are not searched.
unlessCitus()('many refused rows take a few transactions, and end as halving the batch would leave them', async () => {
  const items = stream('items', { id: integer, size: integer, mood: text, code: text });
  const record = (id, more) => ({ id, size: id % 20, mood: id % 33 ? 'good' : 'odd', code: `c${id % 190}`, ...more });
  const records = [
    ...span(1, 200).map((id) => record(id)),
    record(1, { size: 0 }),
    record(20, { size: 5 }),
    record(2, { code: 'veto' }),
    record(3, { size: null }),
  ];
  const loadWith = async (SCD_SHORTCUTS) => {
    const target = freshTarget({ on_invalid_record: 'reject' });
    await target.createSchema(
      `CREATE TYPE mood AS ENUM ('good')`,
      'CREATE TABLE items (id bigint PRIMARY KEY, size bigint NOT NULL CHECK (size > 0), mood mood, code text UNIQUE)',
      `CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no %', NEW.code; END$$`,
      `CREATE TRIGGER veto BEFORE UPDATE ON items FOR EACH ROW WHEN (NEW.code = 'veto') EXECUTE FUNCTION veto()`,
    );
    const { streams } = await target.load(items.records(records), { env: { SCD_SHORTCUTS } });
    const [[transactions]] = await target.sql('SELECT count(DISTINCT xmin::text) FROM items');
    const rejects = await target.sql('SELECT line_number, reason, line FROM rejects ORDER BY line_number');
    return { transactions: Number(transactions), result: [streams[0].rejected, await target.rows('items'), rejects] };
  };
  const [searched, halved] = [await loadWith(''), await loadWith('refusalSearch=off')];

  expect(searched.result).toStrictEqual(halved.result);
  expect(searched.result[0]).toBe(27);
  expect(searched.transactions).toBe(1);
  expect(halved.transactions).toBeGreaterThan(20);
});
