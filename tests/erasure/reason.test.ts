import { Reason } from '../../src/erasure/reason.js';
import { integer, stream, text } from '../support/singer.js';
import { freshTarget } from '../support/target.js';
import { column, erase } from './support.js';

test.each([
  ['in any letter case', 'from U1@Example.com.', ['u1@example.com'], 'from [erased].'],
  ['as text, not as a pattern', '+1 (555) 0100, a.c.e, abcde', ['+1 (555) 0100', 'a.c.e'], '[erased], [erased], abcde'],
  ['with the longest first', 'north wing', ['north', 'north wing'], '[erased]'],
  ['but not inside a word or number', 'freedom 47110 id4711', ['free', '4711'], 'freedom 47110 id[erased]'],
  ['unless it is short', 'Article 17', ['17'], 'Article 17'],
])('a value is masked %s', (_, given, values, masked) => {
  const reason = new Reason(given);
  for (const value of values) reason.lookFor(value);
  expect(reason.masked).toBe(masked);
});

test.each([
  ['an erasure', [], '[erased] ([erased], now [erased]) of [erased], ticket 7300, not u2@example.com'],
  ['a redaction', 'email', '[erased] ([erased], now 90210) of north, ticket 7300, not u2@example.com'],
])('%s keeps the texts and keys that it takes out of the receipt', async (_, set, masked) => {
  const accounts = stream('accounts', { id: integer, email: text, site: text, cents: integer });
  const target = freshTarget({ load_method: 'scd2' });
  await target.load(
    accounts.records([
      { id: 90210, email: 'old@example.com', site: 'north', cents: 7300 },
      { id: 90210, email: 'new@example.com' },
      { id: 2, email: 'u2@example.com' },
    ]),
  );
  const reason = 'new@example.com (old@example.com, now 90210) of north, ticket 7300, not u2@example.com';
  await erase(target, 'accounts', { where: 'email=new@example.com', set, reason });
  expect(await column(target, 'SELECT reason FROM erasures')).toStrictEqual([masked]);
});
