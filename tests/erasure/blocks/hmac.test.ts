import { createHmac } from 'node:crypto';
import { Hmac } from '../../../src/erasure/blocks/hmac.js';

const bytesOf = (length, seed) => Buffer.from(Array.from({ length }, (_, at) => at * 151 + seed));

test.each([0, 32, 44, 64, 65])('a key of %i bytes hashes messages of each length as node:crypto does', (keyLength) => {
  const [key, bytes] = [bytesOf(keyLength, 7), bytesOf(200, 201)];
  const hmac = new Hmac(key);
  for (let length = 0; length <= bytes.length; length++) {
    const expected = createHmac('sha256', key).update(bytes.subarray(0, length)).digest('hex');
    expect(hmac.digest(bytes, length).toString('hex')).toBe(expected);
  }
});
