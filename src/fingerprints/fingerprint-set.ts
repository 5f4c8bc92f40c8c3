import { bitsFor, hasBit, setBit } from '../common/bits.js';

const LOAD_FACTOR = 0.85;
const HASH_RANGE = 2 ** 30;
/** A slot of the index has an entry's number, from 1, and above it the last bits of its key's hash. */
const NUMBER_BITS = 24;
const NUMBER_MASK = 2 ** NUMBER_BITS - 1;
/** Past this many, naming the fingerprints to Postgres costs more than it saves. */
const MAX_UNMATCHED = 500_000;
/** Fingerprints are indexed this many at a time. */
const GROUP = 32;
/** Keeps a small table's bitmap from filling up with the keys that came before the set was read. */
const MIN_DIVISOR = 2 ** 17;
const NONE = -1;
/** Few enough bits to stay in the processor's cache. */
const SIEVE_MASK = 2 ** 18 - 1;
/** Likewise, for a table of slots. */
const CACHED_SLOTS = 2 ** 18 - 1;

/**
 * The fingerprints of a table's rows, in 13 bytes each. Each is bound to its key, by XOR with the key's hash.
 * They are kept in the table's order, which is mostly the tap's, so a record is first compared with the one after the
 * last match. That spares it the index, where it would wait for memory.
 */
export class FingerprintSet {
  readonly capacity: number;
  /** The two halves of each entry. */
  readonly #halves: Int32Array;
  /** Placed by the key's hash, so that a record meets the entries of its own key and few others. Zero where a slot is free. */
  readonly #index: Int32Array;
  /** A key whose row may have changed since the set was read has a bit in all three. So have a few others, by chance. */
  readonly #outdatedSieve = bitsFor(SIEVE_MASK);
  readonly #outdatedHomes: Uint8Array;
  readonly #outdatedRests: Uint8Array;
  readonly #divisor: number;
  /** A bit for each entry that a record has matched. */
  readonly #matched: Uint8Array;
  /** For each entry that is yet to be indexed: its home, its slot's value, and what its home held. */
  readonly #waiting = new Int32Array(GROUP * 3);
  #added = 0;
  #next = 0;

  /** `liveRows`: how many the table had when the fingerprints were read. */
  constructor(
    capacity: number,
    readonly liveRows: number,
  ) {
    this.capacity = Math.min(capacity, NUMBER_MASK);
    const slots = Math.ceil(this.capacity / LOAD_FACTOR) + 1;
    this.#halves = new Int32Array(this.capacity * 2);
    this.#index = new Int32Array(slots);
    this.#outdatedHomes = bitsFor(slots);
    this.#divisor = Math.max(slots, MIN_DIVISOR);
    this.#outdatedRests = bitsFor(this.#divisor);
    this.#matched = bitsFor(this.capacity);
  }

  /** Every live row has its fingerprint here. */
  get isWhole(): boolean {
    return this.#added === this.liveRows;
  }

  /** One that does not fit is left out, which only costs its record a trip to the database. */
  add(shortKeyHash: number, high: number, low: number): void {
    if (this.#added === this.capacity) return;
    const entry = this.#added++;
    this.#halves[entry * 2] = high;
    this.#halves[entry * 2 + 1] = low ^ shortKeyHash;
    const at = (entry % GROUP) * 3;
    this.#waiting[at] = this.#home(shortKeyHash);
    this.#waiting[at + 1] = (shortKeyHash << NUMBER_BITS) | (entry + 1);
    if (this.#added % GROUP === 0) this.#place(GROUP);
  }

  /** Call it after the last `add`. */
  seal(): void {
    this.#place(this.#added % GROUP);
  }

  /** Whether a record with this key and fingerprint is the one that wrote its row. */
  match(shortKeyHash: number, high: number, low: number): boolean {
    if (this.#isOutdated(shortKeyHash)) return false;
    const bound = low ^ shortKeyHash;
    const isNext = this.#next < this.#added && this.#holds(this.#next, high, bound);
    const entry = isNext ? this.#next : this.#find(shortKeyHash, high, bound);
    if (entry === NONE) return false;
    setBit(this.#matched, entry);
    this.#next = entry + 1;
    return true;
  }

  /**
   * The halves of each bound fingerprint that no record matched. Every row that the run did not carry has one of them,
   * and no row whose record was skipped. Undefined if either is not sure, or they are too many.
   */
  unmatched(): Int32Array | undefined {
    const entries = this.isWhole ? this.#unmatchedEntries() : undefined;
    if (!entries || this.#hasMatchedTwin(entries)) return undefined;
    return new Int32Array(entries.length * 2).map((_, at) => this.#halves[entries[at >> 1]! * 2 + (at & 1)]!);
  }

  /** Call it for each record that is written. Else, of the changes A to B to A, the second would be skipped. */
  forget(shortKeyHash: number): void {
    setBit(this.#outdatedSieve, shortKeyHash & SIEVE_MASK);
    setBit(this.#outdatedHomes, this.#home(shortKeyHash));
    setBit(this.#outdatedRests, shortKeyHash % this.#divisor);
  }

  #isOutdated(shortKeyHash: number): boolean {
    return (
      hasBit(this.#outdatedSieve, shortKeyHash & SIEVE_MASK) &&
      hasBit(this.#outdatedHomes, this.#home(shortKeyHash)) &&
      hasBit(this.#outdatedRests, shortKeyHash % this.#divisor)
    );
  }

  #home(shortKeyHash: number): number {
    return ((shortKeyHash / HASH_RANGE) * this.#index.length) | 0;
  }

  #holds(entry: number, high: number, bound: number): boolean {
    return this.#halves[entry * 2] === high && this.#halves[entry * 2 + 1] === bound;
  }

  #unmatchedEntries(): Int32Array | undefined {
    const [matched, added] = [this.#matched, this.#added];
    const entries = new Int32Array(Math.min(added, MAX_UNMATCHED));
    let count = 0;
    for (let entry = 0; entry < added; entry++) {
      while (entry % 8 === 0 && matched[entry >> 3] === 0xff) entry += 8;
      if (entry === added || hasBit(matched, entry)) continue;
      if (count === MAX_UNMATCHED) return undefined;
      entries[count++] = entry;
    }
    return entries.subarray(0, count);
  }

  /** Whether a matched entry is equal to one of these. A Set of them would take far more memory. */
  #hasMatchedTwin(entries: Int32Array): boolean {
    const [halves, matched, added] = [this.#halves, this.#matched, this.#added];
    // Every entry is looked up, and that is quick only if it seldom meets a full slot.
    const wanted = Math.max(entries.length * 4, Math.min(added, CACHED_SLOTS));
    const mask = 2 ** Math.ceil(Math.log2(wanted + 1)) - 1;
    const slots = new Int32Array(mask + 1).fill(NONE);
    for (const entry of entries) {
      let slot = halves[entry * 2]! & mask;
      while (slots[slot] !== NONE) slot = (slot + 1) & mask;
      slots[slot] = entry;
    }
    for (let entry = 0; entry < added; entry++) {
      const high = halves[entry * 2]!;
      for (let slot = high & mask; slots[slot] !== NONE; slot = (slot + 1) & mask) {
        if (this.#holds(slots[slot]!, high, halves[entry * 2 + 1]!) && hasBit(matched, entry)) return true;
      }
    }
    return false;
  }

  #place(count: number): void {
    const [index, waiting] = [this.#index, this.#waiting];
    // Homes are far apart in memory. In this loop the processor fetches many at once, and the next finds them cached.
    for (let at = 0; at < count * 3; at += 3) waiting[at + 2] = index[waiting[at]!]!;
    for (let at = 0; at < count * 3; at += 3) {
      let slot = waiting[at]!;
      while (index[slot] !== 0) slot = slot + 1 === index.length ? 0 : slot + 1;
      index[slot] = waiting[at + 1]!;
    }
  }

  #find(shortKeyHash: number, high: number, bound: number): number {
    const index = this.#index;
    const tag = shortKeyHash << NUMBER_BITS;
    for (let slot = this.#home(shortKeyHash); index[slot] !== 0; slot = slot + 1 === index.length ? 0 : slot + 1) {
      const entry = (index[slot]! ^ tag) - 1;
      if (entry >>> NUMBER_BITS === 0 && this.#holds(entry, high, bound)) return entry;
    }
    return NONE;
  }
}
