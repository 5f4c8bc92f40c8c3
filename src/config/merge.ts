import { isObject } from '../common/is-object.js';
import { memberSchema, propertiesOf, type SettingSchema } from './schema.js';

/** `{ a: { b: value } }` for the path a, b. */
export const nest = (path: string[], value: unknown) =>
  path.reduceRight((inner, member) => ({ [member]: inner }), value) as Record<string, unknown>;

/**
 * Lays `later` over `earlier`. Objects merge and anything else is replaced; a setting also replaces its alias.
 * Members pass through a Map, because assigning to `__proto__`, a possible stream or column name, would lose it.
 */
export function mergeSettings<T extends object>(earlier: T, later: T, schema: SettingSchema | undefined): T {
  const merged = new Map<string, unknown>(Object.entries(earlier));
  const overrides = new Map<string, unknown>(Object.entries(later));
  for (const [alias, { 'x-alias-of': name }] of propertiesOf(schema)) {
    if (name === undefined) continue;
    if (overrides.get(name) != null) merged.delete(alias);
    if (overrides.get(alias) != null) merged.delete(name);
  }
  for (const [name, value] of overrides) {
    const before = merged.get(name);
    const bothObjects = isObject(before) && isObject(value);
    merged.set(name, bothObjects ? mergeSettings(before, value, memberSchema(schema, name)) : value);
  }
  return Object.fromEntries(merged) as T;
}
