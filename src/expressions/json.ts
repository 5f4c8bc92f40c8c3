// JSON to Python's values and back, and Python's json module.
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  isBadJson,
  Kind,
  kindAt,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from '../json/scan.js';
import { Decimal } from './decimal.js';
import { STEP, checkDigits, fail, spend } from './limits.js';
import { floatText } from './numbers.js';
import { ordering } from './operators.js';
import { builtin, moduleOf } from './signatures.js';
import { str } from './text.js';
import { Moment } from './times.js';
import {
  type Argument,
  Builtin,
  Dict,
  Tuple,
  type Value,
  ValueSet,
  asIndex,
  asText,
  isNumeric,
  isTruthy,
  itemsOf,
  sizeOf,
  typeName,
  wrongType,
} from './values.js';

type ReadFraction = (text: string) => Value;

const asDecimal: ReadFraction = (text) => Decimal.parse(text);

function scalarAt(bytes: Buffer, start: number, end: number, readFraction: ReadFraction): Value {
  const kind = kindAt(bytes, start);
  if (kind === Kind.String) {
    const text = bytes.toString('utf8', start + 1, end - 1);
    return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
  }
  if (kind !== Kind.Number) return kind === Kind.Null ? null : end - start === 'true'.length;
  const text = bytes.toString('latin1', start, end);
  if (/[IN]/.test(text)) return Number(text);
  if (/[.eE]/.test(text)) return readFraction(text);
  checkDigits(text.length);
  return BigInt(text);
}

/** The value of JSON that was already checked. As in the Meltano SDK, a number with a fraction is a Decimal. */
export function valueAt(bytes: Buffer, start: number, end: number, readFraction = asDecimal): Value {
  if ((kindAt(bytes, start) & (Kind.Object | Kind.Array)) === 0) return scalarAt(bytes, start, end, readFraction);
  let at = start;
  const scalar = (after: number) => scalarAt(bytes, at, (at = after), readFraction);
  const member = (): [Value, Value] => {
    const name = scalar(skipString(bytes, at));
    at = skipColon(bytes, at);
    return [name, value()];
  };
  function each<T>(read: () => T): T[] {
    const items: T[] = [];
    for (at = skipSpace(bytes, at + 1); bytes[at] !== CLOSE_BRACE && bytes[at] !== CLOSE_BRACKET;) {
      items.push(read());
      at = skipSpace(bytes, at);
      if (bytes[at] === COMMA) at = skipSpace(bytes, at + 1);
    }
    at++;
    return items;
  }
  function value(): Value {
    const kind = kindAt(bytes, at);
    return kind === Kind.Object
      ? new Dict(each(member))
      : kind === Kind.Array
        ? each(value)
        : scalar(skipValue(bytes, at, 0));
  }
  return value();
}

/** Python's `json.loads`, for which a number with a fraction is a float. */
function loads(text: string): Value {
  // Our scanner stops at a newline. A carriage return is white space in the same places, and refused in the same.
  const bytes = Buffer.from(`${text.replaceAll('\n', '\r')}\n`);
  const start = skipSpace(bytes, 0);
  try {
    const end = skipValue(bytes, start, 0);
    if (skipSpace(bytes, end) === bytes.length - 1) return valueAt(bytes, start, end, Number);
  } catch (error) {
    if (!isBadJson(error)) throw error;
  }
  return fail('the text is not JSON');
}

interface Style {
  itemSeparator: string;
  keySeparator: string;
  indent?: string;
  asciiOnly?: boolean;
  sortsKeys?: boolean;
  /** Gives something to write for a value that JSON lacks. Without it, a Decimal is written as a number. */
  substitute?: (value: Value) => Value;
}

function quoted(text: string, { asciiOnly }: Style): string {
  const json = JSON.stringify(text);
  return asciiOnly ? json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`) : json;
}

function enclosed(
  open: string,
  items: string[],
  close: string,
  { indent, itemSeparator }: Style,
  depth: number,
): string {
  spend(items.length * (itemSeparator.length + (indent?.length ?? 0) * (depth + 1)));
  if (indent === undefined || items.length === 0) return open + items.join(itemSeparator) + close;
  const margin = `\n${indent.repeat(depth)}`;
  return open + margin + indent + items.join(itemSeparator + margin + indent) + margin + close;
}

function write(value: Value, style: Style, depth: number): string {
  spend(STEP + sizeOf(value));
  if (typeof value === 'string') return quoted(value, style);
  if (typeof value === 'number') return Number.isFinite(value) ? floatText(value) : String(value);
  if (typeof value === 'boolean' || value === null) return String(value);
  if (typeof value === 'bigint') return str(value);
  if (Array.isArray(value) || value instanceof Tuple) {
    return enclosed(
      '[',
      itemsOf(value).map((item) => write(item, style, depth + 1)),
      ']',
      style,
      depth,
    );
  }
  if (value instanceof Dict) {
    const entries = value.entries();
    if (style.sortsKeys) entries.sort(([left], [right]) => ordering(left, right) ?? fail('the keys cannot be sorted'));
    const members = entries.map(([key, item]) => {
      const name =
        typeof key === 'string'
          ? key
          : key === null || isNumeric(key)
            ? write(key, COMPACT, 0)
            : wrongType('str as a key', key);
      spend(name.length + style.keySeparator.length);
      return quoted(name, style) + style.keySeparator + write(item, style, depth + 1);
    });
    return enclosed('{', members, '}', style, depth);
  }
  if (value instanceof Decimal && (style === FOR_RECORDS || !style.substitute)) return value.toString();
  const substitute = style.substitute?.(value);
  if (substitute === undefined || typeName(substitute) === typeName(value))
    return fail(`a ${typeName(value)} cannot be JSON`);
  return write(substitute, style, depth);
}

const COMPACT: Style = { itemSeparator: ',', keySeparator: ':' };

const FOR_RECORDS: Style = {
  ...COMPACT,
  substitute(value) {
    if (value instanceof ValueSet) return value.items;
    return value instanceof Moment ? value.isoformat() : Buffer.isBuffer(value) ? value.toString('hex') : str(value);
  },
};

/** The JSON for a field that has the value. A whole float loses its `.0`, as when Postgres casts it to `numeric`. */
export const toJson = (value: Value): string =>
  typeof value === 'number' ? String(value) : write(value, FOR_RECORDS, 0);

function indentOf(indent: Argument = null): string | undefined {
  if (indent === null || typeof indent === 'string') return indent ?? undefined;
  const spaces = Math.max(0, asIndex(indent));
  spend(spaces);
  return ' '.repeat(spaces);
}

function dumps(
  ...[value = null, asciiOnly = true, indent, separators = null, fallback = null, sortsKeys]: Argument[]
): string {
  const margin = indentOf(indent);
  const [itemSeparator = margin === undefined ? ', ' : ',', keySeparator = ': '] =
    separators === null ? [] : itemsOf(separators).map(asText);
  if (fallback !== null && !(fallback instanceof Builtin)) return wrongType('a function', fallback);
  const substitute = fallback ? (unknown: Value) => fallback.call([unknown], new Map()) : undefined;
  const style = {
    itemSeparator,
    keySeparator,
    indent: margin,
    asciiOnly: isTruthy(asciiOnly),
    sortsKeys: isTruthy(sortsKeys),
    substitute,
  };
  return write(value, style, 0);
}

export const JSON_MODULE = moduleOf({
  dumps: builtin('obj ensure_ascii? indent? separators? default? sort_keys?', dumps),
  loads: builtin('s', (text) => loads(asText(text))),
});
