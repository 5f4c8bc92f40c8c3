import { Kind } from '../json/scan.js';
import { TIME, TIMESTAMP, TIMESTAMPTZ, parseType } from './types.js';
import { arrayEncoder } from './arrays.js';
import type { Encode } from './codec.js';
import { encodeBigint, floatEncoder, numericEncoder, smallIntegerEncoder } from './numbers.js';
import {
  type QuickEncoder,
  quickBigint,
  quickBoolean,
  quickNumeric,
  quickText,
  quickTimestamp,
} from './quick-encoders.js';
import {
  encodeBoolean,
  encodeHex,
  encodeJson,
  encodeJsonb,
  encodeText,
  encodeUuid,
  limitedTextEncoder,
} from './strings.js';
import { encodeDate, timeEncoder, timestampEncoder } from './times.js';

/** How values get into a column of some type. */
export interface Codec {
  encode: Encode;
  /** A quicker way for most values of one kind. */
  quickEncoder: [kind: number, write: QuickEncoder] | undefined;
  /** The type of the COPY field. */
  wireType: string;
  /** The column's type without its size. For a type that we do not know, Postgres casts the field to it from text. */
  valueType: string;
  /** Values are equal only if their fields are, a numeric's scale aside. */
  canonical: boolean;
}

type KnownType = [typeId: number, encoder: (modifiers: number[]) => Encode, canonical: boolean];

const KNOWN_TYPES = new Map<string, KnownType>([
  ['boolean', [16, () => encodeBoolean, true]],
  ['smallint', [21, () => smallIntegerEncoder(2), true]],
  ['integer', [23, () => smallIntegerEncoder(4), true]],
  ['bigint', [20, () => encodeBigint, true]],
  ['numeric', [1700, numericEncoder, true]],
  ['real', [700, () => floatEncoder(4), false]],
  ['double precision', [701, () => floatEncoder(8), false]],
  ['text', [25, () => encodeText, true]],
  ['character varying', [1043, limitedTextEncoder, true]],
  ['character', [1042, limitedTextEncoder, false]],
  ['uuid', [2950, () => encodeUuid, true]],
  ['bytea', [17, () => encodeHex, true]],
  ['json', [114, () => encodeJson, false]],
  ['jsonb', [3802, () => encodeJsonb, false]],
  ['date', [1082, () => encodeDate, true]],
  [TIME, [1083, timeEncoder, true]],
  [TIMESTAMP, [1114, timestampEncoder, true]],
  [TIMESTAMPTZ, [1184, timestampEncoder, true]],
]);

/** Looked up by a column's whole type, so an array or a type with a size has no quick encoder. */
const QUICK_ENCODERS = new Map<string, Codec['quickEncoder']>([
  ['boolean', [Kind.Boolean, quickBoolean]],
  ['bigint', [Kind.Number, quickBigint]],
  ['numeric', [Kind.Number, quickNumeric]],
  ['text', [Kind.String, quickText]],
  ['character varying', [Kind.String, quickText]],
  [TIMESTAMP, [Kind.String, quickTimestamp]],
  [TIMESTAMPTZ, [Kind.String, quickTimestamp]],
]);

/** Without a size these mean a size of one, and a cast to them would cut a value short. */
const UNSIZED = new Map([
  ['character', 'bpchar'],
  ['bit', 'bit varying'],
]);

export function codecFor(type: string): Codec {
  const { base, modifiers, array } = parseType(type);
  const [typeId, encoder, canonical] = KNOWN_TYPES.get(base) ?? KNOWN_TYPES.get('text')!;
  const suffix = array ? '[]' : '';
  const valueType = (UNSIZED.get(base) ?? base) + suffix;
  return {
    encode: array ? arrayEncoder(encoder(modifiers), typeId) : encoder(modifiers),
    quickEncoder: QUICK_ENCODERS.get(type),
    wireType: KNOWN_TYPES.has(base) ? valueType : `text${suffix}`,
    valueType,
    canonical: canonical && KNOWN_TYPES.has(base) && !array,
  };
}
