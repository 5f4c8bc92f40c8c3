import type { Log } from '../common/log.js';
import { resolveConnection } from './connection/resolve.js';
import { underMeltano, variable } from './environment.js';
import { readMeltanoConfigs, refuseLostNulls } from './meltano-project.js';
import { normalize, toBoolean } from './normalize.js';
import { withNullsOnErase } from './on-erase.js';
import { settingsSchema } from './schema.js';
import { readShortcuts } from './shortcuts.js';
import { resolveStreamMaps } from './stream-maps.js';
import { streamResolver } from './streams.js';
import type { Settings } from './types.js';
import { nearestSetting, warnOfUnknownKey } from './unknown-keys.js';
import { validateSettings, validInstant, validName } from './validate.js';
import { DEFAULTS, type WrittenSettings } from './written.js';

export { underMeltano } from './environment.js';

export interface ResolveOptions {
  env: NodeJS.ProcessEnv;
  log: Log;
  /** Whether any `--config` was given, which rules out the embedded default. */
  hasConfig: boolean;
  /** The command works on what was loaded. */
  loadsNothing?: boolean;
  /** `--full-refresh`. */
  fullRefresh?: boolean;
  /** `--effective-at`, which wins over the setting. */
  effectiveAt?: string;
}

function effectiveAt(written: WrittenSettings, flag: string | undefined): string | undefined {
  if (flag !== undefined) return validInstant(flag, '--effective-at');
  return written.effective_at === undefined ? undefined : validInstant(written.effective_at, 'effective_at');
}

/** Turns settings as people write them into checked ones. A bad value is a UsageError; an unknown key, a warning. */
export function resolveSettings(raw: Record<string, unknown>, options: ResolveOptions): Settings {
  const { env, log, hasConfig } = options;
  const { settings, unknownKeys } = normalize(raw, settingsSchema);
  for (const key of unknownKeys) warnOfUnknownKey(key, log);
  const meltanoConfigs = readMeltanoConfigs(env);
  const written = withNullsOnErase(validateSettings(settings), meltanoConfigs, env);
  refuseLostNulls(written, meltanoConfigs, env);

  const defaultSchema = written.default_target_schema ?? variable(env, 'MELTANO_EXTRACT__LOAD_SCHEMA');
  const fullRefresh = options.fullRefresh === true || toBoolean(env.MELTANO_RUN_FULL_REFRESH ?? '') === true;
  // Meltano's finalize step knows the loads of its own run.
  const needsPipeline = !options.loadsNothing && !underMeltano(env);
  const misspelt = unknownKeys.filter((key) => key.parent.length === 0).map(nearestSetting);
  const setting = { ...DEFAULTS, ...written };
  return {
    forStream: streamResolver(written, { fullRefresh, defaultSchema, needsPipeline }),
    connection: resolveConnection(written, { env, log, hasConfig, misspelt }),
    metadataSchema: validName(setting.metadata_schema, 'metadata_schema'),
    defaultSchema,
    pipeline: setting.pipeline,
    fullRefreshAsked: fullRefresh,
    effectiveAt: effectiveAt(written, options.effectiveAt),
    shortcuts: readShortcuts(options.env),
    lockTimeoutSeconds: setting.lock_timeout,
    erasureSecret: setting.erasure_secret,
    batchSizeRows: setting.batch_size_rows,
    secondConnection: setting.second_connection,
    maxRejects: setting.max_rejects,
    streamMaps: resolveStreamMaps(written, meltanoConfigs, env),
  };
}
