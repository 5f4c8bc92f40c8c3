import { FORMAT } from '../../src/bookkeeping/migrations.js';
import { isBookkeepingName } from '../../src/bookkeeping/names.js';
import { serverTest } from '../support/database.js';
import { integer, span, stream } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

const users = stream('users', { id: integer });

test('a newer format is refused by loads and commands, and nothing is written', async () => {
  const target = freshTarget();
  await target.load(users.records([{ id: 1 }]));
  await target.sql('UPDATE format SET version = version + 1');
  const message = `has format ${FORMAT + 1}, and this release knows up to ${FORMAT}. Upgrade target-scd.`;

  await expect(target.load(users.records([{ id: 2 }]))).rejects.toThrow(message);
  expect(await target.command(['status'])).toStrictEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
  expect(await target.rows('users')).toStrictEqual([{ id: 1, _sdc_deleted_at: null }]);
  expect(await target.sql('SELECT run, version FROM runs, format')).toStrictEqual([['1', String(FORMAT + 1)]]);
});

const BACK_TO_3 = [
  'ALTER TABLE recent_writes DROP COLUMN key_hashes, ADD COLUMN key_hash bigint DEFAULT 1',
  'DROP INDEX recent_writes_table_id_written_at_idx',
  'CREATE INDEX ON recent_writes (table_id, key_hash)',
];
const BACK_TO_2 = [...BACK_TO_3, 'ALTER TABLE tables DROP COLUMN formulas', 'DROP INDEX tables_history_idx'];

test.each([
  [2, BACK_TO_2],
  [3, BACK_TO_3],
])('format %i is upgraded, and its tables load on', async (format, stepsBack) => {
  const target = freshTarget();
  await target.load(users.records([{ id: 1 }]));
  await target.sql(...stepsBack, `UPDATE format SET version = ${format}`);

  await target.load(users.records([{ id: 2 }]));
  expect(await target.rows('users')).toStrictEqual([1, 2].map((id) => ({ id, _sdc_deleted_at: null })));
  expect(await target.rows('format', 'version')).toStrictEqual([{ version: FORMAT }]);
});

serverTest('first runs that start together set up one bookkeeping', async () => {
  const target = freshTarget();
  const ids = span(1, 6);
  const loads = ids.map((id) => target.load(stream(`table_${id}`, { id: integer }).records([{ id }])));

  expect((await Promise.all(loads)).map(({ run }) => run).sort()).toStrictEqual(ids);
  expect(await target.rows('format', 'version')).toStrictEqual([{ version: FORMAT }]);
  for (const id of ids) expect(await target.rows(`table_${id}`)).toStrictEqual([{ id, _sdc_deleted_at: null }]);
});

test.each([
  ['runs', 'runs (id integer)'],
  ['format, of another shape', 'format (name text)'],
  ['format, with no row', 'format (version integer)'],
  ['format, with versions of another kind', `format AS SELECT 'A4' AS version`],
])("a schema with someone else's table %s is refused and left as it was", async (_, definition) => {
  const target = freshTarget();
  await target.sql(`CREATE SCHEMA ${target.metadataSchema}`, `CREATE TABLE ${target.metadataSchema}.${definition}`);

  const refusal = { exitCode: 2, message: expect.stringContaining('Set metadata_schema') };
  await expect(target.load(users.records([{ id: 1 }]))).rejects.toMatchObject(refusal);
  expect(await target.sql(`SELECT count(*) FROM pg_tables WHERE schemaname ^@ '${target.schema}'`)).toEqual([['1']]);
});

test('no stream can take the name of a table of the bookkeeping', async () => {
  const target = freshTarget();
  await target.load(users.records(span(1, 1100).map((id) => ({ id }))));
  const names = (
    await target.sql(`SELECT tablename FROM pg_tables WHERE schemaname = '${target.metadataSchema}'`)
  ).flat();

  expect(names).toContain('scd_fingerprints_1');
  expect(names.filter((name) => !isBookkeepingName(name))).toStrictEqual([]);
});
