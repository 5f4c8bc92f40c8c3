import { once } from 'node:events';
import { connect as connectSocket, createServer } from 'node:net';
import { jest } from '@jest/globals';
import { DatabaseFailure } from '../../src/common/errors.js';
import { silentLog } from '../../src/common/log.js';
import { sql } from '../../src/postgres/sql.js';
import { hasPrograms, openSession, ownServerTest, serverSettings } from '../support/database.js';
import { startPostgres } from '../support/postgres.js';
import { freePort } from '../support/programs.js';

const HBA = 'local all all trust\nhost all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n';
const PASSWORD = 'p@ss wörd';
const log = { ...silentLog, warn: jest.fn() };
const listeners = [];
let server;

beforeAll(async () => {
  if (!hasPrograms) return;
  server = await startPostgres({
    settings: { fsync: 'off', password_encryption: 'scram-sha-256' },
    files: { 'pg_hba.conf': HBA },
  });
  await ask({}, sql`CREATE ROLE loader LOGIN PASSWORD ${sql.raw(`'${PASSWORD}'`)}`);
});
beforeEach(() => log.warn.mockClear());
afterAll(async () => {
  for (const listener of listeners) listener.close();
  await server?.stop();
});

async function ask(overrides, statement = sql`SELECT current_user`) {
  const session = await openSession(serverSettings(server?.url ?? 'postgresql://u@127.0.0.1/d', overrides), { log });
  try {
    return (await session.text(statement)).rows[0];
  } finally {
    await session.close();
  }
}

async function listen(onSocket) {
  const listener = createServer((socket) => onSocket(socket.on('error', () => socket.destroy())));
  listeners.push(listener);
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return listener.address().port;
}

ownServerTest('a password logs in', async () => {
  expect(await ask({ user: 'loader', password: PASSWORD })).toEqual(['loader']);
});

ownServerTest('a wrong password is not retried or repeated, and the message says where', async () => {
  const error = await ask({ user: 'loader', password: 'not-this-one' }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DatabaseFailure);
  expect(error.message).toBe(
    `Cannot connect to database "postgres" at 127.0.0.1, port ${server.port}, as user "loader": ` +
      'password authentication failed for user "loader". Check user and password.',
  );
  expect(log.warn).not.toHaveBeenCalled();
});

ownServerTest.each([
  [{ user: 'loader' }, 'asks for a password, and none is set'],
  [{ database: 'absent' }, 'Check database, or create it'],
  [{ sslMode: 'require' }, 'the server does not offer TLS'],
  [{ sslMode: 'verify-full' }, 'the server does not offer TLS'],
])('%j is refused: %s', async (overrides, message) => {
  await expect(ask(overrides)).rejects.toThrow(message);
});

ownServerTest('a Unix socket works, whatever the ssl mode', async () => {
  expect(await ask({ host: server.folder, sslMode: 'require' }, sql`SELECT inet_server_addr()`)).toEqual([null]);
});

ownServerTest('PG* variables do not fill in for the settings', async () => {
  const variables = {
    PGOPTIONS: '-c statement_timeout=5s',
    PGPASSWORD: PASSWORD,
    PGAPPNAME: 'other',
    PGSSLMODE: 'require',
    PGSSLNEGOTIATION: 'direct',
    PGREPLICATION: 'true',
  };
  const replaced = jest.replaceProperty(process, 'env', { ...process.env, ...variables });
  try {
    const show = sql`SELECT current_setting('statement_timeout'), current_setting('application_name')`;
    expect(await ask({ applicationName: '' }, show)).toEqual(['0', '']);
    await expect(ask({ user: 'loader' })).rejects.toThrow('none is set');
  } finally {
    replaced.restore();
  }
});

ownServerTest('a connection that is cut at first is tried again', async () => {
  let arrivals = 0;
  const port = await listen((socket) => {
    if (++arrivals <= 2) socket.destroy();
    else socket.pipe(connectSocket(server.port, '127.0.0.1')).pipe(socket);
  });
  expect(await ask({ port, sslMode: 'disable' })).toEqual(['postgres']);
  expect(log.warn).toHaveBeenCalledTimes(2);
});

test('a closed port is given up after three retries', async () => {
  const port = await freePort();
  await expect(ask({ port })).rejects.toThrow(new RegExp(`port ${port}.*ECONNREFUSED.*Check host and port`));
  expect(log.warn).toHaveBeenCalledTimes(3);
});

test('a server that never answers is given up at the timeout', async () => {
  const port = await listen((socket) => socket.resume());
  await expect(ask({ port, connectTimeoutSeconds: 0.2 })).rejects.toThrow('no answer came in time');
  expect(log.warn).not.toHaveBeenCalled();
});
