import { isObject } from '../common/is-object.js';
import { memberSchema, typesOf, type SettingSchema } from './schema.js';

export interface UnknownKey {
  /** The path of the object that holds it. */
  parent: string[];
  parentSchema: SettingSchema;
  name: string;
}

const BOOLEANS = new Map([
  ...['true', 't', 'yes', 'y', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'f', 'no', 'n', 'off', '0'].map((word) => [word, false] as const),
]);

export const toBoolean = (text: string): boolean | undefined => BOOLEANS.get(text.trim().toLowerCase());

/** Ajv's own coercion is too eager: it would read `true` as port 1, and a rounded number as a password. */
function coerce(value: unknown, schema: SettingSchema): unknown {
  const types = typesOf(schema);
  if (typeof value === 'number') {
    if (types.includes('boolean')) return toBoolean(String(value)) ?? value;
    return types.includes('string') && Number.isSafeInteger(value) ? String(value) : value;
  }
  if (typeof value !== 'string') return value;
  const word = value.trim().toLowerCase();
  if (schema.enum?.includes(word)) return word;
  if (types.includes('boolean')) return toBoolean(word) ?? value;
  if (schema.type === 'integer' || schema.type === 'number') return /^-?\d*\.?\d+$/.test(word) ? Number(word) : value;
  return schema.type === 'array' ? [value] : value;
}

const isUnset = (value: unknown, schema: SettingSchema) => value == null || (value === '' && schema.minLength !== 0);

/** A copy of the settings with each value spelt as the schema wants it, and without unset or unknown members. */
export function normalize(raw: unknown, root: SettingSchema): { settings: unknown; unknownKeys: UnknownKey[] } {
  const unknownKeys: UnknownKey[] = [];

  function visit(value: unknown, schema: SettingSchema, path: string[]): unknown {
    if (!isObject(value) || !(schema.properties ?? schema.additionalProperties)) return coerce(value, schema);
    const members: [string, unknown][] = [];
    for (const [name, member] of Object.entries(value)) {
      const expected = memberSchema(schema, name);
      if (expected) {
        if (!isUnset(member, expected)) members.push([name, visit(member, expected, [...path, name])]);
      } else if (schema.additionalProperties !== true && name !== '$schema') {
        unknownKeys.push({ parent: path, parentSchema: schema, name });
      }
    }
    return Object.fromEntries(members);
  }

  return { settings: visit(raw, root, []), unknownKeys };
}
