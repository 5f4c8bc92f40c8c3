import { closest } from 'fastest-levenshtein';
import type { Log } from '../common/log.js';
import { VARIABLE_PREFIX, variableName } from './environment.js';
import type { UnknownKey } from './normalize.js';
import { listSettings, memberSchema, propertiesOf, settingsSchema, streamSchema } from './schema.js';

/** The setting beside an unknown key that is spelt most like it. */
export function nearestSetting({ name, parentSchema }: UnknownKey): string {
  if (name.startsWith(VARIABLE_PREFIX)) {
    const names = listSettings().map(([setting]) => setting);
    return closest(name.slice(VARIABLE_PREFIX.length).toLowerCase(), names);
  }
  const siblings = propertiesOf(parentSchema).map(([setting]) => setting);
  return closest(name.toLowerCase(), siblings);
}

function advice(key: UnknownKey): string {
  const { name, parentSchema } = key;
  if (name.startsWith(VARIABLE_PREFIX)) return `Did you mean ${variableName(nearestSetting(key))}?`;
  const [outer = '', inner] = name.split('.');
  if (inner && memberSchema(parentSchema, outer))
    return `Write it as a nested object: {"${outer}": {"${inner}": ...}}.`;
  if (memberSchema(memberSchema(parentSchema, 'history'), name)) {
    return `Did you mean history.${name}, written as {"history": {"${name}": ...}}?`;
  }
  if (parentSchema === settingsSchema && memberSchema(streamSchema, name)) {
    return name === 'schema' ? 'Did you mean default_target_schema?' : 'It belongs in an entry of streams.';
  }
  if (parentSchema === streamSchema && memberSchema(settingsSchema, name)) {
    return name === 'default_target_schema'
      ? 'Did you mean schema?'
      : 'It holds for the whole run, so move it out of streams.';
  }
  return `Did you mean ${nearestSetting(key)}?`;
}

export function warnOfUnknownKey(key: UnknownKey, log: Log): void {
  const setting = [...key.parent, key.name].join('.');
  log.warn({ setting }, `Unknown setting ${setting} is ignored. ${advice(key)}`);
}
