// Which nested objects become columns of their own, and under which names. Both follow the Meltano SDK.
import { isObject } from '../common/is-object.js';
import type { Flattening } from '../config/types.js';
import type { JsonSchema } from '../singer/messages.js';

/** Meltano abbreviates a long name's parts from the left: `billing_address` becomes `ba`. */
export function flatName(path: string[], { separator, maxKeyLength }: Flattening): string {
  const parts = [...path];
  for (let i = 0; i < parts.length && Array.from(parts.join(separator)).length >= maxKeyLength; i++) {
    const initials = parts[i]!.replace(/(?:^|_)(.)/gu, (_, first: string) => first.toUpperCase()).replace(/[a-z]/g, '');
    parts[i] = (initials.length > 1 ? initials : parts[i]!.slice(0, 3)).toLowerCase();
  }
  return parts.join(separator);
}

/**
 * An object behind `anyOf` or `$ref` stays one column, as it does in Meltano. So does one that has no properties or
 * may be some other value, where Meltano would drop the value.
 */
export function isFlattenable(schema: unknown): schema is JsonSchema & { properties: JsonSchema } {
  if (!isObject(schema) || !isObject(schema.properties)) return false;
  const types = [schema.type].flat().filter((type) => type !== 'null');
  return types.join() === 'object' && Object.keys(schema.properties).length > 0;
}

/** The `required` rules that no column stands for: of flattened objects, and inside them. */
export function requiredByFlattening(object: JsonSchema, levels: number, isTop = true): JsonSchema | undefined {
  const nested = Object.entries(object.properties as JsonSchema).flatMap(([name, schema]) =>
    levels > 0 && isFlattenable(schema) ? { name, rule: requiredByFlattening(schema, levels - 1, false) } : [],
  );
  const required = [object.required]
    .flat()
    .filter((name) => typeof name === 'string' && (!isTop || nested.some((inner) => inner.name === name)));
  const rules = nested.flatMap(({ name, rule }) => (rule ? [[name, rule] as const] : []));
  return required.length + rules.length > 0 ? { required, properties: Object.fromEntries(rules) } : undefined;
}

/** The levels of a flattened name, without what tools spell differently. */
const levelsOf = (name: string) => name.split('__').map((level) => level.toLowerCase().replace(/[^\p{L}\p{N}]/gu, ''));

/** Whether two columns, which different tools may have named, could be one field, or one a part of the other. */
export function mayShareValues(a: string, b: string): boolean {
  const other = levelsOf(b);
  return levelsOf(a).every((level, depth) => depth >= other.length || level === other[depth]);
}
