import { isUtf8 } from 'node:buffer';
import { InputError } from '../common/errors.js';
import { NEWLINE, skipSpace } from '../json/scan.js';

export const MAX_LINE_BYTES = 64 * 1024 * 1024;
const LINE_END = Buffer.from('\n');

/**
 * Splits the input into lines. The current line is `bytes` from `start` to the newline at `end`. No line becomes a
 * string or an object, because that would cost more than all other work on an unchanged row.
 */
export class Lines {
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = -1;
  number = 0;
  /** The input ended inside this line. */
  unterminated = false;
  #blocks: Buffer[] = [];
  #partial: Buffer[] = [];
  #partialBytes = 0;
  #allUtf8 = true;
  #isPutBack = false;

  /** `file` is for messages, when the lines are not the main input. */
  constructor(readonly file?: string) {}

  /** Adds input. Call `next` until it is false before adding more; the chunk is not looked at after that. */
  push(chunk: Buffer): void {
    const whole = chunk.lastIndexOf(NEWLINE) + 1;
    if (whole > 0) {
      const rest = this.#partialBytes > 0 ? chunk.indexOf(NEWLINE) + 1 : 0;
      if (rest > 0) this.#completePartial(chunk.subarray(0, rest));
      this.#blocks.push(chunk.subarray(rest, whole));
    }
    if (whole < chunk.length) {
      this.#partial.push(Buffer.from(chunk.subarray(whole)));
      this.#partialBytes += chunk.length - whole;
    }
  }

  /** Says that the input has ended, so that a last line needs no newline. */
  finish(): void {
    this.unterminated = this.#partialBytes > 0;
    if (this.unterminated) this.#completePartial(LINE_END);
  }

  /** Moves to the next line that is not blank. */
  next(): boolean {
    if (this.#isPutBack) {
      this.#isPutBack = false;
      return true;
    }
    do {
      while (this.end + 1 >= this.bytes.length) {
        const block = this.#blocks.shift();
        if (!block) {
          if (this.#partialBytes > MAX_LINE_BYTES + 1) throw this.#tooLong(this.number + 1);
          return false;
        }
        this.bytes = block;
        this.end = -1;
        this.#allUtf8 = isUtf8(block);
      }
      this.#takeLine();
    } while (this.start === this.end);
    return true;
  }

  /** Makes `next` stay on the current line, once. */
  putBack(): void {
    this.#isPutBack = true;
  }

  /** Gives the input after the current line, and copies what it needs, so that its chunk can be used again. */
  keepUnread(): Buffer[] {
    this.bytes = Buffer.from(this.bytes);
    this.#blocks = this.#blocks.map((block) => Buffer.from(block));
    return [this.bytes.subarray(this.end + 1), ...this.#blocks, ...this.#partial];
  }

  /** An error about the current line. */
  error(problem: string, remedy: string, stream?: string): InputError {
    return new InputError({ stream, file: this.file, line: this.number }, problem, remedy);
  }

  cutOff(): InputError {
    return this.error('the input ends in the middle of this line', 'The tap was cut short; see its log and rerun it.');
  }

  #takeLine(): void {
    const { bytes } = this;
    const start = this.end + 1;
    this.end = bytes.indexOf(NEWLINE, start);
    this.number++;
    if (this.end - start > MAX_LINE_BYTES + (bytes[this.end - 1] === 0x0d ? 1 : 0)) throw this.#tooLong(this.number);
    if (!this.#allUtf8 && !isUtf8(bytes.subarray(start, this.end))) {
      if (this.unterminated) throw this.cutOff();
      throw this.error('the line is not UTF-8', 'Have the tap write UTF-8, or convert the file with iconv.');
    }
    // Files that were joined with cat can have a byte order mark on any line.
    const marked = bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
    this.start = skipSpace(bytes, marked ? start + 3 : start);
  }

  #completePartial(tail: Buffer): void {
    this.#blocks.push(Buffer.concat([...this.#partial, tail]));
    this.#partial = [];
    this.#partialBytes = 0;
  }

  #tooLong(line: number): InputError {
    return new InputError(
      { file: this.file, line },
      'the line is longer than the limit of 64 MiB',
      'Deselect the large field in the tap, and check that it ends each message with a newline.',
    );
  }
}
