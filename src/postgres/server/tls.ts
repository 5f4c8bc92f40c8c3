import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { type ConnectionOptions, type SecureContext, TLSSocket, connect, createSecureContext } from 'node:tls';
import { UsageError } from '../../common/errors.js';
import type { Endpoint, ServerSettings } from '../../config/connection/types.js';
import { CLOSED_BY_SERVER, ConnectError } from './connect-errors.js';

export type Transport = 'plain' | 'tls';

const TLS_REQUEST = Buffer.from([0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f]);

export const isUnixSocket = ({ host, address }: Endpoint) => address === undefined && host.startsWith('/');

export const isEncrypted = (socket: Duplex) => socket instanceof TLSSocket;

/** What to try, in order, for each of libpq's `sslmode`s. */
export function transports({ sslMode }: ServerSettings, endpoint: Endpoint): Transport[] {
  if (sslMode === 'disable' || isUnixSocket(endpoint)) return ['plain'];
  if (sslMode === 'allow') return ['plain', 'tls'];
  return sslMode === 'prefer' ? ['tls', 'plain'] : ['tls'];
}

function readCertificates(settings: ServerSettings): SecureContext {
  const { sslCa, sslCertificate, sslKey, sslKeyPassword, sslRevocations, sslMinVersion, sslMaxVersion } = settings;
  try {
    // Node would silently skip an authority that it cannot read.
    if (sslCa !== undefined) new X509Certificate(sslCa);
    return createSecureContext({
      // With none, Node would read all public authorities, which takes longer than connecting.
      ca: sslCa ?? (settings.sslMode === 'verify-full' ? undefined : []),
      cert: sslCertificate,
      key: sslKey,
      passphrase: sslKeyPassword,
      crl: sslRevocations,
      minVersion: sslMinVersion,
      maxVersion: sslMaxVersion,
    });
  } catch (error) {
    throw new UsageError(
      `The TLS certificates or key cannot be used: ${(error as Error).message}`,
      'Give them in PEM form, with a key that matches the client certificate, and its passphrase as sslpassword.',
    );
  }
}

function tlsOptions(settings: ServerSettings, { host }: Endpoint): ConnectionOptions {
  const { sslMode, sslCa, sslSni = true, sslDirect } = settings;
  if (sslMode === 'verify-ca' && sslCa === undefined) {
    // Anyone can get a certificate from a public authority, so it proves nothing without the host's name.
    throw new UsageError(
      'ssl_mode verify-ca has no certificate authority to verify against',
      'Set ssl_certificate_authority, or use verify-full for a publicly signed certificate.',
    );
  }
  const options = {
    host,
    servername: sslSni && isIP(host) === 0 ? host : undefined,
    ALPNProtocols: sslDirect ? ['postgresql'] : undefined,
    secureContext: readCertificates(settings),
  };
  if (sslMode === 'verify-full') return { ...options, rejectUnauthorized: true };
  // As in libpq, an authority that is given is checked in every mode.
  return { ...options, rejectUnauthorized: sslCa !== undefined, checkServerIdentity: () => undefined };
}

async function offersTls(socket: Duplex): Promise<boolean> {
  socket.write(TLS_REQUEST);
  const [answer] = (await Promise.race([once(socket, 'data'), once(socket, 'close')])) as unknown[];
  if (!Buffer.isBuffer(answer)) throw new ConnectError(CLOSED_BY_SERVER);
  const text = answer.toString('latin1');
  if (text === 'S' || text === 'N') return text === 'S';
  throw new ConnectError({
    reason: 'the answer to a request for TLS was neither yes nor no',
    remedy: 'Check that host and port are those of a PostgreSQL server, and its log.',
    otherTransport: true,
  });
}

/** The socket under TLS. Under `prefer`, it is the socket itself if the server offers none. */
export async function startTls(socket: Duplex, settings: ServerSettings, endpoint: Endpoint): Promise<Duplex> {
  const options = tlsOptions(settings, endpoint);
  if (!settings.sslDirect && !(await offersTls(socket))) {
    if (settings.sslMode === 'prefer') return socket;
    throw new ConnectError({
      reason: 'the server does not offer TLS',
      remedy: 'Turn on ssl in the server, or lower ssl_mode if plain text is acceptable.',
      otherTransport: true,
    });
  }
  const secure = connect({ ...options, socket }).on('error', () => undefined);
  await once(secure, 'secureConnect');
  return secure;
}
