import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { Kind, Trait, kindAt } from '../json/scan.js';
import { stringAt } from '../json/text.js';
import type { ValueChanges } from './value-changes.js';

/**
 * Writes a checked JSON value other than null as one COPY field, or throws Misfit. `traits` are those that `skipValue`
 * found in it. What it changes on purpose is counted in `changes`.
 */
export type Encode = (
  out: CopyBuffer,
  bytes: Buffer,
  start: number,
  end: number,
  traits: number,
  changes?: ValueChanges,
) => void;

/** The column cannot hold the value exactly. `problem` never quotes the value. */
export class Misfit extends Error {
  constructor(
    readonly problem: string,
    /** For an integer that is too big: the next type that holds it. */
    readonly needs?: 'bigint' | 'numeric',
  ) {
    super(problem);
  }
}

/** An encoder for values that taps spell as strings. `encode` gets the text between the quotes. */
export function fromString(
  expected: string,
  encode: (out: CopyBuffer, bytes: Buffer, start: number, end: number, changes?: ValueChanges) => void,
): Encode {
  return (out, bytes, start, end, traits, changes) => {
    if (kindAt(bytes, start) !== Kind.String) throw new Misfit(`the value is not ${expected}`);
    if (traits & Trait.Escape) {
      const text = Buffer.from(stringAt(bytes, start, end));
      encode(out, text, 0, text.length, changes);
    } else {
      encode(out, bytes, start + 1, end - 1, changes);
    }
  };
}
