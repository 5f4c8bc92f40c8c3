// The settings of stream maps, with what Meltano has taken out of them put back. Only maps/ knows what they mean.
import { isObject } from '../common/is-object.js';
import { variable } from './environment.js';
import { type FlatSettings, membersOf } from './meltano-project.js';
import { mergeSettings, nest } from './merge.js';
import type { StreamMapSettings } from './types.js';
import type { WrittenSettings } from './written.js';

type Maps = Record<string, unknown>;

const layered = (layers: Maps[]) => layers.reduce((earlier, later) => mergeSettings(earlier, later, undefined), {});

/** In a dotted path, a dot in a name is written `\.`. */
function nested(flat: FlatSettings): Maps {
  const entries = Object.entries(flat).flatMap(([key, value]) => {
    if (isObject(value) && Object.keys(value).length > 0) return [{ [key]: value }];
    const path = key.split(/(?<!\\)\./).map((name) => name.replaceAll('\\.', '.'));
    // This could as well drop a stream with a dot in its name. Neither the field nor that stream may be stored.
    const mayDropStream = path.length === 2 && (value === null || value === '__NULL__') && !/[*?[]/.test(key);
    return mayDropStream ? [nest(path, value), { [path.join('.')]: value }] : [nest(path, value)];
  });
  return layered(entries);
}

/** The nulls alone, with the objects that lead to them. */
function nullsOf(maps: Maps): Maps {
  const entries = Object.entries(maps).flatMap(([name, value]): [string, unknown][] => {
    if (value === null) return [[name, null]];
    const inner = isObject(value) ? nullsOf(value) : {};
    return Object.keys(inner).length > 0 ? [[name, inner]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * Meltano can leave a nested null out of a loader's config file, so that a field which is meant to be dropped would be
 * stored. The project has every null. The variable that Meltano sets for a declared setting has those that override nothing.
 */
function asInMeltanoProject(given: Maps, configs: FlatSettings[], env: NodeJS.ProcessEnv): Maps {
  const json = variable(env, 'MELTANO_LOAD_STREAM_MAPS');
  const flat = json?.startsWith('{') ? (JSON.parse(json) as FlatSettings) : undefined;
  // Under `--config ENV` the setting is as flat as the variable.
  const own = Object.entries(given).filter(([key]) => !Object.hasOwn(flat ?? {}, key));
  const project = layered(configs.map((config) => nested(membersOf(config, 'stream_maps'))));
  // The project comes first for its order, since the last map that matches a stream is the one that applies.
  return layered([project, nested(flat ?? {}), Object.fromEntries(own), nullsOf(project)]);
}

/** Undefined if no stream is mapped. `configs` are those of `readMeltanoConfigs`. */
export function resolveStreamMaps(
  written: WrittenSettings,
  configs: FlatSettings[],
  env: NodeJS.ProcessEnv,
): StreamMapSettings | undefined {
  const given = written.stream_maps ?? {};
  const maps = variable(env, 'MELTANO_LOADER_NAME') ? asInMeltanoProject(given, configs, env) : given;
  return Object.keys(maps).length > 0 ? { maps, config: written.stream_map_config ?? {} } : undefined;
}
