import { jest } from '@jest/globals';
import fc from 'fast-check';
import { CopyBuffer } from '../../src/postgres/copy/copy-buffer.js';
import { JsonSyntaxError } from '../../src/json/scan.js';
import { declare } from '../../src/schema/declaration.js';
import { InvalidRecord } from '../../src/rows/invalid-record.js';
import { NeedsWidening, RowEncoder } from '../../src/rows/row-encoder.js';
import { METADATA_TYPES } from '../../src/schema/sdc-columns.js';
import { describeTable } from '../../src/tables/table.js';
import * as json from '../json/arbitrary.js';
import { dateTime, integer, number, stream, text } from '../support/singer.js';
import { MONDAY, TUESDAY, freshTarget } from '../support/target.js';
import { rejects } from '../support/columns.js';

const { SEED, arrayText, integerText, jsonText, numberText, objectText, stringText, timestampText, withTypo } = json;
const flag = fc.constantFrom('true', 'false');
const seldom = (usual, rare, times) => fc.oneof({ arbitrary: usual, weight: times }, rare);
const anyValue = fc.oneof(fc.constantFrom('null', 'null', '"\\u0000"', 'NaN', '""', '"007"'), jsonText, timestampText);

/** By name: the schema, the usual values, and the column's type if it is not the one that the schema gives. */
const FIELDS = {
  id: [{ type: 'integer' }, integerText],
  code: [{ type: 'string' }, stringText],
  n: [number, numberText],
  whole: [integer, integerText, 'numeric'],
  small: [integer, fc.integer({ min: -40_000, max: 400_000 }).map(String), 'smallint'],
  either: [{ type: ['integer', 'string'] }, integerText, 'bigint'],
  short: [{ ...text, pattern: '^..$' }, seldom(fc.constant('"ab"'), fc.constant('"abc"'), 5)],
  at: [dateTime, timestampText],
  yes: [{ type: 'boolean' }, flag],
  gone: [{ type: ['boolean', 'null'] }, seldom(fc.constant('false'), flag, 3)],
  list: [{ type: 'array', items: text }, arrayText(stringText)],
  document: [{ type: ['object', 'null'] }, objectText(jsonText)],
  nest: [
    { type: ['object', 'null'], properties: { x: text } },
    seldom(
      stringText.map((x) => `{"x": ${x}}`),
      anyValue,
      9,
    ),
  ],
  _sdc_own: [text, stringText],
};
const UNDECLARED = { other: flag, _sdc_deleted_at: seldom(fc.constant('null'), timestampText, 3) };

function encoderFor({ key, required, closed, ...chosen }) {
  const settings = { columnTypes: new Map(), addRecordMetadata: true, ...chosen };
  const properties = Object.fromEntries(Object.entries(FIELDS).map(([name, [schema]]) => [name, schema]));
  const schema = { properties, required, additionalProperties: !closed };
  const declaration = declare({ stream: 't', schema, keyProperties: key, bookmarkProperties: [] }, settings, 1);
  const columns = declaration.fields.map(({ column, type }) => ({ name: column, type: FIELDS[column]?.[2] ?? type }));
  const metadata = [...METADATA_TYPES].map(([name, type]) => ({ name, type }));
  const entry = { schema: 's', name: 't', key, appended: key.length === 0, columns };
  const table = describeTable(entry, { columns: [...columns, ...metadata] });
  return new RowEncoder(table, declaration, settings, { loadTime: MONDAY, syncStartedAt: 1 });
}

function recordOf(record, extracted = '') {
  const bytes = Buffer.from(`"${extracted}"${record}\n`);
  const start = extracted.length + 2;
  return { bytes, start, end: bytes.length - 1, extractedStart: 1, extractedEnd: extracted ? start - 1 : 0 };
}

/** What `encode` adds to a buffer that has no room to spare. */
function outcome(encoder, encode) {
  const out = new CopyBuffer(3);
  out.appendText('old');
  const row = encode(out);
  return { row, bytes: out.bytes.toString('hex', 0, out.length), changes: row && { ...encoder.values.changes } };
}

const byLayout = (encoder, record) => outcome(encoder, (out) => encoder.encodeByLayout(record, out, {}));

const inFull = (encoder, record) =>
  outcome(encoder, (out) => {
    try {
      encoder.values.read(record.bytes, record.start, record.end);
      return encoder.encode(record, out, {});
    } catch (error) {
      if ([InvalidRecord, JsonSyntaxError, NeedsWidening].some((kind) => error instanceof kind)) return undefined;
      throw error;
    }
  });

const PLAIN = { key: ['id'], required: [], validateRecords: true };
const FLATTENING = { maxDepth: 1, separator: '__', maxKeyLength: 63 };
const anySettings = fc.record({
  key: fc.constantFrom(['id'], ['code', 'id'], []),
  required: fc.constantFrom([], ['code']),
  closed: seldom(fc.constant(false), fc.boolean(), 3),
  validateRecords: fc.boolean(),
  missingFields: fc.constantFrom('keep', 'null'),
  deletedAtField: fc.constantFrom(undefined, 'gone'),
  flattening: fc.constantFrom(undefined, FLATTENING),
});

/** Records that mostly have the same members, in the same order and with the same spaces. */
const similarRecords = fc
  .tuple(
    fc.oneof(
      fc.integer({ min: 2, max: 14 }).map((count) => Object.keys(FIELDS).slice(0, count)),
      fc
        .shuffledSubarray([...Object.keys(FIELDS), ...Object.keys(UNDECLARED), 'n'])
        .map((names) => [...names, ...['code', 'id'].filter((name) => !names.includes(name))]),
    ),
    json.space,
  )
  .chain(([names, space]) => {
    const values = names.map((name) => seldom(FIELDS[name]?.[1] ?? UNDECLARED[name], anyValue, 15));
    const record = fc.tuple(...values).map((texts) => `{${texts.map((v, i) => `"${names[i]}":${space}${v}`).join()}}`);
    const extracted = seldom(fc.constantFrom('', TUESDAY), fc.constant('soon'), 20);
    return fc.array(fc.tuple(seldom(record, withTypo(record), 4), extracted), { minLength: 12, maxLength: 12 });
  });

test('a layout gives the row that a full reading does, or leaves the record to it', () => {
  jest.useFakeTimers({ now: new Date(TUESDAY) });
  const taken = { hits: 0, misses: 0 };
  const property = fc.property(anySettings, similarRecords, (settings, records) => {
    const [learner, reference] = [encoderFor(settings), encoderFor(settings)];
    for (const [line, extracted] of records) {
      const record = recordOf(line, extracted);
      const tried = learner.hasLayout;
      const quick = byLayout(learner, record);
      const untouched = { row: undefined, bytes: Buffer.from('old').toString('hex'), changes: undefined };
      expect(quick).toStrictEqual(quick.row ? inFull(reference, record) : untouched);
      if (tried) taken[quick.row ? 'hits' : 'misses']++;
      if (!quick.row) inFull(learner, record);
    }
  });
  try {
    fc.assert(property, { seed: SEED, numRuns: 400 });
  } finally {
    jest.useRealTimers();
  }
  expect(Math.min(taken.hits, taken.misses)).toBeGreaterThan(500);
});

test('a null in the place of a flattened object is no model for the values in it', () => {
  const encoder = encoderFor({ ...PLAIN, flattening: FLATTENING });
  inFull(encoder, recordOf('{"id":1,"nest":null}'));
  expect(byLayout(encoder, recordOf('{"id":2,"nest":"x"}')).row).toBeUndefined();
});

test('a layout that records stop fitting is given up, and a later one is learnt', () => {
  const encoder = encoderFor(PLAIN);
  inFull(encoder, recordOf('{"id":1}'));
  const record = recordOf('{"id":2,"code":"a"}');
  const ways = Array.from({ length: 1100 }, () => {
    const tried = encoder.hasLayout;
    if (byLayout(encoder, record).row) return 'fits';
    inFull(encoder, record);
    return tried ? 'misses' : 'rests';
  });
  expect(ways.filter((way, index) => way !== ways[index - 1])).toStrictEqual(['misses', 'rests', 'fits']);
});

test('records that look like the first are still checked, widen their columns and delete their rows', async () => {
  const target = freshTarget({ on_invalid_record: 'reject', streams: { t: { deleted_at_field: 'gone' } } });
  const gone = { type: 'boolean' };
  const t = stream('t', { id: integer, n: integer, at: dateTime, gone });
  const line = (id, n, at = `"${MONDAY}"`, isGone = false) => `{"gone":${isGone},"id":${id},"n":${n},"at":${at}}`;
  const records = [line(1, 1), line(2, 2), line(3, '"3"'), line(4, 4, '"2024-02-30T00:00:00Z"'), line('null', 5)];
  await target.load(t.records([...records, line(6, 10n ** 20n), line(7, 7, 'null'), line(2, 8, 'null', true)]), {
    at: TUESDAY,
  });
  expect(
    await target.sql(`SELECT id, n, at = '${MONDAY}', gone, _sdc_deleted_at = '${TUESDAY}' FROM t ORDER BY id`),
  ).toStrictEqual([
    ['1', '1', 't', 'f', null],
    ['2', '8', null, 't', 't'],
    ['6', '100000000000000000000', 't', 'f', null],
    ['7', '7', null, 'f', null],
  ]);
  expect(await rejects(target)).toStrictEqual([
    ['4', expect.stringContaining('column n: the value is a string')],
    ['5', expect.stringContaining('column at: the value is not a possible')],
    ['6', expect.stringContaining('column id:')],
  ]);
});

test('a rule across fields holds for every record, however like the first it is', async () => {
  const target = freshTarget({ on_invalid_record: 'reject' });
  const properties = { id: integer, a: integer };
  const schema = { properties, not: { properties: { id: { const: 2 }, a: { const: 2 } } } };
  const records = [1, 2, 3].map((id) => ({ type: 'RECORD', stream: 't', record: { id, a: 2 } }));
  await target.load([{ type: 'SCHEMA', stream: 't', schema, key_properties: ['id'] }, ...records]);
  expect(await target.rows('t')).toStrictEqual([
    { id: 1, a: 2, _sdc_deleted_at: null },
    { id: 3, a: 2, _sdc_deleted_at: null },
  ]);
  expect(await rejects(target)).toStrictEqual([['3', expect.any(String)]]);
});
