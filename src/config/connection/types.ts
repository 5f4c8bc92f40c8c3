import type { SecureVersion } from 'node:tls';

export type SslMode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';
export type AuthMethod = 'password' | 'md5' | 'scram-sha-256' | 'none' | 'gss' | 'sspi' | 'oauth';
export type SessionKind = 'any' | 'read-write' | 'read-only' | 'primary' | 'standby';

export interface Endpoint {
  /** A host name, an address, or the folder of a Unix socket. */
  host: string;
  /** The address to dial. `host` is then only the name that the certificate must have. */
  address?: string;
  port: number;
  /** A password file can give each host its own. */
  password?: string;
}

/** Certificates, keys and revocation lists are PEM text. */
export interface TlsSettings {
  sslMode: SslMode;
  sslCa?: string;
  sslRevocations?: string[];
  sslCertificate?: string;
  sslKey?: string;
  sslKeyPassword?: string;
  /** TLS starts at once, without asking the server. */
  sslDirect?: boolean;
  /** False keeps the host's name out of the handshake. */
  sslSni?: boolean;
  sslMinVersion?: SecureVersion;
  sslMaxVersion?: SecureVersion;
}

export interface HostKey {
  /** Unknown for a key that was given as a fingerprint. */
  type?: string;
  fingerprint: string;
}

export interface TunnelSettings {
  host: string;
  port: number;
  username: string;
  privateKey: string;
  passphrase?: string;
  trustedKeys: HostKey[];
  revokedKeys: HostKey[];
  /** Where the keys are from, for messages. */
  keySource: string;
}

export interface ServerSettings extends Endpoint, TlsSettings {
  kind: 'server';
  /** Tried in order, if the first endpoint cannot be reached or is of the wrong kind. */
  otherEndpoints?: Endpoint[];
  /** All endpoints are tried for the first kind, and then for the next. */
  sessionKinds?: SessionKind[];
  tunnel?: TunnelSettings;
  user: string;
  database: string;
  /** The methods that the server may ask for. Undefined allows all. */
  authMethods?: AuthMethod[];
  channelBinding?: 'disable' | 'prefer' | 'require';
  /** Server options, as in `PGOPTIONS`. */
  options?: string;
  applicationName: string;
  /** For each endpoint. 0 or less waits for ever. */
  connectTimeoutSeconds: number;
  /** 0 turns TCP keepalives off. */
  keepAliveSeconds?: number;
  /** Ends the attempts to connect. It does nothing to a connection that was made. */
  giveUp?: AbortSignal;
}

export interface EmbeddedSettings {
  kind: 'embedded';
  /** Absolute. */
  path: string;
}
