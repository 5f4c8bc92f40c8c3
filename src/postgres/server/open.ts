import { setTimeout as sleep } from 'node:timers/promises';
import { DatabaseFailure, TargetError } from '../../common/errors.js';
import type { Log } from '../../common/log.js';
import type { Endpoint, ServerSettings, SessionKind } from '../../config/connection/types.js';
import type { Client, ConnectedClient } from '../connection/link.js';
import { attempt } from './attempt.js';
import { ConnectError, type Diagnosis, diagnose } from './connect-errors.js';
import { PROBE_SECONDS, backendGuard, poolerFailure, sharesBackends } from './pooler.js';
import { type Transport, isUnixSocket, transports } from './tls.js';

const OLDEST_MAJOR = 13;
const RETRY_DELAYS_MILLIS = [200, 500, 1000];

interface Backend {
  pid: number;
  major: number;
  standby: boolean;
  readOnly: boolean;
}

interface Failure extends Diagnosis {
  endpoint: Endpoint;
}

/** libpq's `target_session_attrs`. */
const IS_OF_KIND: Record<SessionKind, (backend: Backend) => boolean> = {
  any: () => true,
  'read-write': ({ readOnly }) => !readOnly,
  'read-only': ({ readOnly }) => readOnly,
  primary: ({ standby }) => !standby,
  standby: ({ standby }) => standby,
};

function nameOf({ database, tunnel }: ServerSettings, endpoint: Endpoint): string {
  const place = `${isUnixSocket(endpoint) ? 'socket folder ' : ''}${endpoint.host}, port ${endpoint.port}`;
  return `database "${database}" at ${place}${tunnel ? ` (through the SSH tunnel at ${tunnel.host})` : ''}`;
}

/** Connects to a server that can keep a session. It sets nothing, as a pooler might pass that on to others. */
export async function openServer(settings: ServerSettings, log: Log): Promise<ConnectedClient> {
  const { host, port, database, user } = settings;
  let outcome = await tryEndpoints(settings);
  for (const delay of RETRY_DELAYS_MILLIS) {
    if (!Array.isArray(outcome) || outcome.some(({ final }) => final)) break;
    const passing = outcome.find(({ transient }) => transient);
    if (!passing) break;
    log.warn({ host, port, database }, `Cannot connect yet (${passing.reason}); trying again`);
    await sleep(delay, undefined, { signal: settings.giveUp });
    outcome = await tryEndpoints(settings);
  }
  if (!Array.isArray(outcome)) return outcome;
  const problems = outcome.map(({ endpoint, reason }) => `${nameOf(settings, endpoint)}, as user "${user}": ${reason}`);
  throw new DatabaseFailure(`Cannot connect to ${problems.join('; nor to ')}`, outcome.at(-1)!.remedy);
}

async function tryEndpoints(settings: ServerSettings): Promise<ConnectedClient | Failure[]> {
  const { otherEndpoints = [], sessionKinds = ['any'] } = settings;
  const endpoints: Endpoint[] = [settings, ...otherEndpoints];
  let failures: Failure[] = [];
  for (const kind of sessionKinds) {
    failures = [];
    for (const endpoint of endpoints) {
      const outcome = await tryTransports(settings, endpoint, kind);
      if ('client' in outcome) return outcome;
      failures.push({ ...outcome, endpoint });
      if (outcome.final) return failures;
    }
  }
  return failures;
}

async function tryTransports(settings: ServerSettings, endpoint: Endpoint, kind: SessionKind) {
  const failures: Diagnosis[] = [];
  for (const transport of transports(settings, endpoint)) {
    try {
      return await openLink(settings, endpoint, transport, kind);
    } catch (error) {
      if (error instanceof TargetError) throw error;
      const diagnosis = diagnose(error as Error);
      failures.push(diagnosis);
      if (!diagnosis.otherTransport) break;
    }
  }
  return failures.reduce((first, second) => {
    // Either of two refusals may be the one to fix. Anything else got further than the attempt before it.
    const both = second.otherTransport && first.reason !== second.reason;
    return both ? { ...second, reason: `${first.reason}; then ${second.reason}` } : second;
  });
}

async function openLink(settings: ServerSettings, endpoint: Endpoint, transport: Transport, kind: SessionKind) {
  const { client, processId } = await attempt(settings, endpoint, transport);
  const link: ConnectedClient = { client, name: nameOf(settings, endpoint) };
  try {
    const backend = await describeBackend(client);
    if (backend.major < OLDEST_MAJOR) {
      const problem = `The ${link.name} runs PostgreSQL ${backend.major}`;
      throw new DatabaseFailure(problem, `target-scd needs PostgreSQL ${OLDEST_MAJOR} or later.`);
    }
    if (!IS_OF_KIND[kind](backend)) {
      const reason = `the session is not ${kind}, as target_session_attrs demands`;
      throw new ConnectError({ reason, remedy: 'Name a host that is, or remove target_session_attrs.' });
    }
    // A pooler announces a process id of its own making.
    if (backend.pid === processId) return link;
    const openRival = async () =>
      (await attempt({ ...settings, connectTimeoutSeconds: PROBE_SECONDS }, endpoint, transport)).client;
    if (await sharesBackends(client, backend.pid, openRival)) throw poolerFailure(link.name);
    return { ...link, guard: backendGuard() };
  } catch (error) {
    await client.hangUp();
    throw error;
  }
}

async function describeBackend(client: Client): Promise<Backend> {
  const { rows } = await client.query<Backend>(`
    SELECT pg_catalog.pg_backend_pid() AS pid, pg_catalog.pg_is_in_recovery() AS standby,
      pg_catalog.current_setting('server_version_num')::integer / 10000 AS major,
      pg_catalog.current_setting('transaction_read_only')::boolean AS "readOnly"`);
  return rows[0]!;
}
