// Meltano takes a null for "unset" and hands it to no loader, so a null that is meant as a value is read from its files.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { UsageError } from '../common/errors.js';
import { isObject } from '../common/is-object.js';
import { asMeltanoUtility, variable } from './environment.js';
import type { WrittenSettings } from './written.js';

/** Settings by their dotted paths, as Meltano names them: `{"stream_maps.users.email": null}`. */
export type FlatSettings = Record<string, unknown>;

interface Plugins {
  plugins?: { loaders?: { name: string; inherit_from?: string; config?: unknown }[] };
}

interface ProjectFile extends Plugins {
  include_paths?: string[];
  environments?: { name: string; config?: Plugins }[];
}

/** Only a load under Meltano pays for loading the libraries. */
const require = createRequire(import.meta.url);

/** Meltano has accepted the file, so what this parser would find fault with is passed over. */
function readProjectFile(path: string): ProjectFile {
  const { parseDocument } = require('yaml') as typeof import('yaml');
  const document = parseDocument(readFileSync(path, 'utf8'), { merge: true, logLevel: 'silent' });
  return (document.toJS({ maxAliasCount: -1 }) ?? {}) as ProjectFile;
}

function readProjectFiles(root: string): ProjectFile[] {
  const path = join(root, 'meltano.yml');
  // A plugin in a container cannot see the project.
  if (!existsSync(path)) return [];
  const main = readProjectFile(path);
  if (!main.include_paths) return [main];
  const { globSync } = require('tinyglobby') as typeof import('tinyglobby');
  const included = globSync(main.include_paths, { cwd: root, absolute: true, dot: true, expandDirectories: false });
  return [main, ...included.map(readProjectFile)];
}

function leavesOf(config: unknown, prefix: string): [string, unknown][] {
  return Object.entries(isObject(config) ? config : {}).flatMap(([name, value]): [string, unknown][] =>
    isObject(value) && Object.keys(value).length > 0 ? leavesOf(value, `${prefix}${name}.`) : [[prefix + name, value]],
  );
}

/** Each `config` that the project has for the running loader, the weakest first. None if Meltano runs no loader. */
export function readMeltanoConfigs(env: NodeJS.ProcessEnv): FlatSettings[] {
  const root = variable(env, 'MELTANO_PROJECT_ROOT');
  let name = variable(env, 'MELTANO_LOADER_NAME');
  if (!root || !name) return [];
  const files = readProjectFiles(root);
  const environment = files
    .flatMap(({ environments }) => environments ?? [])
    .find((each) => each.name === env.MELTANO_ENVIRONMENT);
  const loaders = files.flatMap(({ plugins }) => plugins?.loaders ?? []);
  const configs: unknown[] = [];
  for (const seen = new Set<string>(); name !== undefined && !seen.has(name);) {
    seen.add(name);
    const [loader, inEnvironment] = [loaders, environment?.config?.plugins?.loaders].map((list) =>
      list?.find((each) => each.name === name),
    );
    if (loader) configs.unshift(loader.config, inEnvironment?.config);
    name = loader?.inherit_from;
  }
  return configs.map((config) => Object.fromEntries(leavesOf(config, '')));
}

/** Throws if Meltano started the loader out of reach of its project, and a null could be missing from its settings. */
export function refuseLostNulls(settings: WrittenSettings, configs: FlatSettings[], env: NodeJS.ProcessEnv): void {
  const isLoader = variable(env, 'MELTANO_LOADER_NAME') ?? (settings.from_meltano && !asMeltanoUtility(env));
  if (!isLoader || configs.length > 0) return;
  const hasMaps = Boolean(settings.stream_maps ?? variable(env, 'MELTANO_LOAD_STREAM_MAPS'));
  if (!hasMaps && !/\b(belongs_to|on_erase)\b/.test(JSON.stringify(settings.streams ?? {}))) return;
  throw new UsageError(
    `Meltano may have removed a null from ${hasMaps ? 'stream_maps' : 'on_erase'}, and the loader cannot find itself in meltano.yml to put it back`,
    "In a container, pass on Meltano's MELTANO_* variables, and mount the project where MELTANO_PROJECT_ROOT says.",
  );
}

/** The members of one setting, by their paths within it. */
export function membersOf(config: FlatSettings, setting: string): FlatSettings {
  const members = Object.entries(config).filter(([path]) => path.startsWith(`${setting}.`));
  return Object.fromEntries(members.map(([path, value]) => [path.slice(setting.length + 1), value]));
}
