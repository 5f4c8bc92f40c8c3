import { viewOf } from './byte-views.js';

/** A point in time, in UTC. Two numbers, because microseconds since 1970 outgrow a double. */
export interface Moment {
  /** Days since 1970-01-01. */
  days: number;
  /** Microseconds since that day's midnight. */
  micros: number;
  /** Digits below a microsecond were cut off, and not all of them were zero. */
  cut: boolean;
  /** The zone that the text was written in, as seconds east of UTC. */
  offsetSeconds: number;
}

export const MICROS_PER_DAY = 86_400_000_000;
const MILLIS_PER_DAY = 86_400_000;
const [PLUS, COMMA, DASH, DOT, COLON, SPACE] = [0x2b, 0x2c, 0x2d, 0x2e, 0x3a, 0x20];
const [LOWER_CASE, T, Z] = [0x20, 0x74, 0x7a];
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];

export const newMoment = (): Moment => ({ days: 0, micros: 0, cut: false, offsetSeconds: 0 });

/** Two digits as a number; a large negative one if they are not digits, so that sums of pairs stay negative. */
function pair(bytes: Buffer, at: number, end: number): number {
  if (at + 2 > end) return -1e6;
  const tens = bytes[at]! - 0x30;
  const ones = bytes[at + 1]! - 0x30;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -1e6;
}

const isLeap = (year: number) => year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);

function firstDayOfYear(year: number): number {
  const past = year - 1;
  return past * 365 + ((past / 4) | 0) - ((past / 100) | 0) + ((past / 400) | 0) - 719_162;
}

function calendarDay(year: number, month: number, day: number): number | undefined {
  if (year < 1 || month < 1 || month > 12 || day < 1) return undefined;
  const leapDay = isLeap(year) ? 1 : 0;
  const before = DAYS_BEFORE_MONTH[month - 1]! + (month > 2 ? leapDay : 0);
  const through = DAYS_BEFORE_MONTH[month]! + (month >= 2 ? leapDay : 0);
  return before + day > through ? undefined : firstDayOfYear(year) + before + day - 1;
}

/** The day of `20240310`, `2024-070` (ordinal) or `2024-W10-7` (week). */
function rareDay(text: string): number | undefined {
  const year = Number(text.slice(0, 4));
  if (/^\d{8}$/.test(text)) return calendarDay(year, Number(text.slice(4, 6)), Number(text.slice(6)));
  const [first, next] = [firstDayOfYear(year), firstDayOfYear(year + 1)];
  const inYear = (day: number) => year >= 1 && day >= first && day < next;
  if (/^\d{4}-?\d{3}$/.test(text)) {
    const day = first + Number(text.slice(-3)) - 1;
    return inYear(day) ? day : undefined;
  }
  const week = /^\d{4}(-?)W(\d\d)\1([1-7])$/.exec(text);
  if (!week) return undefined;
  // A week belongs to the year of its Thursday, and 1970-01-01 was one.
  const thursday = Math.ceil(first / 7) * 7 + (Number(week[2]) - 1) * 7;
  return inYear(thursday) ? thursday + Number(week[3]) - 4 : undefined;
}

/** Reads the zone that ends a time into `into.offsetSeconds`. No zone is UTC. */
function readZone(bytes: Buffer, start: number, end: number, into: Moment): boolean {
  into.offsetSeconds = 0;
  if (start === end) return true;
  let at = bytes[start] === SPACE ? start + 1 : start;
  const sign = bytes[at]!;
  if (sign !== PLUS && sign !== DASH) {
    return end - at === 1 ? (sign | LOWER_CASE) === Z : bytes.toString('latin1', at, end) === 'UTC';
  }
  const hours = pair(bytes, at + 1, end);
  let minutes = 0;
  at += 3;
  if (at < end) {
    if (bytes[at] === COLON) at++;
    minutes = pair(bytes, at, end);
    at += 2;
  }
  // Before standard time, zones were no whole minutes from UTC, and Python and Postgres write them so.
  let seconds = 0;
  if (at < end && bytes[at] === COLON && bytes[at - 3] === COLON) {
    seconds = pair(bytes, at + 1, end);
    at += 3;
  }
  into.offsetSeconds = (sign === DASH ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  return at === end && (hours | minutes | seconds) >= 0 && hours <= 23 && minutes <= 59 && seconds <= 59;
}

/** Reads a time of day as UTC. An offset can push `into.micros` out of its day. */
export function readTimeOfDay(bytes: Buffer, start: number, end: number, into: Moment): boolean {
  const hours = pair(bytes, start, end);
  if (hours < 0) return false;
  let micros = hours * 3_600_000_000;
  let unit = 3_600_000_000;
  let at = start + 2;
  const colons = at < end && bytes[at] === COLON;
  while (unit > 1_000_000 && at < end && (colons ? bytes[at] === COLON : pair(bytes, at, end) >= 0)) {
    if (colons) at++;
    const part = pair(bytes, at, end);
    // A leap second is refused: Postgres would store it as the next minute.
    if (part < 0 || part > 59) return false;
    unit /= 60;
    micros += part * unit;
    at += 2;
  }
  into.cut = false;
  if (at < end && (bytes[at] === DOT || bytes[at] === COMMA)) {
    const first = ++at;
    let millionths = 0;
    for (let scale = 100_000; at < end && bytes[at]! >= 0x30 && bytes[at]! <= 0x39; at++) {
      const digit = bytes[at]! - 0x30;
      if (scale === 0 && digit !== 0) into.cut = true;
      millionths += digit * scale;
      scale = (scale / 10) | 0;
    }
    // In a fraction of an hour or a minute, the digits that were cut off are worth more than a microsecond.
    if (at === first || (into.cut && unit > 1_000_000)) return false;
    micros += millionths * (unit / 1_000_000);
  }
  if (micros > MICROS_PER_DAY || !readZone(bytes, at, end, into)) return false;
  into.micros = micros - into.offsetSeconds * 1_000_000;
  return true;
}

const USUAL_LENGTH = '2024-03-10T06:30:00'.length;
const wordOf = (text: string) => Buffer.from(text).readInt32BE();
/** The usual form in words that start at its bytes 0, 4, 7, 11 and 15, and its usual zone in two. */
const [YEAR, MONTH, DAY, HOUR, SECOND] = [
  wordOf('0000'),
  wordOf('-00-'),
  wordOf('-00T'),
  wordOf('00:0'),
  wordOf('0:00'),
];
const [ZONE_START, ZONE_END] = [wordOf('+00:'), wordOf('0:00')];
const PLACE_MICROS = [100_000, 10_000, 1000, 100, 10, 1];
const twoDigits = (word: number) => ((word >> 8) & 0xff) * 10 + (word & 0xff);

/**
 * Reads the usual form, with up to six digits after a point and then `Z` or `+00:00`, in half the time of
 * `readAnyMoment`. Says where that ends, which is at most `limit`, or gives 0 for all else.
 */
export function readUsualMoment(view: DataView, start: number, limit: number, into: Moment): number {
  let at = start + USUAL_LENGTH;
  if (at >= limit) return 0;
  let fraction = 0;
  if (view.getUint8(at) === DOT) {
    const first = ++at;
    for (let digit; at < limit && (digit = view.getUint8(at) - 0x30) >>> 0 <= 9; at++) {
      if (at === first + 6) return 0;
      fraction += digit * PLACE_MICROS[at - first]!;
    }
    if (at === first || at === limit) return 0;
  }
  const end = view.getUint8(at) === 0x5a ? at + 1 : at + 6;
  if (end > limit || (end > at + 1 && (view.getInt32(at) !== ZONE_START || view.getInt32(at + 2) !== ZONE_END)))
    return 0;
  // XOR leaves each digit's value, and makes each separator zero.
  const year = view.getInt32(start) ^ YEAR;
  const month = view.getInt32(start + 4) ^ MONTH;
  const day = view.getInt32(start + 7) ^ DAY;
  const hour = view.getInt32(start + 11) ^ HOUR;
  const second = view.getInt32(start + 15) ^ SECOND;
  // A sum sets the top bit of each byte that is past its limit: 0, 9, or 5 for tens of minutes and of seconds.
  const past =
    (year + 0x76767676) | (month + 0x7f76767f) | (day + 0x7f76767f) | (hour + 0x76767f7a) | (second + 0x767f7a76);
  if ((past | year | month | day | hour | second) & 0x80808080) return 0;
  const hours = twoDigits(hour >> 16);
  const days = calendarDay(twoDigits(year >> 16) * 100 + twoDigits(year), twoDigits(month >> 8), twoDigits(day >> 8));
  if (days === undefined || hours > 23) return 0;
  into.days = days;
  into.micros = ((hours * 60 + (hour & 0xff) * 10 + (second >> 24)) * 60 + twoDigits(second)) * 1_000_000 + fraction;
  into.offsetSeconds = 0;
  into.cut = false;
  return end;
}

function readAnyMoment(bytes: Buffer, start: number, end: number, into: Moment): boolean {
  let at = start + 10;
  let days: number | undefined;
  if (at <= end && bytes[start + 4] === DASH && bytes[start + 7] === DASH) {
    const year = pair(bytes, start, end) * 100 + pair(bytes, start + 2, end);
    days = calendarDay(year, pair(bytes, start + 5, end), pair(bytes, start + 8, end));
  } else {
    const [date = ''] = bytes.toString('latin1', start, Math.min(end, start + 11)).split(/[Tt ]/);
    at = start + date.length;
    days = rareDay(date);
  }
  if (days === undefined) return false;
  if (at === end) {
    into.micros = into.offsetSeconds = 0;
    into.cut = false;
  } else {
    if ((bytes[at]! | LOWER_CASE) !== T && bytes[at] !== SPACE) return false;
    if (!readTimeOfDay(bytes, at + 1, end, into)) return false;
  }
  const carry = Math.floor(into.micros / MICROS_PER_DAY);
  into.days = days + carry;
  into.micros -= carry * MICROS_PER_DAY;
  return true;
}

/** Reads an ISO 8601 date, with or without a time. It is false for anything impossible or ambiguous. */
export const readMoment = (bytes: Buffer, start: number, end: number, into: Moment): boolean =>
  (end > 0 && readUsualMoment(viewOf(bytes), start, end, into) === end) || readAnyMoment(bytes, start, end, into);

/** The same instant as `2024-03-10T06:30:00.000000Z`, a form that sorts as text; undefined if `text` is not one. */
export function toInstant(text: string): string | undefined {
  const bytes = Buffer.from(text.trim());
  const moment = newMoment();
  if (!readMoment(bytes, 0, bytes.length, moment)) return undefined;
  const millis = new Date(moment.days * MILLIS_PER_DAY + Math.floor(moment.micros / 1000)).toISOString();
  return `${millis.slice(0, -1)}${String(moment.micros % 1000).padStart(3, '0')}Z`;
}
