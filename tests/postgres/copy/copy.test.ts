import fc from 'fast-check';
import { CopyBuffer } from '../../../src/postgres/copy/copy-buffer.js';
import { copyInto } from '../../../src/postgres/copy/copy-in.js';
import { valueReader } from '../../../src/postgres/copy/copy-out.js';
import { intoMessages, keywordOf } from '../../../src/postgres/connection/messages.js';
import { sql } from '../../../src/postgres/sql.js';

test('the values of a binary COPY are read whole, wherever its chunks end', () => {
  const values = fc.array(fc.option(fc.uint8Array({ maxLength: 30 }).map((bytes) => Buffer.from(bytes))));
  const property = fc.property(values, fc.integer({ min: 1, max: 60 }), (sent, size) => {
    const rows = new CopyBuffer();
    for (const value of sent) {
      rows.startRow(1);
      if (value) rows.bytesField(value);
      else rows.nullField();
    }
    const output = Buffer.concat([...rows.payload()]);
    const received = [];
    const read = valueReader((bytes) => received.push(Buffer.from(bytes)));
    for (let at = 0; at < output.length; at += size) read(output.subarray(at, at + size));
    expect(received).toEqual(sent.filter((value) => value !== null));
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ['BEGIN; CREATE TABLE a (); COPY; ANALYZE a; COMMIT', false, 'BEGIN CREATE COPY ANALYZE COMMIT'],
  ['BEGIN; COPY; COPY; INSERT; DROP TABLE a; COMMIT', false, 'BEGIN COPY | COPY | INSERT DROP COMMIT'],
  ['SELECT; COPY; CREATE TABLE a AS TABLE b', false, 'SELECT | COPY | CREATE'],
  ['BEGIN; CREATE TABLE a (); COPY; SELECT; COMMIT', true, 'BEGIN | CREATE | COPY | SELECT COMMIT'],
])('%s (on Citus: %s) is sent as %s', (script, onCitus, expected) => {
  const statements = script.split('; ').map((text) => (text === 'COPY' ? copyInto(sql`a`, []) : sql.raw(text)));
  const messages = intoMessages(statements, onCitus).map((message) => message.map(keywordOf).join(' '));
  expect(messages.join(' | ')).toBe(expected);
});
