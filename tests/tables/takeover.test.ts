import { serverTest } from '../support/database.js';
import { dateTime, stream } from '../support/singer.js';
import { failure } from '../support/target.js';
import { prepared, sending, stored } from '../support/columns.js';

const TABLE = 'CREATE TABLE t (id bigint PRIMARY KEY, v timestamp)';
const ROW = `INSERT INTO t VALUES (1, '2024-03-10 15:30')`;

async function warningsIn(target, zone) {
  const env = { PGOPTIONS: `-c TimeZone=${zone}` };
  const { logs } = await target.load(sending(dateTime, ['"2024-03-10T06:30:00Z"']), { env });
  return logs.filter((line) => line.startsWith('warn'));
}

serverTest('times that another loader may have stored in a local zone get one warning, and become UTC', async () => {
  const target = await prepared([TABLE, ROW]);
  expect(await warningsIn(target, 'Asia/Tokyo')).toStrictEqual([expect.stringContaining('Asia/Tokyo, in v.')]);
  expect(await warningsIn(target, 'Asia/Tokyo')).toStrictEqual([]);
  expect(await stored(target)).toStrictEqual(['2024-03-10 06:30:00']);
});

serverTest.each([
  ['a server in UTC', [TABLE, ROW], 'Etc/UTC'],
  ['an empty table', [TABLE], 'Asia/Tokyo'],
  ['a column with a zone', [TABLE.replace('timestamp', 'timestamptz'), ROW], 'Asia/Tokyo'],
])('%s gets no warning of local times', async (_, statements, zone) => {
  expect(await warningsIn(await prepared(statements), zone)).toStrictEqual([]);
});

serverTest('a key that may be in a local zone stops the load until it is converted, so no row is doubled', async () => {
  const target = await prepared([
    'CREATE TABLE t (at timestamp PRIMARY KEY)',
    `INSERT INTO t VALUES ('2024-03-10 15:30')`,
  ]);
  const messages = stream('t', { at: dateTime }, { key: ['at'] }).records([{ at: '2024-03-10T06:30:00Z' }]);
  const load = () => target.load(messages, { env: { PGOPTIONS: '-c TimeZone=Asia/Tokyo' } });
  expect((await failure(load())).exitCode).toBe(2);
  const { remedy } = await failure(load());
  await target.sql(/ALTER .*/.exec(remedy)[0]);
  await load();
  expect(await target.rows('t', 'at')).toStrictEqual([{ at: '2024-03-10T06:30:00+00:00', _sdc_deleted_at: null }]);
});
