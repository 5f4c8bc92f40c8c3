// One attempt to connect: a socket or a tunnel, then TLS, then the login.
import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Endpoint, ServerSettings } from '../../config/connection/types.js';
import { Client } from '../connection/link.js';
import { ConnectError, NO_ANSWER, NO_PASSWORD } from './connect-errors.js';
import { logIn } from './handshake.js';
import { type Transport, isEncrypted, isUnixSocket, startTls } from './tls.js';

const KEEPALIVE_SECONDS = 30;

interface Connection {
  client: Client;
  /** The process id that the other end announced. */
  processId: number | undefined;
}

/** `signal` cuts the socket, also after it has been returned. */
async function dial(settings: ServerSettings, endpoint: Endpoint, signal: AbortSignal): Promise<Duplex> {
  const { host, address = host, port } = endpoint;
  const target = isUnixSocket(endpoint) ? { path: `${host}/.s.PGSQL.${port}` } : { host: address, port };
  if (settings.tunnel) {
    const { openTunnel } = await import('./tunnel.js');
    return openTunnel(settings.tunnel, target, signal);
  }
  const { keepAliveSeconds = KEEPALIVE_SECONDS } = settings;
  const socket = connect({ ...target, noDelay: true }).on('error', () => undefined);
  signal.addEventListener('abort', () => socket.destroy());
  await once(socket, 'connect');
  return socket.setKeepAlive(keepAliveSeconds > 0, keepAliveSeconds * 1000);
}

export async function attempt(settings: ServerSettings, endpoint: Endpoint, transport: Transport): Promise<Connection> {
  const { user, database, applicationName, options, channelBinding, connectTimeoutSeconds, giveUp } = settings;
  giveUp?.throwIfAborted();
  const lifetime = new AbortController();
  const drop = () => {
    lifetime.abort();
  };

  async function open(): Promise<Connection> {
    const plain = await dial(settings, endpoint, lifetime.signal);
    const socket = transport === 'tls' ? await startTls(plain, settings, endpoint) : plain;
    const client = new Client(socket, drop, {
      user,
      database,
      options,
      application_name: applicationName,
      enableChannelBinding: isEncrypted(socket) && channelBinding !== 'disable',
      password: () => {
        if (!endpoint.password) throw new ConnectError(NO_PASSWORD);
        return endpoint.password;
      },
    });
    return { client, processId: await logIn(client, settings, isEncrypted(socket)) };
  }

  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    if (connectTimeoutSeconds > 0)
      timer = setTimeout(reject, connectTimeoutSeconds * 1000, new ConnectError(NO_ANSWER));
    giveUp?.addEventListener(
      'abort',
      () => {
        reject(new ConnectError(NO_ANSWER));
      },
      { signal: lifetime.signal },
    );
  });
  try {
    return await Promise.race([open(), timeout]);
  } catch (error) {
    drop();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
