import { isObject } from '../common/is-object.js';
import { mergeSettings, nest } from './merge.js';
import { memberSchema, streamSchema, type SettingSchema } from './schema.js';

/** The members that dotted `parts` name under `parent`; undefined if they do not lead to a value. */
function pathUnder(parent: SettingSchema, parts: string[]): string[] | undefined {
  // The members of `column_types` are columns, whose names may hold dots.
  if (!parent.properties) return parent.additionalProperties ? [parts.join('.')] : undefined;
  const [name = '', ...rest] = parts;
  const member = memberSchema(parent, name);
  if (!member) return undefined;
  if (rest.length === 0) return member.type === 'object' ? undefined : [name];
  const below = pathUnder(member, rest);
  return below && [name, ...below];
}

/** A stream's name may hold dots too, so it ends where the rest names a setting, else at the last dot. */
function splitKey(key: string): string[] {
  const parts = key.split('.');
  for (let end = 1; end < parts.length; end++) {
    const rest = parts.slice(end);
    const path = pathUnder(streamSchema, rest) ?? (rest.length === 1 ? rest : undefined);
    if (path) return [parts.slice(0, end).join('.'), ...path];
  }
  return [key];
}

/** In a variable, Meltano writes `streams` flat: `{"users.history.updated_at": "at"}`. This nests it again. */
export function nestDottedStreams(streams: Record<string, unknown>): Record<string, unknown> {
  return Object.entries(streams)
    .map(([key, value]) => nest(isObject(value) ? [key] : splitKey(key), value))
    .reduce((earlier, later) => mergeSettings(earlier, later, undefined), {});
}
