// The `ssh_tunnel` settings, and the host keys that the tunnel may trust.
import { createHash, createHmac } from 'node:crypto';
import picomatch from 'picomatch';
import { UsageError } from '../../common/errors.js';
import type { HostKey, TunnelSettings } from './types.js';
import type { WrittenSettings } from '../written.js';
import { expandHome, readLines, readText } from './files.js';

const SSH_PORT = 22;
const KNOWN_HOSTS_FILES = ['~/.ssh/known_hosts', '/etc/ssh/ssh_known_hosts'];
const PUBLIC_KEY_OR_FINGERPRINT = /((?:ssh|ecdsa)-\S+)\s+(AAAA[\w+/=]+)|SHA256:[\w+/]{43}/g;

/** Each public key and fingerprint in the text. */
function keysIn(text: string): HostKey[] {
  return [...text.matchAll(PUBLIC_KEY_OR_FINGERPRINT)].map(([whole, type, base64]) => {
    if (base64 === undefined) return { fingerprint: whole };
    const digest = createHash('sha256').update(base64, 'base64').digest('base64');
    return { type, fingerprint: `SHA256:${digest.replace(/=+$/, '')}` };
  });
}

/** `patterns` is the first field of a line of known_hosts: a hashed name, or a list with `*`, `?` and `!`. */
function namesHost(patterns: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(patterns) ?? [];
  if (salt !== undefined) return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
  const fits = (pattern: string) => picomatch.isMatch(name, pattern.replace(/^!/, '').replace(/[^\w*?]/g, '\\$&'));
  const fitting = patterns.toLowerCase().split(',').filter(Boolean).filter(fits);
  return fitting.length > 0 && !fitting.some((pattern) => pattern.startsWith('!'));
}

function readKnownHosts(host: string, port: number, env: NodeJS.ProcessEnv) {
  const name = (port === SSH_PORT ? host : `[${host}]:${port}`).toLowerCase();
  const entries = KNOWN_HOSTS_FILES.flatMap((path) => readLines(expandHome(path, env)))
    .map((line) => /^\s*(?:(?<marker>@\S+)\s+)?(?<patterns>\S+)\s+(?<key>\S+\s+\S+)/.exec(line)?.groups)
    .filter((entry) => entry !== undefined && namesHost(entry.patterns!, name));
  const marked = (marker?: string) => entries.flatMap((entry) => (entry!.marker === marker ? keysIn(entry!.key!) : []));
  return { trustedKeys: marked(), revokedKeys: marked('@revoked'), keySource: 'known_hosts' };
}

function readHostKeySetting(text: string) {
  const trustedKeys = keysIn(text);
  if (trustedKeys.length > 0) return { trustedKeys, revokedKeys: [], keySource: 'ssh_tunnel.host_key' };
  throw new UsageError(
    'ssh_tunnel.host_key is not a public key or a fingerprint',
    'Write it as "ssh-ed25519 AAAA..." or as "SHA256:...".',
  );
}

function readPrivateKey(given: string, env: NodeJS.ProcessEnv): string {
  // An environment file often has a key on one line, with \n for its line breaks.
  if (given.includes('PRIVATE KEY')) return given.replace(/\\n|\r\n/g, '\n').trim();
  const remedy = 'Give the text of a private key, or the path of a readable one.';
  return readText(expandHome(given, env), 'that ssh_tunnel.private_key names', remedy);
}

export function resolveTunnel(
  written: WrittenSettings['ssh_tunnel'],
  env: NodeJS.ProcessEnv,
): TunnelSettings | undefined {
  if (!written?.enable) return undefined;
  const required = (name: 'host' | 'username' | 'private_key') => {
    if (written[name] !== undefined) return written[name];
    throw new UsageError(`ssh_tunnel is enabled, but has no ${name}`, `Set ssh_tunnel.${name}.`);
  };
  const [host, port] = [required('host'), written.port ?? SSH_PORT];
  return {
    host,
    port,
    username: required('username'),
    privateKey: readPrivateKey(required('private_key'), env),
    passphrase: written.private_key_password,
    ...(written.host_key === undefined ? readKnownHosts(host, port, env) : readHostKeySetting(written.host_key)),
  };
}
