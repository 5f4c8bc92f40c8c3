// HalfSipHash-1-3 with a 64-bit output. It is keyed, so whoever can type into a source field cannot craft a change
// that keeps a record's fingerprint. It is written out here because it runs on every record, where a library's call
// into WebAssembly, with its copy of the bytes and its BigInt, costs more than the hash.
import { createHmac } from 'node:crypto';
import { viewOf } from '../common/byte-views.js';

const FINAL_ROUNDS = 3;

/** Hashes records' bytes. The last fingerprint is in `high` and `low`, since a BigInt for each would be slow. */
export class Fingerprinter {
  high = 0;
  low = 0;
  readonly #key: Int32Array;

  /** `key` has eight bytes or more. */
  constructor(key: Buffer) {
    this.#key = Int32Array.of(key.readInt32LE(0), key.readInt32LE(4));
  }

  /** `context` is all else that decides which row a record becomes. Each context gets a key of its own. */
  static of(secret: string, context: string): Fingerprinter {
    return new Fingerprinter(createHmac('sha256', secret).update(context).digest());
  }

  hash(bytes: Buffer, start: number, end: number): void {
    const view = viewOf(bytes);
    const key = this.#key;
    let v0 = key[0]!;
    let v1 = key[1]! ^ 0xee;
    let v2 = key[0]! ^ 0x6c796765;
    let v3 = key[1]! ^ 0x74656462;

    const wordsEnd = end - ((end - start) & 3);
    let lastWord = (end - start) << 24;
    for (let at = wordsEnd; at < end; at++) lastWord |= bytes[at]! << ((at - wordsEnd) * 8);

    // The round is written twice, since a function could not keep four words in registers.
    for (let at = start; at < wordsEnd; at += 4) {
      const word = view.getInt32(at, true);
      v3 ^= word;
      v0 = (v0 + v1) | 0;
      v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0;
      v2 = (v2 + v3) | 0;
      v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2;
      v0 = (((v0 << 16) | (v0 >>> 16)) + v3) | 0;
      v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0;
      v2 = (v2 + v1) | 0;
      v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2;
      v2 = (v2 << 16) | (v2 >>> 16);
      v0 ^= word;
    }

    // Round 0 takes in the last word.
    v3 ^= lastWord;
    for (let round = 0; round <= FINAL_ROUNDS * 2; round++) {
      v0 = (v0 + v1) | 0;
      v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0;
      v2 = (v2 + v3) | 0;
      v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2;
      v0 = (((v0 << 16) | (v0 >>> 16)) + v3) | 0;
      v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0;
      v2 = (v2 + v1) | 0;
      v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2;
      v2 = (v2 << 16) | (v2 >>> 16);
      if (round === 0) {
        v0 ^= lastWord;
        v2 ^= 0xee;
      } else if (round === FINAL_ROUNDS) {
        this.low = v1 ^ v3;
        v1 ^= 0xdd;
      }
    }
    this.high = v1 ^ v3;
  }
}
