// The commonest spelling of the commonest values, checked and written in one pass over their bytes.
import { newMoment, readUsualMoment } from '../common/iso-time.js';
import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { firstStop, stopsIn } from '../json/scan.js';
import { writeTimestamp } from './times.js';

/**
 * Writes the very field that the column's `Encode` would for the unchecked JSON at `start`, and says where that ends.
 * For any other spelling it adds nothing and gives 0. A newline in `view` must follow, and `out` must have room for the
 * bytes up to `limit` and SLACK_BYTES more.
 */
export type QuickEncoder = (out: CopyBuffer, view: DataView, start: number, limit: number) => number;

export const SLACK_BYTES = 32;

// Not imported: V8 reads an imported constant from memory at every use.
const QUOTE = 0x22;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const LOWER_E = 0x65;
const TRUE = 0x74727565;
const FALS = 0x66616c73;

/** A double holds this many exactly. */
const MAX_INTEGER_DIGITS = 15;
const MAX_NUMERIC_BYTES = 40;
const GROUP_SCALES = [1, 10, 100, 1000];
const NEGATIVE = 0x4000;

const moment = newMoment();

/** A string with no escapes. */
export const quickText: QuickEncoder = (out, view, start, limit) => {
  if (view.getUint8(start) !== QUOTE) return 0;
  const { view: to, length: field } = out;
  const shift = field + 3 - start;
  for (let at = start + 1; at <= limit; at += 4) {
    const word = view.getInt32(at, true);
    to.setInt32(at + shift, word, true);
    const stops = stopsIn(word);
    if (stops === 0) continue;
    at += firstStop(stops);
    if (view.getUint8(at) !== QUOTE) return 0;
    to.setInt32(field, at - start - 1);
    out.length = at + shift;
    return at + 1;
  }
  return 0;
};

export const quickBoolean: QuickEncoder = (out, view, start, limit) => {
  if (start >= limit) return 0;
  const word = view.getInt32(start);
  const isTrue = word === TRUE;
  if (!isTrue && (word !== FALS || view.getUint8(start + 4) !== LOWER_E)) return 0;
  out.booleanField(isTrue);
  return start + (isTrue ? 4 : 5);
};

export const quickBigint: QuickEncoder = (out, view, start) => {
  const first = view.getUint8(start) === MINUS ? start + 1 : start;
  let value = 0;
  let at = first;
  let byte = view.getUint8(at);
  for (; (byte - ZERO) >>> 0 <= 9; byte = view.getUint8(++at)) value = value * 10 + (byte - ZERO);
  if (at - first > MAX_INTEGER_DIGITS || !isWholePart(view, first, at)) return 0;
  if (byte === DOT || (byte | 0x20) === LOWER_E) return 0;
  out.int64Field(first === start ? value : -value);
  return at;
};

/** JSON wants a digit, and no zero before another. */
const isWholePart = (view: DataView, start: number, end: number) =>
  end === start + 1 || (end > start && view.getUint8(start) !== ZERO);

function endOfDigits(view: DataView, at: number): number {
  while ((view.getUint8(at) - ZERO) >>> 0 <= 9) at++;
  return at;
}

/** A number with no exponent, for a numeric with no precision. See `writeNumeric` for the form. */
export const quickNumeric: QuickEncoder = (out, view, start, limit) => {
  const first = view.getUint8(start) === MINUS ? start + 1 : start;
  const point = endOfDigits(view, first);
  const end = view.getUint8(point) === DOT ? endOfDigits(view, point + 1) : point;
  if (!isWholePart(view, first, point) || end === point + 1 || (view.getUint8(end) | 0x20) === LOWER_E) return 0;
  if (end - start > MAX_NUMERIC_BYTES || end > limit) return 0;

  const { view: to, length: field } = out;
  const groupsAt = field + 12;
  let weight = (point - first - 1) >> 2;
  let place = (point - first - 1) & 3;
  let next = groupsAt;
  let used = groupsAt;
  for (let at = first, group = 0; at < end; at++) {
    if (at === point) continue;
    group += (view.getUint8(at) - ZERO) * GROUP_SCALES[place]!;
    place = (place - 1) & 3;
    if (place !== 3 && at < end - 1) continue;
    // Zeros at either end are left out.
    if (group === 0 && next === groupsAt) weight--;
    else to.setUint16((next += 2) - 2, group);
    if (group !== 0) used = next;
    group = 0;
  }
  const isZero = used === groupsAt;
  to.setInt32(field, used - field - 4);
  to.setUint16(field + 4, (used - groupsAt) >> 1);
  to.setInt16(field + 6, isZero ? 0 : weight);
  to.setUint16(field + 8, first === start || isZero ? 0 : NEGATIVE);
  to.setUint16(field + 10, end === point ? 0 : end - point - 1);
  out.length = used;
  return end;
};

/** For a timestamp that keeps microseconds. */
export const quickTimestamp: QuickEncoder = (out, view, start, limit) => {
  const end = view.getUint8(start) === QUOTE ? readUsualMoment(view, start + 1, limit, moment) : 0;
  if (end === 0 || view.getUint8(end) !== QUOTE) return 0;
  writeTimestamp(out, moment);
  return end + 1;
};
