import fc from 'fast-check';
import { viewOf } from '../../src/common/byte-views.js';
import { CopyBuffer } from '../../src/postgres/copy/copy-buffer.js';
import { skipValue } from '../../src/json/scan.js';
import { codecFor } from '../../src/codecs/index.js';
import { SLACK_BYTES } from '../../src/codecs/quick-encoders.js';
import { SEED, integerText, numberText, stringText, timestampText, withTypo } from '../json/arbitrary.js';

const field = (out, end) => ({ end, field: out.bytes.toString('hex', 0, out.length) });

/** With only the room that it is promised, and that not cleared. */
function byQuickEncoder(type, bytes) {
  const limit = Math.min(bytes.indexOf('\n'), bytes.length - 4);
  const out = new CopyBuffer(Math.max(limit, 0) + SLACK_BYTES);
  out.bytes.fill(0xaa);
  return field(out, codecFor(type).quickEncoder[1](out, viewOf(bytes), 0, limit));
}

function byCodec(type, bytes) {
  const out = new CopyBuffer();
  const found = { traits: 0 };
  const end = skipValue(bytes, 0, 0, found);
  codecFor(type).encode(out, bytes, 0, end, found.traits);
  return field(out, end);
}

const zeros = fc.string({ unit: fc.constantFrom(...'0000001'), minLength: 1, maxLength: 14 });
const roundNumber = fc
  .tuple(fc.constantFrom('0', '-0', '1', '-7', '10000', '200000000'), zeros)
  .map((n) => n.join('.'));

describe.each([
  ['boolean', fc.constantFrom('true', 'false'), ['true', 'false']],
  ['bigint', fc.oneof(integerText, numberText), ['0', '-0', '-1', '999999999999999', '-4294967296']],
  ['numeric', fc.oneof(numberText, roundNumber), ['0', '-0.00', '0.00001', '10000', '-12345.678900']],
  ['text', stringText, ['""', '"a"', '"abcd"', '"é😀 {}"']],
  ['timestamp with time zone', timestampText, ['"2024-02-29T23:59:59Z"', '"0001-01-01T00:00:00.000001+00:00"']],
])('the quick encoder for %s', (type, value, usual) => {
  test.each(usual)('takes %s', (text) => {
    const bytes = Buffer.from(`${text},"b":1}\n`);
    expect(byQuickEncoder(type, bytes)).toStrictEqual(byCodec(type, bytes));
  });

  test('writes what the codec does or nothing, up to the last byte of the input', () => {
    const rest = fc.constantFrom('\n', '}\n', '}}\n', ',"b":1}\n', '\n"1234567"\n');
    const property = fc.property(fc.oneof(value, withTypo(value)), rest, (text, after) => {
      const bytes = Buffer.from(text + after);
      const written = byQuickEncoder(type, bytes);
      expect(written).toStrictEqual(written.end === 0 ? { end: 0, field: '' } : byCodec(type, bytes));
    });
    fc.assert(property, { seed: SEED, numRuns: 2000 });
  });
});

test.each(['numeric(12,2)', 'character varying(3)', 'timestamp(3) with time zone', 'text[]', 'integer'])(
  '%s has a limit or a form of its own, and so no quick encoder',
  (type) => {
    expect(codecFor(type).quickEncoder).toBeUndefined();
  },
);
