import { UsageError } from '../common/errors.js';
import { isObject } from '../common/is-object.js';
import { nestDottedStreams } from './dotted-streams.js';
import { mergeSettings, nest } from './merge.js';
import { propertiesOf, settingsSchema, typesOf, type SettingSchema } from './schema.js';

export const VARIABLE_PREFIX = 'TARGET_SCD_';
const DOCKER_MARK = 'TARGET_SCD_IN_DOCKER';

/** Meltano gives the first to every plugin that it starts, and one of the others by the plugin's type. */
const MELTANO_MARKS = ['MELTANO_PROJECT_ROOT', 'MELTANO_LOADER_NAME', 'MELTANO_UTILITY_NAME'];

export const underMeltano = (env: NodeJS.ProcessEnv): boolean => MELTANO_MARKS.some((name) => env[name]);

export const asMeltanoUtility = (env: NodeJS.ProcessEnv): boolean => Boolean(env.MELTANO_UTILITY_NAME);

export const inDocker = (env: NodeJS.ProcessEnv): boolean => Boolean(env[DOCKER_MARK]);

/** An empty variable is an unset one: that is what Compose and CI systems make of a value that they lack. */
export const variable = (env: NodeJS.ProcessEnv, name: string): string | undefined =>
  env[name] === '' ? undefined : env[name];

export const variableName = (setting: string): string =>
  VARIABLE_PREFIX + setting.toUpperCase().replace(/[^A-Z0-9]/g, '_');

interface SettingVariable {
  name: string;
  path: string[];
  schema: SettingSchema;
}

/** An object comes before its members, so that a member's variable wins over the object's. */
function settingVariables(parent: SettingSchema, parentPath: string[]): SettingVariable[] {
  return propertiesOf(parent).flatMap(([member, schema]) => {
    const path = [...parentPath, member];
    return [{ name: variableName(path.join('.')), path, schema }, ...settingVariables(schema, path)];
  });
}

function parseVariable({ name, schema }: SettingVariable, text: string): unknown {
  const types = typesOf(schema);
  const isJson = types.includes('object') || (types.includes('array') && text.trimStart().startsWith('['));
  if (!isJson) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new UsageError(`${name} is not valid JSON`, `Set it to a JSON ${types[0]!}, with double quotes around text.`);
  }
}

/** The settings in `TARGET_SCD_*` variables. An unknown variable is kept under its own name, to be warned of. */
export function readEnvironment(env: NodeJS.ProcessEnv): Record<string, unknown> {
  const known = settingVariables(settingsSchema, []);
  let settings: Record<string, unknown> = {};
  for (const setting of known) {
    const text = variable(env, setting.name);
    if (text === undefined) continue;
    settings = mergeSettings(settings, nest(setting.path, parseVariable(setting, text)), undefined);
  }
  if (isObject(settings.streams)) settings.streams = nestDottedStreams(settings.streams);
  // Meltano also exports its extras, each leaf of an object, and a copy of everything under the plugin's own name.
  if (underMeltano(env)) return settings;
  for (const name of Object.keys(env)) {
    const isOurs = name.startsWith(VARIABLE_PREFIX) && !name.startsWith(`${VARIABLE_PREFIX}_`) && name !== DOCKER_MARK;
    if (isOurs && variable(env, name) && !known.some((setting) => setting.name === name)) settings[name] = true;
  }
  return settings;
}
