import { OPEN_BRACE, isBadJson, skipValue } from '../json/scan.js';
import type { Lines } from './lines.js';
import type { StateMessage } from './messages.js';
import { KnownBytes } from '../json/known-bytes.js';

/** The bytes around the value in one STATE line. Some taps send such a line after every record. */
export class StateFrame {
  readonly #head: KnownBytes;
  readonly #tail: KnownBytes;

  constructor({ bytes, start, end }: Lines, valueStart: number, valueEnd: number) {
    this.#head = new KnownBytes(Buffer.from(bytes.subarray(start, valueStart)));
    this.#tail = new KnownBytes(Buffer.from(bytes.subarray(valueEnd, end)));
  }

  /** The message, if the line is the same but for a valid object in the place of the value. */
  match(lines: Lines): StateMessage | undefined {
    const { bytes } = lines;
    const start = lines.start + this.#head.length;
    const end = lines.end - this.#tail.length;
    if (end <= start || bytes[start] !== OPEN_BRACE) return undefined;
    if (!this.#head.isAt(bytes, lines.start) || !this.#tail.isAt(bytes, end)) return undefined;
    try {
      if (skipValue(bytes, start, -1) !== end) return undefined;
    } catch (error) {
      if (isBadJson(error)) return undefined;
      throw error;
    }
    return { type: 'STATE', value: bytes.toString('utf8', start, end) };
  }
}
