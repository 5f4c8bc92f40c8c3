const LOAD_FACTOR = 0.8;
const HASH_RANGE = 2 ** 30;
/** Past this many, naming the fingerprints to Postgres costs more than it saves. */
const MAX_UNMATCHED = 500_000;

/**
 * The fingerprints of a table's rows, in ten bytes each. A fingerprint is placed by its key's hash, so a record is
 * only ever compared with the few that are near its own key's.
 */
export class FingerprintSet {
  readonly #slots: number;
  /** Two halves of a fingerprint in each slot; zeros where it is free. */
  readonly #halves: Int32Array;
  /** A bit for each slot that is the home of a key whose row may have changed since the set was read. */
  readonly #outdated: Uint8Array;
  /** A bit for each slot whose fingerprint a record has matched. */
  readonly #matched: Uint8Array;
  #room: number;

  /** `liveRows`: how many the table had when the fingerprints were read. */
  constructor(
    readonly capacity: number,
    readonly liveRows: number,
  ) {
    this.#slots = Math.ceil(capacity / LOAD_FACTOR) + 1;
    this.#halves = new Int32Array(this.#slots * 2);
    this.#outdated = new Uint8Array((this.#slots >> 3) + 1);
    this.#matched = new Uint8Array((this.#slots >> 3) + 1);
    this.#room = capacity;
  }

  /** One that does not fit is left out, which only costs its record a trip to the database. */
  add(shortKeyHash: number, high: number, low: number): void {
    if (this.#room === 0) return;
    this.#room--;
    const at = this.#find(this.#home(shortKeyHash), high, low);
    this.#halves[at] = high;
    this.#halves[at + 1] = low;
  }

  /** Whether a record with this key and fingerprint is the one that wrote its row. */
  match(shortKeyHash: number, high: number, low: number): boolean {
    const home = this.#home(shortKeyHash);
    if (this.#outdated[home >> 3]! & (1 << (home & 7))) return false;
    const at = this.#find(home, high, low);
    if ((this.#halves[at]! | this.#halves[at + 1]!) === 0) return false;
    this.#matched[at >> 4]! |= 1 << ((at >> 1) & 7);
    return true;
  }

  /**
   * The high halves of the fingerprints that no record matched. Every row that the run did not carry has one of them.
   * Undefined if that is not sure, or they are too many.
   */
  unmatched(): number[] | undefined {
    if (this.capacity !== this.liveRows) return undefined;
    const halves = this.#halves;
    const found: number[] = [];
    for (let slot = 0; slot < this.#slots; slot++) {
      const high = halves[slot * 2]!;
      if (this.#matched[slot >> 3]! & (1 << (slot & 7)) || (high | halves[slot * 2 + 1]!) === 0) continue;
      if (found.push(high) > MAX_UNMATCHED) return undefined;
    }
    return found;
  }

  /** Call it for each record that is written. Else, of the changes A to B to A, the second would be skipped. */
  forget(shortKeyHash: number): void {
    const home = this.#home(shortKeyHash);
    this.#outdated[home >> 3]! |= 1 << (home & 7);
  }

  #home(shortKeyHash: number): number {
    return ((shortKeyHash / HASH_RANGE) * this.#slots) | 0;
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
