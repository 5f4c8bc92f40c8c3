import { resolve } from 'node:path';
import { UsageError } from '../../common/errors.js';
import type { Log } from '../../common/log.js';
import { inDocker, underMeltano, variable } from '../environment.js';
import { memberSchema, settingsSchema } from '../schema.js';
import { resolveServer } from './server.js';
import type { Settings } from '../types.js';
import { DEFAULTS, type WrittenSettings } from '../written.js';

interface Surroundings {
  env: NodeJS.ProcessEnv;
  log: Log;
  hasConfig: boolean;
  /** For each unknown key, the setting that it is nearest to. */
  misspelt: string[];
}

const SERVER_VARIABLES = ['PGHOST', 'PGHOSTADDR', 'PGSERVICE'];

function isConnectionSetting(name: string): boolean {
  const { 'x-alias-of': meant = name } = memberSchema(settingsSchema, name) ?? {};
  const group = memberSchema(settingsSchema, meant)?.['x-group'];
  return group === 'Connection' || group === 'TLS' || group === 'SSH tunnel';
}

/** Any sign that a server was meant rules out the embedded default: a slip must not send data to a local folder. */
function signOfServer(written: WrittenSettings, { env, hasConfig, misspelt }: Surroundings): string | undefined {
  if (hasConfig) return 'settings are given';
  if (underMeltano(env)) return 'this is a Meltano run';
  if (inDocker(env)) return 'this is the Docker image';
  if ([...Object.keys(written), ...misspelt].some(isConnectionSetting)) return 'a connection setting is given';
  const pgVariable = Object.keys(env).find((name) => name.startsWith('PG') && variable(env, name));
  return pgVariable && `${pgVariable} is set`;
}

export function resolveConnection(written: WrittenSettings, surroundings: Surroundings): Settings['connection'] {
  const { env, log } = surroundings;
  const server = (['host', 'database_url', 'sqlalchemy_url'] as const).find((name) => written[name] !== undefined);
  if (written.embedded_path !== undefined) {
    const rival = server ?? (written.ssh_tunnel?.enable && 'ssh_tunnel');
    if (rival) throw new UsageError(`Both embedded_path and ${rival} are set`, 'Keep the one to load into.');
    return { kind: 'embedded', path: resolve(written.embedded_path) };
  }
  if (server ?? SERVER_VARIABLES.find((name) => variable(env, name))) return resolveServer(written, env, log);

  const sign = signOfServer(written, surroundings);
  if (sign === undefined) return { kind: 'embedded', path: resolve(DEFAULTS.embedded_path) };
  throw new UsageError(
    `No database is named, and the embedded one is not the default because ${sign}`,
    'Set host, database_url or PGHOST for a server, or embedded_path for a local folder.',
  );
}
