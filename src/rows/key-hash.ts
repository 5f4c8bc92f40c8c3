import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { NUMERIC_SCALE_OFFSET } from '../codecs/numbers.js';

/**
 * A 53-bit hash of the COPY fields of a key, which start at `start`. `numeric` says which parts are of that type.
 * The bookkeeping holds these hashes, so the function must not change. It runs for every record, and on a few bytes a
 * call into a hash library costs several times as much.
 */
export function hashKey({ bytes, view }: CopyBuffer, start: number, numeric: readonly boolean[]): number {
  let low = 0x243f6a88;
  let high = 0x13198a2e;
  let at = start;
  for (const isNumeric of numeric) {
    const end = at + 4 + view.getInt32(at);
    const scaleAt = isNumeric ? at + 4 + NUMERIC_SCALE_OFFSET : end;
    for (at += 3; at < end; at++) {
      const byte = at === scaleAt || at === scaleAt + 1 ? 0 : bytes[at]!;
      low = Math.imul(low ^ byte, 0x9e3779b1);
      low ^= low >>> 15;
      high = (Math.imul(high ^ byte, 0x85ebca77) + low) | 0;
    }
  }
  high = Math.imul(high ^ (high >>> 16), 0xc2b2ae3d);
  low = Math.imul(low ^ high ^ (high >>> 13), 0x27d4eb2f);
  return (high >>> 11) * 2 ** 32 + ((low ^ (low >>> 16)) >>> 0);
}

/** Thirty bits of a key's hash, which V8 keeps as a small integer. */
export const SHORT_HASH_MASK = 0x3fffffff;
export const shortHash = (keyHash: number) => keyHash & SHORT_HASH_MASK;
