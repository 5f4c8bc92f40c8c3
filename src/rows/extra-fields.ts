import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { CLOSE_BRACE, COMMA, NEWLINE, OPEN_BRACE } from '../json/scan.js';

/** Builds the JSON of `_sdc_extra` from a record's own bytes, so that its numbers stay exact. */
export class ExtraFields {
  readonly #json = new CopyBuffer();

  get isEmpty(): boolean {
    return this.#json.length <= 1;
  }

  clear(): void {
    this.#json.length = 0;
    this.#addByte(OPEN_BRACE);
  }

  /** Adds a member, which runs from its name to the end of its value. */
  add(bytes: Buffer, start: number, end: number): void {
    const json = this.#json;
    if (json.bytes[json.length - 1] !== OPEN_BRACE) this.#addByte(COMMA);
    json.append(bytes, start, end);
  }

  /** Begins a member that is a flattened object, from its name and colon. It gives what `closeObject` takes. */
  openObject(bytes: Buffer, start: number, end: number): number {
    const before = this.#json.length;
    this.add(bytes, start, end);
    this.#addByte(OPEN_BRACE);
    return before;
  }

  /** An object that gained no member is taken out again. */
  closeObject(before: number): void {
    const json = this.#json;
    if (json.bytes[json.length - 1] === OPEN_BRACE) json.length = before;
    else this.#addByte(CLOSE_BRACE);
  }

  /** A copy of `record`, followed by the finished object. */
  after(record: Buffer): Buffer {
    this.#addByte(CLOSE_BRACE);
    this.#addByte(NEWLINE);
    return Buffer.concat([record, this.#json.bytes], record.length + this.#json.length);
  }

  #addByte(byte: number): void {
    const at = this.#json.claim(1);
    this.#json.bytes[at] = byte;
  }
}
