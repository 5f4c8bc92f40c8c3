import { variable } from './environment.js';
import { type FlatSettings, membersOf } from './meltano-project.js';
import { mergeSettings, nest } from './merge.js';
import type { WrittenSettings } from './written.js';

const REPLACED_COLUMN = /^(.+)\.on_erase\.set\.(.+)$/s;

/**
 * Meltano leaves each nested null out of a loader's config file, so that a row which `on_erase` is meant to keep would
 * be erased. The nulls are still in the project's `configs`, and most of them in the variable that it sets.
 */
export function withNullsOnErase(
  written: WrittenSettings,
  configs: FlatSettings[],
  env: NodeJS.ProcessEnv,
): WrittenSettings {
  const json = variable(env, 'MELTANO_LOAD_STREAMS');
  const passed = json?.startsWith('{') ? (JSON.parse(json) as FlatSettings) : {};
  const members = [passed, ...configs.map((config) => membersOf(config, 'streams'))].flatMap(Object.entries<unknown>);
  const nulls = [...new Map(members)].flatMap(([key, value]) => {
    const [stream, column] =
      REPLACED_COLUMN.exec(key)
        ?.slice(1)
        .map((name) => name.replaceAll('\\.', '.')) ?? [];
    return value === null && stream && column
      ? [nest(['streams', stream, 'on_erase', 'set', column], null) as WrittenSettings]
      : [];
  });
  return nulls.reduce<WrittenSettings>(
    (earlier, later) => mergeSettings<WrittenSettings>(earlier, later, undefined),
    written,
  );
}
