import fc from 'fast-check';
import { NewKeys } from '../../src/merge/new-keys.js';
import { CopyBuffer } from '../../src/postgres/copy/copy-buffer.js';
import { hashKey } from '../../src/rows/key-hash.js';

function batchOf(keys) {
  const buffer = new CopyBuffer();
  const rows = keys.map((key) => {
    const start = buffer.length;
    buffer.startRow(1);
    buffer.bytesField(Buffer.from(String(key)));
    return { start, keyEnd: buffer.length, keyHash: hashKey(buffer, start + 2, [false]) };
  });
  return { buffer, rows };
}

test('batches are admitted until a key comes twice, whether their keys rise or not', () => {
  const steps = fc.oneof(
    { weight: 30, arbitrary: fc.integer({ min: 1, max: 9 }) },
    { weight: 1, arbitrary: fc.integer({ min: -60, max: 0 }) },
  );
  const batches = fc.array(fc.array(steps, { minLength: 1, maxLength: 10 }), { maxLength: 12, size: 'max' });
  const property = fc.property(batches, (lists) => {
    const [keys, seen] = [new NewKeys(), []];
    for (const list of lists) {
      const next = list.map((step) => seen[seen.push((seen.at(-1) ?? 90) + step) - 1]);
      const areNew = new Set(seen).size === seen.length;
      expect(keys.admit(batchOf(next))).toBe(areNew);
      if (!areNew) return;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
