import { MICROS_PER_DAY, type Moment, newMoment, readMoment } from '../common/iso-time.js';
import type { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { type Encode, Misfit, fromString } from './codec.js';
import { infinitySign, readAnyMoment, readAnyTimeOfDay, shortText, whyNoTime } from './time-spellings.js';
import type { ValueChanges } from './value-changes.js';

/** Postgres counts from 2000-01-01. */
const EPOCH_DAYS = 10_957;
/** Within this many days of it, a count of microseconds is a safe integer. */
const SAFE_DAYS = 100_000;

/** Scratch space, so that no value costs an object. */
const moment = newMoment();

export function writeTimestamp(out: CopyBuffer, { days, micros }: Moment): void {
  const since = days - EPOCH_DAYS;
  if (Math.abs(since) < SAFE_DAYS) out.int64Field(since * MICROS_PER_DAY + micros);
  else out.bigIntField(BigInt(since) * BigInt(MICROS_PER_DAY) + BigInt(micros));
}

/** An instant as the number in a binary timestamp field. */
export function timestampValue(instant: string): bigint {
  const bytes = Buffer.from(instant);
  readMoment(bytes, 0, bytes.length, moment);
  return BigInt(moment.days - EPOCH_DAYS) * BigInt(MICROS_PER_DAY) + BigInt(moment.micros);
}

/** `step` is the smallest difference that the column holds, in microseconds. */
function checkPrecision({ micros, cut }: Moment, step: number, changes: ValueChanges | undefined): void {
  if (cut && changes) changes.truncatedTimes++;
  if (step > 1 && micros % step !== 0) throw new Misfit('the time is more precise than the column');
}

/** For text that is no moment, and so must be an infinity. Postgres stores those as the type's extreme values. */
function isPositiveInfinity(bytes: Buffer, start: number, end: number): boolean {
  const text = shortText(bytes, start, end);
  const sign = infinitySign(text);
  if (sign === 0) throw new Misfit(whyNoTime(text));
  return sign > 0;
}

export function timestampEncoder([precision = 6]: number[]): Encode {
  const step = 10 ** (6 - precision);
  return fromString('a date and time', (out, bytes, start, end, changes) => {
    if (readAnyMoment(bytes, start, end, moment)) {
      checkPrecision(moment, step, changes);
      writeTimestamp(out, moment);
    } else {
      out.bigIntField(isPositiveInfinity(bytes, start, end) ? 2n ** 63n - 1n : -(2n ** 63n));
    }
  });
}

export const encodeDate = fromString('a date', (out, bytes, start, end) => {
  if (readAnyMoment(bytes, start, end, moment)) {
    if (moment.micros !== 0 || moment.cut) throw new Misfit('the date has a time other than midnight in UTC');
    out.int32Field(moment.days - EPOCH_DAYS);
  } else {
    out.int32Field(isPositiveInfinity(bytes, start, end) ? 2 ** 31 - 1 : -(2 ** 31));
  }
});

export function timeEncoder([precision = 6]: number[]): Encode {
  const step = 10 ** (6 - precision);
  return fromString('a time of day', (out, bytes, start, end, changes) => {
    if (!readAnyTimeOfDay(bytes, start, end, moment)) throw new Misfit('the value is not an ISO 8601 time of day');
    checkPrecision(moment, step, changes);
    // Postgres keeps 24:00:00 apart from 00:00:00.
    out.int64Field(moment.offsetSeconds === 0 ? moment.micros : (moment.micros + MICROS_PER_DAY) % MICROS_PER_DAY);
  });
}

/** Text that a timestamp or date column takes, as Postgres reads it in any session. */
export function postgresTime(text: string): string {
  const bytes = Buffer.from(text);
  if (!readAnyMoment(bytes, 0, bytes.length, moment)) return text.trim().toLowerCase().replace('+', '');
  const millis = new Date(moment.days * (MICROS_PER_DAY / 1000) + Math.floor(moment.micros / 1000)).toISOString();
  return `${millis.slice(0, -1).replace(/^\+0/, '')}${String(moment.micros % 1000).padStart(3, '0')}Z`;
}
