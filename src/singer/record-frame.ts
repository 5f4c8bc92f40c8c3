import type { Lines } from './lines.js';
import type { RecordMessage } from './messages.js';

/**
 * The bytes around the record in one RECORD line. A tap's next line nearly always has the same ones, apart from the
 * digits of `time_extracted`, and then its record is found without reading it.
 */
export class RecordFrame {
  readonly #frame: Buffer;
  readonly #head: number;
  /** Where `time_extracted` is in the frame. */
  readonly #timeStart: number;
  readonly #timeEnd: number;
  readonly #stream: string;
  readonly #activateVersion: string | undefined;

  constructor({ bytes, start, end }: Lines, record: RecordMessage) {
    this.#frame = Buffer.concat([bytes.subarray(start, record.start), bytes.subarray(record.end, end)]);
    this.#head = record.start - start;
    const shift = start + (record.extractedStart > record.start ? record.end - record.start : 0);
    this.#timeStart = record.extractedEnd ? record.extractedStart - shift : 0;
    this.#timeEnd = record.extractedEnd ? record.extractedEnd - shift : 0;
    this.#stream = record.stream;
    this.#activateVersion = record.activateVersion;
  }

  match({ bytes, start, end }: Lines): RecordMessage | undefined {
    const head = this.#head;
    const size = this.#frame.length;
    const tailShift = end - size;
    if (tailShift <= start || !this.#same(bytes, start, 0, head) || !this.#same(bytes, tailShift, head, size)) {
      return undefined;
    }
    const timeShift = this.#timeEnd === 0 ? 0 : this.#timeStart < head ? start : tailShift;
    return {
      type: 'RECORD',
      stream: this.#stream,
      bytes,
      start: start + head,
      end: tailShift + head,
      checked: false,
      activateVersion: this.#activateVersion,
      extractedStart: this.#timeStart + timeShift,
      extractedEnd: this.#timeEnd + timeShift,
    };
  }

  #same(bytes: Buffer, shift: number, from: number, to: number): boolean {
    const frame = this.#frame;
    for (let at = from; at < to; at++) {
      const byte = bytes[at + shift]!;
      if (byte === frame[at]) continue;
      if (at < this.#timeStart || at >= this.#timeEnd || !isDigit(byte) || !isDigit(frame[at]!)) return false;
    }
    return true;
  }
}

const isDigit = (byte: number) => byte >= 0x30 && byte <= 0x39;
