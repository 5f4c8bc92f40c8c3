import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { type Encode, Misfit } from './codec.js';
import { Decimal } from './decimal.js';

const decimal = new Decimal();
const readBack = new Decimal();
const POWERS_OF_TEN = [1, 10, 100, 1000];
const Sign = { Positive: 0, Negative: 0x4000, NaN: 0xc000, Infinity: 0xd000, MinusInfinity: 0xf000 };

/** The value of up to 15 plain digits, which a double holds exactly; else NaN. */
function shortInteger(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === 0x2d;
  if (end - start > 15) return NaN;
  let value = 0;
  for (let at = negative ? start + 1 : start; at < end; at++) {
    const digit = bytes[at]! - 0x30;
    if (digit < 0 || digit > 9) return NaN;
    value = value * 10 + digit;
  }
  return negative ? -value : value;
}

export function isWholeNumber(bytes: Buffer, start: number, end: number): boolean {
  if (!Number.isNaN(shortInteger(bytes, start, end))) return true;
  return decimal.readText(bytes, start, end).places === 0 && !decimal.special;
}

function longInteger(bytes: Buffer, start: number, end: number, traits: number): bigint {
  decimal.read(bytes, start, end, traits);
  if (decimal.special || decimal.places > 0) throw new Misfit('the number is not an integer');
  const value = decimal.power > 18 ? undefined : decimal.toBigInt();
  if (value === undefined || value !== BigInt.asIntN(64, value)) throw new Misfit('the integer is too big', 'numeric');
  return value;
}

export const encodeBigint: Encode = (out, bytes, start, end, traits) => {
  const value = shortInteger(bytes, start, end);
  if (Number.isNaN(value)) out.bigIntField(longInteger(bytes, start, end, traits));
  else out.int64Field(value);
};

export function smallIntegerEncoder(size: 2 | 4): Encode {
  const limit = 2 ** (size * 8 - 1);
  return (out, bytes, start, end, traits) => {
    let value = shortInteger(bytes, start, end);
    if (Number.isNaN(value)) value = Number(longInteger(bytes, start, end, traits));
    if (value < -limit || value >= limit) throw new Misfit('the integer is too big', 'bigint');
    const at = out.claimField(size);
    if (size === 2) out.view.setInt16(at, value);
    else out.view.setInt32(at, value);
  };
}

function signOf({ special, negative, count }: Decimal): number {
  if (special === 'NaN') return Sign.NaN;
  if (special) return negative ? Sign.MinusInfinity : Sign.Infinity;
  return negative && count > 0 ? Sign.Negative : Sign.Positive;
}

/** Postgres keeps a numeric in groups of four digits, counted from the point. */
function writeNumeric(out: CopyBuffer, number: Decimal): void {
  const { digits, count, power } = number;
  const weight = power >> 2;
  const groups = count === 0 ? 0 : weight - ((power - count + 1) >> 2) + 1;
  let at = out.claimField(8 + groups * 2);
  const { view } = out;
  view.setUint16(at, groups);
  view.setInt16(at + 2, weight);
  view.setUint16(at + 4, signOf(number));
  view.setUint16(at + 6, number.scale);
  at += 8;
  for (let i = 0, group = 0; i < count; i++) {
    const place = (power - i) & 3;
    group += digits[i]! * POWERS_OF_TEN[place]!;
    if (place === 0 || i === count - 1) {
      view.setUint16(at, group);
      at += 2;
      group = 0;
    }
  }
}

/** Where a numeric field, after its size, says how many places were written: all that tells 1.0 from 1.00. */
export const NUMERIC_SCALE_OFFSET = 6;

/** Postgres would round a value to the column's scale without a word. */
export function numericEncoder([precision, scale = 0]: number[]): Encode {
  return (out, bytes, start, end, traits) => {
    const { count, power } = decimal.read(bytes, start, end, traits);
    if (precision !== undefined && count > 0 && (count - 1 - power > scale || power >= precision - scale)) {
      throw new Misfit('the number has more digits than the column holds');
    }
    writeNumeric(out, decimal);
  };
}

/** The digits that Postgres prints for a float: the fewest that give it back. */
function shortestText(value: number, size: 4 | 8): string {
  for (let digits = 1; size === 4 && digits <= 9; digits++) {
    if (Math.fround(Number(value.toPrecision(digits))) === value) return value.toPrecision(digits);
  }
  return String(value);
}

/** For a float column that someone else made. A number fits if it reads back with the digits that it was sent with. */
export function floatEncoder(size: 4 | 8): Encode {
  return (out, bytes, start, end, traits) => {
    const { special, negative, digits, count, power } = decimal.read(bytes, start, end, traits);
    let value = Number(special ?? `0.${digits.subarray(0, count).join('')}0e${power + 1}`);
    if (size === 4) value = Math.fround(value);
    const text = Buffer.from(shortestText(value, size));
    if (!special && !readBack.readText(text, 0, text.length).equals(decimal)) {
      throw new Misfit('a floating-point column would round the number');
    }
    const at = out.claimField(size);
    if (size === 4) out.view.setFloat32(at, negative ? -value : value);
    else out.view.setFloat64(at, negative ? -value : value);
  };
}
