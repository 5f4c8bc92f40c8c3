// Checks JSON and finds where its values end, without building them.
//
// Every input ends in a newline. No token may hold one and it is not skipped as space, so no loop needs a bound.
import { viewOf } from '../common/byte-views.js';

export const MAX_DEPTH = 256;

export const QUOTE = 0x22;
export const COMMA = 0x2c;
const COLON = 0x3a;
export const BACKSLASH = 0x5c;
export const OPEN_BRACKET = 0x5b;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const CLOSE_BRACE = 0x7d;
export const NEWLINE = 0x0a;
const [MINUS, PLUS, DOT, ZERO, NINE] = [0x2d, 0x2b, 0x2e, 0x30, 0x39];

/** What a value holds that keeps it from being copied as it is. */
export const Trait = { Escape: 1, UnicodeEscape: 2, NonFinite: 4 } as const;

/** A caller that wants a value's traits passes one of these, and uses it again, so that no value costs an object. */
interface TraitCollector {
  traits: number;
}

/** One bit each, so that a set of kinds is a number. */
export const Kind = { Null: 1, Boolean: 2, Number: 4, String: 8, Object: 16, Array: 32 } as const;

const KIND_BY_FIRST_BYTE = new Uint8Array(256).fill(Kind.Number);
KIND_BY_FIRST_BYTE[0x6e] = Kind.Null;
KIND_BY_FIRST_BYTE[0x74] = KIND_BY_FIRST_BYTE[0x66] = Kind.Boolean;
KIND_BY_FIRST_BYTE[QUOTE] = Kind.String;
KIND_BY_FIRST_BYTE[OPEN_BRACE] = Kind.Object;
KIND_BY_FIRST_BYTE[OPEN_BRACKET] = Kind.Array;

/** The kind of a value that was already checked. */
export const kindAt = (bytes: Buffer, at: number): number => KIND_BY_FIRST_BYTE[bytes[at]!]!;

export class JsonSyntaxError extends Error {
  constructor(readonly offset: number) {
    super('invalid JSON');
  }
}

export class JsonTooDeep extends Error {}

export const isBadJson = (error: unknown) => error instanceof JsonSyntaxError || error instanceof JsonTooDeep;

export function skipSpace(bytes: Buffer, at: number): number {
  let byte = bytes[at]!;
  while (byte <= 0x20 && (byte === 0x20 || byte === 0x09 || byte === 0x0d)) byte = bytes[++at]!;
  return at;
}

const isDigit = (byte: number) => byte >= ZERO && byte <= NINE;
const isHex = (byte: number) => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);
const SHORT_ESCAPES = new Set(Buffer.from('"\\/bfnrt'));

function skipEscape(bytes: Buffer, at: number, found: TraitCollector | undefined): number {
  if (found) found.traits |= Trait.Escape;
  if (SHORT_ESCAPES.has(bytes[at + 1]!)) return at + 2;
  if (bytes[at + 1] !== 0x75) throw new JsonSyntaxError(at + 1);
  for (let digit = at + 2; digit < at + 6; digit++) if (!isHex(bytes[digit]!)) throw new JsonSyntaxError(digit);
  if (found) found.traits |= Trait.UnicodeEscape;
  return at + 6;
}

/** Not zero if the four bytes of a little-endian word have a quote, a backslash or a control character. */
export function stopsIn(word: number): number {
  // These make a quote 0x20 and a backslash 0. Subtracting then sets the top bit of the first byte that was smaller.
  const quotes = word ^ 0x02020202;
  const backslashes = word ^ 0x5c5c5c5c;
  return (((quotes - 0x21212121) & ~quotes) | ((backslashes - 0x01010101) & ~backslashes)) & 0x80808080;
}

/** Which of a word's four bytes is the first that `stopsIn` found. */
export const firstStop = (stops: number) => (31 - Math.clz32(stops & -stops)) >> 3;

/** Goes four bytes at a time to the next quote, backslash or control character, or to near the end of `bytes`. */
function skipPlainText(bytes: Buffer, at: number): number {
  const view = viewOf(bytes);
  for (const last = bytes.length - 4; at <= last; at += 4) {
    const stops = stopsIn(view.getInt32(at, true));
    if (stops !== 0) return at + firstStop(stops);
  }
  return at;
}

export function skipString(bytes: Buffer, at: number, found?: TraitCollector): number {
  if (bytes[at++] !== QUOTE) throw new JsonSyntaxError(at - 1);
  for (;;) {
    at = skipPlainText(bytes, at);
    const byte = bytes[at]!;
    if (byte === QUOTE) return at + 1;
    if (byte === BACKSLASH) at = skipEscape(bytes, at, found);
    else if (byte >= 0x20) at++;
    else throw new JsonSyntaxError(at);
  }
}

function skipDigits(bytes: Buffer, at: number): number {
  if (!isDigit(bytes[at]!)) throw new JsonSyntaxError(at);
  do at++;
  while (isDigit(bytes[at]!));
  return at;
}

function skipWord(bytes: Buffer, at: number, word: string): number {
  for (let i = 0; i < word.length; i++) if (bytes[at + i] !== word.charCodeAt(i)) throw new JsonSyntaxError(at + i);
  return at + word.length;
}

/** Python's json module writes NaN and Infinity bare, so taps do. */
function skipNonFinite(bytes: Buffer, at: number, word: string, found: TraitCollector | undefined): number {
  if (found) found.traits |= Trait.NonFinite;
  return skipWord(bytes, at, word);
}

function skipNumber(bytes: Buffer, at: number, found: TraitCollector | undefined): number {
  if (bytes[at] === MINUS) at++;
  if (bytes[at] === 0x49) return skipNonFinite(bytes, at, 'Infinity', found);
  at = bytes[at] === ZERO ? at + 1 : skipDigits(bytes, at);
  if (bytes[at] === DOT) at = skipDigits(bytes, at + 1);
  if ((bytes[at]! | 0x20) !== 0x65) return at;
  return skipDigits(bytes, bytes[at + 1] === PLUS || bytes[at + 1] === MINUS ? at + 2 : at + 1);
}

/** From the end of a member's name to the start of its value. */
export function skipColon(bytes: Buffer, at: number): number {
  at = skipSpace(bytes, at);
  if (bytes[at] !== COLON) throw new JsonSyntaxError(at);
  return skipSpace(bytes, at + 1);
}

function skipContainer(bytes: Buffer, at: number, depth: number, found: TraitCollector | undefined): number {
  if (depth >= MAX_DEPTH) throw new JsonTooDeep();
  const close = bytes[at] === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET;
  at = skipSpace(bytes, at + 1);
  if (bytes[at] === close) return at + 1;
  for (;;) {
    if (close === CLOSE_BRACE) at = skipColon(bytes, skipString(bytes, at, found));
    at = skipSpace(bytes, skipValue(bytes, at, depth + 1, found));
    if (bytes[at] === close) return at + 1;
    if (bytes[at] !== COMMA) throw new JsonSyntaxError(at);
    at = skipSpace(bytes, at + 1);
  }
}

/** The end of the value that starts at `at`, inside `depth` levels of nesting. */
export function skipValue(bytes: Buffer, at: number, depth: number, found?: TraitCollector): number {
  switch (bytes[at]) {
    case QUOTE:
      return skipString(bytes, at, found);
    case OPEN_BRACE:
    case OPEN_BRACKET:
      return skipContainer(bytes, at, depth, found);
    case 0x6e:
      return skipWord(bytes, at, 'null');
    case 0x74:
      return skipWord(bytes, at, 'true');
    case 0x66:
      return skipWord(bytes, at, 'false');
    case 0x4e:
      return skipNonFinite(bytes, at, 'NaN', found);
    default:
      return skipNumber(bytes, at, found);
  }
}
