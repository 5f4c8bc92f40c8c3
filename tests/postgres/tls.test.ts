import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from '../../src/postgres/sql.js';
import { hasPrograms, openSession, serverSettings, testIf } from '../support/database.js';
import { startPostgres } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';

const available = hasPrograms && Boolean(findProgram('openssl'));
const tlsTest = testIf(available, "PostgreSQL's server programs and openssl");
const HBA = `
host      all postgres  127.0.0.1/32 trust
hostssl   all tls_only  127.0.0.1/32 trust
hostnossl all no_tls    127.0.0.1/32 trust
hostssl   all certified 127.0.0.1/32 cert
hostssl   all scram     127.0.0.1/32 scram-sha-256
`;
const pem = {};
let server;

function makeCertificates() {
  const cwd = mkdtempSync(join(tmpdir(), 'scd-'));
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd, stdio: 'pipe' });
  const request = (name, subject) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key -subj /CN=${subject}`;
  for (const name of ['ca', 'stranger']) openssl(`${request(name, name)} -x509 -out ${name}.crt`);
  for (const [name, subject] of Object.entries({ server: 'localhost', client: 'certified' })) {
    openssl(`${request(name, subject)} -out ${name}.csr`);
    openssl(`x509 -req -sha256 -in ${name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out ${name}.crt`);
  }
  for (const name of ['ca.crt', 'stranger.crt', 'server.crt', 'server.key', 'client.crt', 'client.key']) {
    pem[name] = readFileSync(join(cwd, name), 'utf8');
  }
  rmSync(cwd, { recursive: true });
}

beforeAll(async () => {
  if (!available) return;
  makeCertificates();
  server = await startPostgres({
    settings: { fsync: 'off', ssl: 'on', ssl_ca_file: 'ca.crt', password_encryption: 'scram-sha-256' },
    files: { ...pem, 'pg_hba.conf': HBA },
  });
  const session = await openSession(serverSettings(server.url));
  const roles = ['tls_only', 'no_tls', 'certified', 'scram'];
  await session.script(roles.map((role) => sql`CREATE ROLE ${sql.id(role)} LOGIN PASSWORD 'secret'`));
  await session.close();
});
afterAll(() => server?.stop());

async function isEncrypted(sslMode, { ca, certificate, key, ...overrides }) {
  const files = { sslCa: pem[ca], sslCertificate: pem[certificate], sslKey: pem[key] };
  const session = await openSession(serverSettings(server.url, { sslMode, ...files, ...overrides }));
  const { rows } = await session.query(sql`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`);
  await session.close();
  return rows[0].ssl;
}

tlsTest.each([
  ['disable', {}, false],
  ['allow', {}, false],
  ['allow', { user: 'tls_only' }, true],
  ['prefer', {}, true],
  ['prefer', { user: 'no_tls' }, false],
  ['prefer', { ca: 'stranger.crt' }, false],
  ['require', {}, true],
  ['require', { ca: 'ca.crt' }, true],
  ['require', { user: 'scram', password: 'secret' }, true],
  ['verify-ca', { ca: 'ca.crt' }, true],
  ['verify-full', { ca: 'ca.crt', host: 'localhost' }, true],
  ['verify-ca', { ca: 'ca.crt', user: 'certified', certificate: 'client.crt', key: 'client.key' }, true],
])('%s with %j connects; encrypted: %s', async (mode, settings, encrypted) => {
  expect(await isEncrypted(mode, settings)).toBe(encrypted);
});

tlsTest.each([
  ['disable', { user: 'tls_only' }, 'no pg_hba.conf entry'],
  ['prefer', { user: 'certified' }, 'requires a valid client certificate; then no pg_hba.conf entry'],
  ['require', { user: 'no_tls' }, 'no pg_hba.conf entry'],
  ['require', { ca: 'stranger.crt' }, 'Check ssl_certificate_authority'],
  ['require', { user: 'certified' }, 'requires a valid client certificate'],
  ['require', { certificate: 'client.crt', key: 'server.key' }, 'cannot be used'],
  ['prefer', { sslCa: 'not a certificate' }, 'cannot be used'],
  ['verify-ca', {}, 'no certificate authority'],
  ['verify-ca', { ca: 'stranger.crt' }, 'Check ssl_certificate_authority'],
  ['verify-full', { host: 'localhost' }, 'Check ssl_certificate_authority'],
  ['verify-full', { ca: 'stranger.crt', host: 'localhost' }, 'Check ssl_certificate_authority'],
  ['verify-full', { ca: 'ca.crt' }, "Set host to a name in the server's certificate"],
])('%s with %j is refused: %s', async (mode, settings, message) => {
  await expect(isEncrypted(mode, settings)).rejects.toThrow(message);
});

tlsTest('a break under TLS is reported', async () => {
  const session = await openSession(serverSettings(server.url, { sslMode: 'require' }));
  const call = session.query(sql`SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(30)`);
  await expect(call).rejects.toThrow('was lost');
  await session.close();
});
