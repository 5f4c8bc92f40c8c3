import { resolveHistory } from './history.js';
import { mergeSettings } from './merge.js';
import { refuseContradictions, refuseUnnamedPipeline } from './refusals.js';
import { streamSchema } from './schema.js';
import type { Flattening, StreamSettings } from './types.js';
import { DEFAULTS, type WrittenSettings, type WrittenStream } from './written.js';

interface RunOptions {
  fullRefresh: boolean;
  defaultSchema: string | undefined;
  needsPipeline: boolean;
}

/** Only `*` and `?` are wildcards, since brackets, braces and parentheses occur in the names of real streams. */
function globPattern(glob: string): RegExp {
  const literal = glob.replace(/[\\^$.|+()[\]{}]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('?', '.').replace(/\*+/g, '.*')}$`, 'su');
}

const merge = (earlier: WrittenStream, later: WrittenStream) => mergeSettings(earlier, later, streamSchema);

function flattening(written: WrittenStream): Flattening | undefined {
  if (!written.flattening_enabled || !written.flattening_max_depth) return undefined;
  return {
    maxDepth: written.flattening_max_depth,
    maxKeyLength: written.flattening_max_key_length ?? DEFAULTS.flattening_max_key_length,
    separator: written.flattening_separator ?? DEFAULTS.flattening_separator,
  };
}

/** A list of names is one link to a composite key. A list of lists is several links to the same parent. */
function parentLinks(belongsTo: NonNullable<WrittenStream['belongs_to']>): StreamSettings['belongsTo'] {
  return Object.entries(belongsTo).flatMap(([stream, list]) => {
    const links = list.some((item) => Array.isArray(item)) ? list.map((item) => [item].flat()) : [list.flat()];
    return links.map((fields) => ({ stream, fields }));
  });
}

function resolveStream(
  shared: WrittenSettings,
  own: WrittenStream,
  run: RunOptions,
  where: string,
  ownLoadMethod = false,
): StreamSettings {
  const written = merge(shared, own);
  const setting = { ...DEFAULTS, ...written };
  const settings: StreamSettings = {
    loadMethod: setting.load_method,
    ownLoadMethod,
    fullRefresh: setting.full_refresh === 'auto' && run.fullRefresh ? true : setting.full_refresh,
    ownFullRefresh: own.full_refresh === true,
    requireConfirmation: setting.require_confirmation,
    maxDeleteRatio: setting.max_delete_ratio,
    deleteGuardFloor: setting.delete_guard_floor,
    refreshScope: setting.refresh_scope ?? [],
    hardDelete: setting.hard_delete,
    missingFields: setting.missing_fields,
    undeclaredFields: setting.undeclared_fields,
    splitStreamNames: setting.split_stream_names,
    onInvalidRecord: setting.on_invalid_record,
    skipUnchanged: setting.skip_unchanged,
    addRecordMetadata: setting.add_record_metadata,
    validateRecords: setting.validate_records,
    activateVersion: setting.activate_version && setting.process_activate_version_messages,
    interpretContentEncoding: setting.interpret_content_encoding,
    flattening: flattening(written),
    history: resolveHistory(written.history ?? {}, where),
    table: setting.table,
    schema: setting.schema ?? run.defaultSchema,
    keyProperties: setting.key_properties,
    columnTypes: new Map(Object.entries(setting.column_types ?? {})),
    deletedAtField: setting.deleted_at_field,
    distributeBy: setting.distribute_by,
    belongsTo: setting.belongs_to && parentLinks(setting.belongs_to),
    onErase: setting.on_erase?.set,
  };
  refuseContradictions(settings, written, where);
  if (run.needsPipeline) refuseUnnamedPipeline(settings, written, where);
  return settings;
}

/** Checks the settings of every stream that can be known before the input is read, and gives `forStream`. */
export function streamResolver(written: WrittenSettings, run: RunOptions): (stream: string) => StreamSettings {
  const entries = new Map(Object.entries(written.streams ?? {}));
  const globs = [...entries]
    .filter(([name]) => /[*?]/.test(name))
    .map(([name, entry]) => ({ pattern: globPattern(name), entry }));
  const resolved = new Map<string, StreamSettings>();

  function forStream(stream: string): StreamSettings {
    let settings = resolved.get(stream);
    if (!settings) {
      const matching = globs.filter(({ pattern }) => pattern.test(stream)).map(({ entry }) => entry);
      const own = [...matching, entries.get(stream) ?? {}].reduce(merge);
      settings = resolveStream(
        written,
        own,
        run,
        ` for stream ${stream}`,
        entries.get(stream)?.load_method !== undefined,
      );
      resolved.set(stream, settings);
    }
    return settings;
  }

  resolveStream(written, {}, run, '');
  // A glob is tried as if it were a name, so that wider globs, such as `*`, apply to it too.
  for (const name of entries.keys()) forStream(name);
  return forStream;
}
