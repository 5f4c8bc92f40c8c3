// libpq's connection parameters, and the places that they come from.
import { closest, distance } from 'fastest-levenshtein';
import { UsageError } from '../../common/errors.js';
import type { Log } from '../../common/log.js';
import { variable } from '../environment.js';
import type { WrittenSettings } from '../written.js';

/** Every parameter that libpq has, with its variable if it has one. */
const VARIABLES = {
  host: 'PGHOST',
  hostaddr: 'PGHOSTADDR',
  port: 'PGPORT',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  passfile: 'PGPASSFILE',
  dbname: 'PGDATABASE',
  service: 'PGSERVICE',
  servicefile: 'PGSERVICEFILE',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  fallback_application_name: null,
  connect_timeout: 'PGCONNECT_TIMEOUT',
  keepalives: null,
  keepalives_idle: null,
  target_session_attrs: 'PGTARGETSESSIONATTRS',
  load_balance_hosts: 'PGLOADBALANCEHOSTS',
  require_auth: 'PGREQUIREAUTH',
  channel_binding: 'PGCHANNELBINDING',
  sslmode: 'PGSSLMODE',
  requiressl: 'PGREQUIRESSL',
  sslnegotiation: 'PGSSLNEGOTIATION',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslpassword: null,
  sslcertmode: 'PGSSLCERTMODE',
  sslcrl: 'PGSSLCRL',
  sslcrldir: 'PGSSLCRLDIR',
  sslsni: 'PGSSLSNI',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
  ssl_max_protocol_version: 'PGSSLMAXPROTOCOLVERSION',

  // `UNSUPPORTED` has the values of these that are refused.
  gssencmode: 'PGGSSENCMODE',
  requirepeer: 'PGREQUIREPEER',
  replication: null,
  min_protocol_version: 'PGMINPROTOCOLVERSION',
  scram_client_key: null,
  scram_server_key: null,
  oauth_issuer: null,
  oauth_client_id: null,
  oauth_client_secret: null,
  oauth_scope: null,

  // These change nothing that a load depends on.
  client_encoding: null,
  keepalives_interval: null,
  keepalives_count: null,
  tcp_user_timeout: null,
  sslcompression: null,
  sslkeylogfile: null,
  krbsrvname: null,
  gsslib: null,
  gssdelegation: null,
  max_protocol_version: null,
} as const;

type ParameterName = keyof typeof VARIABLES;

const ANY_VALUE = /^/;

/** Values that ask for a protection or a login that we cannot give. */
const UNSUPPORTED: Partial<Record<ParameterName, RegExp>> = {
  gssencmode: /^(?!disable$|prefer$)/,
  sslcertmode: /^require$/,
  replication: /^(?!(0|off|no|false)$)/i,
  min_protocol_version: /^(?!3\.0$)/,
  requirepeer: ANY_VALUE,
  scram_client_key: ANY_VALUE,
  scram_server_key: ANY_VALUE,
  oauth_issuer: ANY_VALUE,
  oauth_client_id: ANY_VALUE,
  oauth_client_secret: ANY_VALUE,
  oauth_scope: ANY_VALUE,
};

export interface Parameter {
  value: string;
  /** The setting, variable or file that gave it, for messages. */
  source: string;
}

export type Parameters = Partial<Record<ParameterName, Parameter>>;

const isParameter = (name: string): name is ParameterName => Object.hasOwn(VARIABLES, name);

/** A URL may be shared with a tool that has parameters of its own. But a misspelt `sslmode` must not go unnoticed. */
function handleUnknown(name: string, place: string, log: Log): void {
  const nearest = closest(name.toLowerCase(), Object.keys(VARIABLES));
  const problem = `The parameter ${name} in ${place} is not one of libpq's`;
  if (/ssl|tls|gss|cert|auth/i.test(name) || distance(name.toLowerCase(), nearest) <= 2) {
    throw new UsageError(problem, `Remove it, or write ${nearest} if that is what you mean.`);
  }
  log.warn({ setting: place }, `${problem}, and is ignored.`);
}

/** The parameters among the names and values of a URL or a service. `place` says which, for messages. */
export function parametersOfPairs(pairs: Iterable<[string, string]>, place: string, log: Log): Parameters {
  const parameters: Parameters = {};
  for (const [name, value] of pairs) {
    if (value === '') continue;
    const source = `${name} in ${place}`;
    if (name === 'requiressl') parameters.sslmode = { value: value.startsWith('1') ? 'require' : 'prefer', source };
    else if (isParameter(name)) parameters[name] = { value, source };
    else if (name === 'ssl' && value === 'true') parameters.sslmode ??= { value: 'require', source };
    else handleUnknown(name, place, log);
  }
  return parameters;
}

export function parametersOfVariables(env: NodeJS.ProcessEnv): Parameters {
  const parameters: Parameters = {};
  for (const [name, source] of Object.entries(VARIABLES)) {
    const value = source === null ? undefined : variable(env, source);
    if (value !== undefined) parameters[name as ParameterName] = { value, source: source! };
  }
  if (parameters.requiressl?.value.startsWith('1')) parameters.sslmode ??= { value: 'require', source: 'PGREQUIRESSL' };
  return parameters;
}

export function parametersOfSettings(written: WrittenSettings): Parameters {
  const parameters: Parameters = {};
  const take = (name: ParameterName, source: keyof WrittenSettings) => {
    const value = written[source] as string | number | undefined;
    if (value !== undefined) parameters[name] = { value: String(value), source };
  };
  for (const name of ['host', 'port', 'user', 'password', 'dbname'] as const) take(name, name);
  take('dbname', 'database');
  // Meltano writes target-postgres's TLS defaults into every config, with these two switches off.
  if (written.ssl_enable !== false) {
    if (written.ssl_enable) parameters.sslmode = { value: 'verify-full', source: 'ssl_enable' };
    take('sslmode', 'ssl_mode');
    take('sslrootcert', 'ssl_certificate_authority');
  }
  if (written.ssl_client_certificate_enable !== false) {
    take('sslcert', 'ssl_client_certificate');
    take('sslkey', 'ssl_client_private_key');
  }
  return parameters;
}

export function refuseUnsupportedParameters(parameters: Parameters): void {
  for (const [name, { value, source }] of Object.entries(parameters)) {
    if (!UNSUPPORTED[name as ParameterName]?.test(value)) continue;
    throw new UsageError(
      `${source} asks for something that target-scd cannot do`,
      'Remove it. To be sure of the server, use sslmode=verify-full, require_auth or channel_binding.',
    );
  }
}

export function oneOf<T extends string>(given: Parameter | undefined, choices: readonly T[]): T | undefined {
  if (!given) return undefined;
  const choice = choices.find((known) => known.toLowerCase() === given.value.toLowerCase());
  if (choice) return choice;
  throw new UsageError(`${given.source} is not valid`, `Set it to one of ${choices.join(', ')}.`);
}

export function wholeNumber(given: Parameter | undefined, minimum: number, maximum: number): number | undefined {
  if (!given) return undefined;
  const value = /^\s*-?\d+\s*$/.test(given.value) ? Number(given.value) : NaN;
  if (value >= minimum && value <= maximum) return value;
  throw new UsageError(`${given.source} is not valid`, `Set it to a whole number from ${minimum} to ${maximum}.`);
}
