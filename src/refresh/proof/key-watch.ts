import type { Codec } from '../../codecs/index.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { type KeyOrder, keyOrder } from './key-order.js';
import type { RunStates } from './run-states.js';

const LAST_KEYS = 10;
const SIEVE_MASK = 0xfff;

/** Follows the keys of an extract: which came first and last, whether they rise, and which remembered ones came. */
export class KeyWatch {
  firstKey: number | undefined;
  readonly #last = new Float64Array(LAST_KEYS);
  #count = 0;
  readonly #remembered: Set<number>;
  readonly #carried = new Set<number>();
  /** Spares most records a look into the set. */
  readonly #sieve = new Uint8Array(SIEVE_MASK + 1);
  /** Undefined once the keys are known not to rise. */
  #order: KeyOrder | undefined;
  readonly #parts: number;
  /** The COPY fields of the latest key, while the keys rise. */
  readonly #greatest = new CopyBuffer(0);

  constructor(
    remembered: number[],
    key: readonly Pick<Codec, 'valueType'>[],
    private readonly states: RunStates,
  ) {
    this.#remembered = new Set(remembered);
    for (const hash of remembered) this.#sieve[hash & SIEVE_MASK] = 1;
    this.#order = keyOrder(key);
    this.#parts = key.length;
  }

  /** For each record in turn. The key's COPY fields start at `at` in `fields`. */
  note(keyHash: number, fields: CopyBuffer, at: number): void {
    this.firstKey ??= keyHash;
    this.#last[this.#count++ % LAST_KEYS] = keyHash;
    if (this.#sieve[keyHash & SIEVE_MASK] && this.#remembered.has(keyHash)) this.#carried.add(keyHash);
    if (this.#order) this.#followOrder(this.#order, fields, at);
  }

  /** With no key, the first record's values stand in for one: a scan that starts over sends them first again. */
  noteFirstRow(valuesHash: number): void {
    this.firstKey = valuesHash;
    this.#carried.add(valuesHash);
  }

  /** For a key whose type has changed, so that its fields and hashes no longer compare with the earlier ones. */
  startOver(): void {
    this.#order = undefined;
    this.#count = 0;
  }

  get lastKeys(): number[] {
    const kept = Math.min(this.#count, LAST_KEYS);
    return Array.from({ length: kept }, (_, i) => this.#last[(this.#count - kept + i) % LAST_KEYS]!);
  }

  get rise(): boolean {
    return this.#order !== undefined && this.#count > 0;
  }

  /** Only for a key that was remembered when the extract began. */
  carried(keyHash: number | null): boolean {
    return keyHash !== null && this.#carried.has(keyHash);
  }

  /** Whether the key with these COPY fields would come after the last one that was sent. Ask only if they `rise`. */
  isAboveLast(fields: CopyBuffer): boolean {
    return this.#order!(fields.view, 0, this.#greatest.view, 0) > 0;
  }

  #followOrder(order: KeyOrder, fields: CopyBuffer, at: number): void {
    const greatest = this.#greatest;
    // Order is evidence only for a tap that sends no STATE.
    if (this.states.count > 0 || (greatest.length > 0 && order(fields.view, at, greatest.view, 0) <= 0)) {
      this.#order = undefined;
      return;
    }
    let end = at;
    for (let part = 0; part < this.#parts; part++) end += 4 + fields.view.getInt32(end);
    greatest.length = 0;
    greatest.appendFrom(fields, at, end);
  }
}
