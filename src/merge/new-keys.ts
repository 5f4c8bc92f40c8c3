import { type Batch, type BatchRow, FIELDS_OFFSET } from '../rows/batch.js';

/** Past this many keys, memory matters more than an error in the server's log. */
const MAX_KEYS = 3_000_000;
const MAX_LOAD = 0.75;
const FREE = 0;

/**
 * Sees a repeated key in a first load before Postgres does. Postgres would refuse the COPY, which does no harm, but it
 * would write the error and the key to its log.
 */
export class NewKeys {
  /** The COPY fields of the last key, while each key has been greater than the one before. */
  #greatest: Buffer | undefined = Buffer.alloc(0);
  /** Rising keys cannot repeat, so their hashes wait here until the order breaks. */
  #waiting: Float64Array[] = [];
  #slots = new Float64Array(0);
  #count = 0;
  readonly #answers = new WeakMap<BatchRow[], boolean>();

  /** Notes a batch's keys. False if one of them may have come before. Asking twice gives the same answer. */
  admit(batch: Batch): boolean {
    if (!this.#answers.has(batch.rows)) this.#answers.set(batch.rows, this.#areNew(batch));
    return this.#answers.get(batch.rows)!;
  }

  #areNew(batch: Batch): boolean {
    const { rows } = batch;
    const fits = this.#count + rows.length <= MAX_KEYS;
    if (fits) this.#count += rows.length;
    if (this.#keysRise(batch)) {
      if (fits) this.#waiting.push(new Float64Array(rows.map((row) => row.keyHash)));
      return true;
    }
    this.#makeRoom();
    return rows.every(({ keyHash }) => this.#isNew(keyHash, fits));
  }

  #keysRise({ buffer: { bytes }, rows }: Batch): boolean {
    const greatest = this.#greatest;
    this.#greatest = undefined;
    let [start, end] = [rows[0]!.start + FIELDS_OFFSET, rows[0]!.keyEnd];
    if (!greatest || greatest.compare(bytes, start, end) >= 0) return false;
    for (let index = 1; index < rows.length; index++) {
      const row = rows[index]!;
      // Each field starts with its size, so two keys differ before the shorter one ends.
      let at = row.start + FIELDS_OFFSET;
      for (; start < end && bytes[start] === bytes[at]; at++) start++;
      if (start === end || bytes[start]! > bytes[at]!) return false;
      start = row.start + FIELDS_OFFSET;
      end = row.keyEnd;
    }
    this.#greatest = Buffer.from(bytes.subarray(start, end));
    return true;
  }

  #makeRoom(): void {
    if (this.#count >= this.#slots.length * MAX_LOAD) {
      this.#waiting.push(this.#slots);
      this.#slots = new Float64Array(2 ** Math.ceil(Math.log2(this.#count / MAX_LOAD + 1)));
    }
    for (const hashes of this.#waiting.splice(0)) for (const hash of hashes) if (hash !== FREE) this.#isNew(hash, true);
  }

  #isNew(keyHash: number, remember: boolean): boolean {
    const slots = this.#slots;
    const mask = slots.length - 1;
    let slot = keyHash & mask;
    for (; slots[slot] !== FREE; slot = (slot + 1) & mask) if (slots[slot] === keyHash) return false;
    if (remember) slots[slot] = keyHash;
    return true;
  }
}

/** Whether each record of these batches has a key of its own. */
export function haveOwnKeys(...batches: Batch[]): boolean {
  const keys = new NewKeys();
  return batches.every((batch) => keys.admit(batch));
}
