// Gives an old column's values the type of ours, and finds those that would not survive it.
import { TIMESTAMPTZ, commonType, isDateOrTimestamp, isInteger, parseType, widened } from '../../codecs/types.js';
import type { CatalogColumn } from '../../postgres/catalog.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type OldTable, instantIn, oldValue } from './old-table.js';

interface Conversion {
  value: Sql;
  /** For a value that is not NULL. Undefined if every value is kept. It may also raise an error for one that is not. */
  isKept?: Sql;
}

/** Postgres would also read `today`, and guess the order of a day and a month. */
const ISO_TIME = String.raw`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?$`;
const HAS_ZONE = String.raw`:.*[Z+-]`;

const isText = (type: string) => /^(text|character varying(\(\d+\))?|character\(\d+\)|citext)$/.test(type);
const isJson = (type: string) => /^jsonb?$/.test(type);
const isNumber = (type: string) => isInteger(type) || /^(numeric(\(.*\))?|real|double precision)$/.test(type);
const hasZone = (type: string) => parseType(type).base === TIMESTAMPTZ;
const cast = (value: Sql, type: string) => sql`${value}::${sql.raw(type)}`;

function toText(value: Sql, from: string, to: string): Conversion {
  const source = parseType(from).array ? sql`to_jsonb(${value})` : value;
  const text = isText(from) ? sql`${value}::text` : widened(source, parseType(from).array ? 'jsonb' : from, 'text');
  return to === 'text' ? { value: text } : { value: cast(text, to), isKept: sql`${cast(text, to)}::text = ${text}` };
}

/** Our own columns with no zone are in UTC. */
function instantAs(instant: Sql, to: string): Conversion {
  const exact = hasZone(to) ? instant : sql`(${instant} AT TIME ZONE 'UTC')`;
  return { value: cast(exact, to), isKept: to === TIMESTAMPTZ ? undefined : sql`${cast(exact, to)} = ${exact}` };
}

function textToTime(value: Sql, to: string, timeZone: string | undefined): Conversion {
  const zone = hasZone(to) ? (timeZone ?? null) : 'UTC';
  const instant = sql`(
    CASE WHEN ${value} !~ ${ISO_TIME} THEN NULL
         WHEN ${value} ~ ${HAS_ZONE} THEN ${value}::timestamptz
         ELSE ${value}::timestamp AT TIME ZONE ${zone}::text END)`;
  const time = instantAs(instant, to);
  return { value: time.value, isKept: time.isKept ?? sql`${instant} IS NOT NULL` };
}

function fromJson(value: Sql, to: string): Conversion {
  const json = sql`nullif(${value}::jsonb, 'null')`;
  const items = to.startsWith('json') ? sql`jsonb_array_elements` : sql`jsonb_array_elements_text`;
  const inner = parseType(to).array
    ? sql`(CASE WHEN ${json} IS NOT NULL THEN ARRAY(SELECT ${items}(${json})) END)`
    : sql`(${json} #>> '{}')`;
  return { value: cast(inner, to), isKept: sql`to_jsonb(${cast(inner, to)}) IS NOT DISTINCT FROM ${json}` };
}

/** A loader with no JSON type keeps an object or a list as its text. Any other text is a string. */
function textToJson(text: Sql, to: string): Conversion {
  const json = sql`(CASE WHEN ${text} ~ '^[[:space:]]*[[{]' THEN ${text}::jsonb ELSE to_jsonb(${text}) END)`;
  return { value: cast(json, to), isKept: sql`${json} IS NOT NULL` };
}

export function convert(old: OldTable, source: CatalogColumn, to: string): Conversion {
  const [value, from] = [oldValue(source), source.type];
  if (from === to) return { value };
  if (isText(to)) return toText(value, from, to);
  if (isJson(to) && isText(from)) return textToJson(sql`${value}::text`, to);
  if (isJson(to)) return { value: cast(widened(value, from, 'jsonb'), to) };
  if (isDateOrTimestamp(to) && isText(from)) return textToTime(sql`${value}::text`, to, old.timeZone);
  if (isDateOrTimestamp(to) && isDateOrTimestamp(from)) {
    if (hasZone(from) || hasZone(to)) return instantAs(instantIn(old, source), to);
    return { value: cast(value, to), isKept: sql`${cast(value, to)} = ${value}` };
  }
  if (isJson(from)) return fromJson(value, to);
  if (isNumber(from) && isNumber(to)) {
    if (commonType(from, to) === to) return { value: cast(value, to) };
    // A float's own cast to numeric keeps only fifteen digits.
    const exact = sql`${value}::text::numeric`;
    return { value: cast(exact, to), isKept: sql`${cast(exact, to)}::text::numeric = ${exact}` };
  }
  const converted = cast(sql`${value}::text`, to);
  const [before, after] = [sql`${value}::text`, sql`${cast(sql`${converted}::text`, from)}::text`];
  const ignoresCase = to === 'boolean' || to === 'uuid';
  return {
    value: converted,
    isKept: ignoresCase ? sql`lower(${after}) = lower(${before})` : sql`${after} = ${before}`,
  };
}
