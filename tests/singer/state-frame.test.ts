import { Lines } from '../../src/singer/lines.js';
import { MessageParser } from '../../src/singer/parser.js';

/** The last line's message, or the error about it. */
function lastOf(...texts) {
  const lines = new Lines();
  const parser = new MessageParser(lines);
  lines.push(Buffer.from(`${texts.join('\n')}\n`));
  let message;
  try {
    while (lines.next()) message = parser.parse();
    return message;
  } catch (error) {
    return error.message;
  }
}

const state = (value) => `{"type":"STATE","value":${value}}`;

test.each([
  '{"bookmarks":{"users":{"id":12345678901234567890.10}}}',
  '{}',
  'null',
  ' {"a":1} ',
  '{"a":1},"value":{"b":2}',
  '{"a":1},"type":"OTHER","more":{}',
  '{"a":}',
  '{"a":1',
  '{"a":1}}',
  '',
])('a STATE with the value %s is read the same after another STATE as on its own', (value) => {
  expect(lastOf(state('{"first":true}'), state(value))).toStrictEqual(lastOf('', state(value)));
});

test('a STATE that follows another has its own value', () => {
  expect(lastOf(state('{"id":1}'), state('{"id":22}'))).toStrictEqual({ type: 'STATE', value: '{"id":22}' });
});
