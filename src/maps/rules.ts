// Reads the entries of `stream_maps`, as the Meltano SDK's mapper does.
import { UsageError } from '../common/errors.js';
import { isObject } from '../common/is-object.js';

/** One entry of `stream_maps`. */
export interface Rule {
  /** The entry's own name. */
  name: string;
  /** The name or glob of the streams that it reads. */
  source: string;
  /** It adds a stream, and leaves its source as it is. */
  isCopy: boolean;
  dropsStream: boolean;
  alias: string | undefined;
  filter: string | undefined;
  key: string[] | undefined;
  /** False under `__else__: null`. */
  keepsOtherFields: boolean;
  dropped: string[];
  /** Each field's expression. */
  computed: Map<string, string>;
}

/** The computed fields and their expressions, but for those that are only kept. */
export const changedFields = ({ computed }: Rule) =>
  [...computed].filter(([field, expression]) => ![field, 'self'].includes(expression.trim()));

interface Rules {
  rules: Rule[];
  /** False under `__else__: null`. */
  keepsOtherStreams: boolean;
}

const isNull = (value: unknown) => value === null || value === '__NULL__';
const looksLikeOption = (name: string) => /^__.+__$/.test(name);

/** `path` leads from `stream_maps` to the value, which is never quoted: it may hold a salt. */
export const badMap = (path: string[], problem: string, remedy: string) =>
  new UsageError(`The setting ${['stream_maps', ...path].join('.')} ${problem}`, remedy);

function keepsOthers(value: unknown, path: string[]): boolean {
  if (value === undefined || isNull(value)) return value === undefined;
  throw badMap([...path, '__else__'], 'is not null', 'Set it to __NULL__ to drop all that is not named, or remove it.');
}

function readKey(key: unknown, name: string): string[] | undefined {
  if (key === undefined) return undefined;
  if (isNull(key)) return [];
  if (Array.isArray(key) && key.every((field) => typeof field === 'string')) return [...new Set(key)];
  throw badMap([name, '__key_properties__'], 'is not a list of names', 'Write it as ["id"], or as [] for no key.');
}

function readRule(name: string, entry: unknown): Rule {
  if (name.startsWith('__')) throw badMap([name], 'is no option', 'Beside streams, only __else__ may stand there.');
  if (!isNull(entry) && !isObject(entry)) {
    throw badMap(
      [name],
      'is not a map',
      'Set it to an object of fields and expressions, or to __NULL__ to drop the stream.',
    );
  }
  const { __source__, __alias__, __filter__, __key_properties__, __else__, ...fields } = isObject(entry) ? entry : {};
  const text = (member: string, value: unknown) => {
    if (typeof value === 'string') return value;
    // Meltano takes a dot in a name for a level of nesting.
    const remedy = isObject(value)
      ? String.raw`In meltano.yml, write a dot in a name as \. instead.`
      : 'Put it in quotes.';
    throw badMap([name, member], 'is not text', remedy);
  };
  const option = (member: string, value: unknown) =>
    value === undefined || value === null ? undefined : text(member, value);
  const unknown = Object.keys(fields).find(
    (field) => looksLikeOption(field) && /alias|source|filter|key|else/i.test(field),
  );
  if (unknown)
    throw badMap(
      [name, unknown],
      'is no option',
      'Those are __alias__, __source__, __filter__, __key_properties__ and __else__.',
    );

  const source = option('__source__', __source__);
  const expressions = Object.entries(fields).filter(([, value]) => !isNull(value));
  return {
    name,
    source: source ?? name,
    isCopy: source !== undefined,
    dropsStream: isNull(entry),
    alias: option('__alias__', __alias__),
    filter: option('__filter__', __filter__),
    key: readKey(__key_properties__, name),
    keepsOtherFields: keepsOthers(__else__, [name]),
    dropped: Object.keys(fields).filter((field) => isNull(fields[field])),
    computed: new Map(expressions.map(([field, value]) => [field, text(field, value)])),
  };
}

export function readRules({ __else__, ...entries }: Record<string, unknown>): Rules {
  return {
    rules: Object.entries(entries).map(([name, entry]) => readRule(name, entry)),
    keepsOtherStreams: keepsOthers(__else__, []),
  };
}

export const isGlob = (name: string) => /[*?[]/.test(name);

/** As Python's fnmatch, which has `*`, `?`, `[a-z]` and `[!a-z]`. */
export function matches({ source }: Rule, stream: string): boolean {
  if (source === stream || !isGlob(source)) return source === stream;
  const pattern = source.replace(/\[(!?)(.[^\]]*)\]|\*+|[^\p{L}\p{N}]/gsu, (token, negation: string, set?: string) => {
    if (set === undefined) return token.startsWith('*') ? '.*' : token === '?' ? '.' : escaped(token);
    const ranges = set.replace(/(.)-(.)|./gsu, (one, from?: string, to: string = one) =>
      from === undefined ? escaped(one) : from <= to ? `${escaped(from)}-${escaped(to)}` : '',
    );
    return `[${negation && '^'}${ranges}]`;
  });
  return new RegExp(`^${pattern}$`, 'su').test(stream);
}

const escaped = (character: string) => `\\u{${character.codePointAt(0)!.toString(16)}}`;
