import { userInfo } from 'node:os';
import { UsageError } from '../../common/errors.js';
import type { Log } from '../../common/log.js';
import type { AuthMethod, Endpoint, ServerSettings, SessionKind } from './types.js';
import type { WrittenSettings } from '../written.js';
import { parseDatabaseUrl } from './database-url.js';
import { defaultSocketFolder, resolveEndpoints } from './endpoints.js';
import {
  type Parameter,
  type Parameters,
  oneOf,
  parametersOfSettings,
  parametersOfVariables,
  refuseUnsupportedParameters,
  wholeNumber,
} from './parameters.js';
import { readPasswordFile } from './password-file.js';
import { parametersOfService } from './service-file.js';
import { resolveTls } from './tls.js';
import { resolveTunnel } from './tunnel.js';

const CONNECT_TIMEOUT_SECONDS = 10;
const DAY_SECONDS = 86_400;
const AUTH_METHODS = ['password', 'md5', 'scram-sha-256', 'none', 'gss', 'sspi', 'oauth'] as const;

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    throw new UsageError('No role is named, and the system user has no name', 'Set user or PGUSER.');
  }
}

function refuseDisagreement(written: WrittenSettings, name: keyof WrittenSettings, alias: keyof WrittenSettings): void {
  if (written[name] !== undefined && written[alias] !== undefined && written[name] !== written[alias]) {
    throw new UsageError(`${name} and ${alias} are one setting, but have different values`, `Keep only ${name}.`);
  }
}

/** `require_auth` lists the methods to accept, or with a `!` before each, those to refuse. */
function authMethods(given: Parameter | undefined): AuthMethod[] | undefined {
  if (!given) return undefined;
  const refuses = given.value.startsWith('!');
  const listed = given.value
    .split(',')
    .map((item) => oneOf({ ...given, value: refuses ? (/^!(.*)/.exec(item)?.[1] ?? '') : item }, AUTH_METHODS));
  return AUTH_METHODS.filter((method) => listed.includes(method) !== refuses);
}

function sessionKinds(given: Parameter | undefined): SessionKind[] | undefined {
  const kind = oneOf(given, ['any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby']);
  return kind === 'prefer-standby' ? ['standby', 'any'] : kind && [kind];
}

function keepAliveSeconds({ keepalives, keepalives_idle }: Parameters): number | undefined {
  if (wholeNumber(keepalives, 0, 1) === 0) return 0;
  const idle = wholeNumber(keepalives_idle, 0, DAY_SECONDS);
  return idle === 0 ? undefined : idle;
}

/** Each parameter comes from the URL, else from its own setting, else from the service, else from its `PG*` variable. */
export function resolveServer(written: WrittenSettings, env: NodeJS.ProcessEnv, log: Log): ServerSettings {
  refuseDisagreement(written, 'database', 'dbname');
  refuseDisagreement(written, 'database_url', 'sqlalchemy_url');
  const urlSetting = written.database_url === undefined ? 'sqlalchemy_url' : 'database_url';
  const url = written[urlSetting];
  // target-postgres ignores the separate settings beside its URL, so its configs may hold stale ones.
  const separate: WrittenSettings =
    url !== undefined && urlSetting === 'sqlalchemy_url' ? { password: written.password } : written;
  const given = {
    ...parametersOfSettings(separate),
    ...(url === undefined ? {} : parseDatabaseUrl(url, urlSetting, log)),
  };
  const variables = parametersOfVariables(env);
  const parameters = { ...variables, ...parametersOfService({ ...variables, ...given }, env, log), ...given };
  refuseUnsupportedParameters(parameters);

  const user = parameters.user?.value ?? systemUser();
  const database = parameters.dbname?.value ?? user;
  const lookUp = parameters.password
    ? () => parameters.password!.value
    : readPasswordFile(parameters.passfile, env, log);
  const withPassword = (endpoint: Endpoint): Endpoint => {
    const host = endpoint.host === defaultSocketFolder() ? 'localhost' : endpoint.host;
    return { ...endpoint, password: lookUp([host, String(endpoint.port), database, user]) };
  };
  const [first, ...others] = resolveEndpoints(parameters).map(withPassword);
  return {
    kind: 'server',
    ...first!,
    otherEndpoints: others.length > 0 ? others : undefined,
    sessionKinds: sessionKinds(parameters.target_session_attrs),
    tunnel: resolveTunnel(written.ssh_tunnel, env),
    user,
    database,
    authMethods: authMethods(parameters.require_auth),
    channelBinding: oneOf(parameters.channel_binding, ['disable', 'prefer', 'require']),
    ...resolveTls(parameters, separate.ssl_client_certificate_enable === true, env),
    options: parameters.options?.value,
    applicationName: (parameters.application_name ?? parameters.fallback_application_name)?.value ?? 'target-scd',
    connectTimeoutSeconds: wholeNumber(parameters.connect_timeout, -1, DAY_SECONDS) ?? CONNECT_TIMEOUT_SECONDS,
    keepAliveSeconds: keepAliveSeconds(parameters),
  };
}
