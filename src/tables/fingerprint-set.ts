const LOAD_FACTOR = 0.8;
const HASH_RANGE = 2 ** 30;
/** Past this many, naming the fingerprints to Postgres costs more than it saves. */
const MAX_UNMATCHED = 500_000;
/** Fingerprints are placed this many at a time. */
const GROUP = 32;
/** Without these, a fingerprint is a safe integer. */
export const CUT_BITS = 11;
/** Even in a small table, a thousand records come before the set is read. */
const MIN_DIVISOR = 2 ** 17;
const SIEVE_MASK = 2 ** 22 - 1;

const cut = (high: number, low: number) => high * 2 ** (32 - CUT_BITS) + (low >>> CUT_BITS);
const hasBit = (bits: Uint8Array, index: number) => (bits[index >> 3]! & (1 << (index & 7))) !== 0;
const setBit = (bits: Uint8Array, index: number) => (bits[index >> 3]! |= 1 << (index & 7));
const bitsFor = (count: number) => new Uint8Array((count >> 3) + 1);

/**
 * The fingerprints of a table's rows, in ten bytes each. A fingerprint is placed by its key's hash, so a record is
 * only ever compared with the few that are near its own key's.
 */
export class FingerprintSet {
  readonly #slots: number;
  /** Two halves of a fingerprint in each slot; zeros where it is free. */
  readonly #halves: Int32Array;
  /** A key whose row may have changed since the set was read has a bit in both. So have a few others, by chance. */
  readonly #outdatedHomes: Uint8Array;
  readonly #outdatedRests: Uint8Array;
  readonly #divisor: number;
  /** A bit for each slot whose fingerprint a record has matched. */
  readonly #matched: Uint8Array;
  /** For each fingerprint that is yet to be placed: its home, its halves, and what its home held. */
  readonly #waiting = new Int32Array(GROUP * 4);
  #added = 0;

  /** `liveRows`: how many the table had when the fingerprints were read. */
  constructor(
    readonly capacity: number,
    readonly liveRows: number,
  ) {
    this.#slots = Math.ceil(capacity / LOAD_FACTOR) + 1;
    this.#halves = new Int32Array(this.#slots * 2);
    this.#outdatedHomes = bitsFor(this.#slots);
    this.#divisor = Math.max(this.#slots, MIN_DIVISOR);
    this.#outdatedRests = bitsFor(this.#divisor);
    this.#matched = bitsFor(this.#slots);
  }

  /** Every live row has its fingerprint here. */
  get isWhole(): boolean {
    return this.#added === this.liveRows;
  }

  /** One that does not fit is left out, which only costs its record a trip to the database. */
  add(shortKeyHash: number, high: number, low: number): void {
    if (this.#added === this.capacity) return;
    const at = (this.#added++ % GROUP) * 4;
    this.#waiting[at] = this.#home(shortKeyHash);
    this.#waiting[at + 1] = high;
    this.#waiting[at + 2] = low;
    if (this.#added % GROUP === 0) this.#place(GROUP);
  }

  /** Call it after the last `add`. */
  seal(): void {
    this.#place(this.#added % GROUP);
  }

  /** Whether a record with this key and fingerprint is the one that wrote its row. */
  match(shortKeyHash: number, high: number, low: number): boolean {
    const home = this.#home(shortKeyHash);
    if (hasBit(this.#outdatedHomes, home) && hasBit(this.#outdatedRests, shortKeyHash % this.#divisor)) return false;
    const at = this.#find(home, high, low);
    if ((this.#halves[at]! | this.#halves[at + 1]!) === 0) return false;
    setBit(this.#matched, at >> 1);
    return true;
  }

  /**
   * The fingerprints that no record matched, less their last CUT_BITS. Every row that the run did not carry has one of
   * them, and no row whose record was skipped. Undefined if either is not sure, or they are too many.
   */
  unmatched(): number[] | undefined {
    if (!this.isWhole) return undefined;
    const found = new Set<number>();
    const sieve = bitsFor(SIEVE_MASK);
    if (!this.#gatherUnmatched(found, sieve) || this.#matchedAny(found, sieve)) return undefined;
    return [...found];
  }

  /** Call it for each record that is written. Else, of the changes A to B to A, the second would be skipped. */
  forget(shortKeyHash: number): void {
    setBit(this.#outdatedHomes, this.#home(shortKeyHash));
    setBit(this.#outdatedRests, shortKeyHash % this.#divisor);
  }

  #home(shortKeyHash: number): number {
    return ((shortKeyHash / HASH_RANGE) * this.#slots) | 0;
  }

  #gatherUnmatched(found: Set<number>, sieve: Uint8Array): boolean {
    const [halves, matched] = [this.#halves, this.#matched];
    for (let at = 0; at < halves.length && found.size <= MAX_UNMATCHED; at += 2) {
      // One test, since which slots are free is more than the processor can guess.
      const isMatched = (matched[at >> 4]! >> ((at >> 1) & 7)) & 1;
      if (((halves[at]! | halves[at + 1]!) & (isMatched - 1)) === 0) continue;
      found.add(cut(halves[at]!, halves[at + 1]!));
      setBit(sieve, halves[at]! & SIEVE_MASK);
    }
    return found.size <= MAX_UNMATCHED;
  }

  #matchedAny(found: Set<number>, sieve: Uint8Array): boolean {
    const halves = this.#halves;
    for (let at = 0; at < halves.length; at += 2) {
      const mayBe = hasBit(sieve, halves[at]! & SIEVE_MASK) && hasBit(this.#matched, at >> 1);
      if (mayBe && found.has(cut(halves[at]!, halves[at + 1]!))) return true;
    }
    return false;
  }

  #place(count: number): void {
    const [halves, waiting] = [this.#halves, this.#waiting];
    // Homes are far apart in memory. In this loop the processor fetches many at once, and the next finds them cached.
    for (let at = 0; at < count * 4; at += 4) waiting[at + 3] = halves[waiting[at]! * 2]!;
    for (let at = 0; at < count * 4; at += 4) {
      const free = this.#find(waiting[at]!, waiting[at + 1]!, waiting[at + 2]!);
      halves[free] = waiting[at + 1]!;
      halves[free + 1] = waiting[at + 2]!;
    }
  }

  /** Where the fingerprint is, or else the free slot where it would go. */
  #find(home: number, high: number, low: number): number {
    const halves = this.#halves;
    let at = home * 2;
    while ((halves[at]! | halves[at + 1]!) !== 0 && (halves[at] !== high || halves[at + 1] !== low)) {
      at = at + 2 === halves.length ? 0 : at + 2;
    }
    return at;
  }
}
