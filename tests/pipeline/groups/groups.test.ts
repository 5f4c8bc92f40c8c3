import { sql } from '../../../src/postgres/sql.js';
import { serverTest } from '../../support/database.js';
import { onCitus } from '../../support/distribution.js';
import { loadInProgress } from '../../support/load-in-progress.js';
import { integer, object, span, state, stream, text, toText } from '../../support/singer.js';
import { MONDAY, TUESDAY, failure, freshTarget } from '../../support/target.js';

/** Groups begin with the second stream. */
const env = { SCD_SHORTCUTS: 'streamGroups=1' };
const STREAMS = span(0, 4).map((n) => stream(`t${n}`, { id: integer, name: text }));
const rowsOf = (ids) => ids.map((id) => ({ id, name: `row ${id}` }));
const live = (ids) => rowsOf(ids).map((row) => ({ ...row, _sdc_deleted_at: null }));
const bookmark = (n) => ({ bookmarks: {}, done: n });
const closing = (version, idsOf) =>
  STREAMS.flatMap((each, n) => [...each.refresh(version, rowsOf(idsOf(n))), state(bookmark(n))]);

async function loadedTarget(settings) {
  const target = freshTarget(settings);
  await target.load(
    closing(1, () => [1, 2, 3]),
    { env, at: MONDAY },
  );
  return target;
}

async function stampedIn(target) {
  const counts = STREAMS.map(({ name }) => `(SELECT count(_sdc_deleted_at) FROM ${name})`);
  return (await target.sql(`SELECT ${counts.join()}`))[0].map(Number);
}

// Citus's tables go in no groups.
const groupTest = onCitus ? test.skip : test;
const groupServerTest = onCitus ? test.skip : serverTest;

groupTest('small streams share their transactions, whatever their columns, and each keeps its own rows', async () => {
  const target = freshTarget({ load_method: 'scd2' });
  const tags = { type: 'array', items: text };
  const odd = stream('odd', { code: text, tags, size: integer, more: object }, { key: ['code'] });
  const oddRow = { code: 'a', tags: ['x', null], size: null, more: { deep: [1] } };
  const messages = [...closing(1, (n) => span(1, n + 1)), ...odd.records([oddRow])];
  // Pieces that share a buffer, as those of a pipe do.
  async function* input() {
    const [bytes, buffer] = [Buffer.from(toText(messages)), Buffer.alloc(100)];
    for (let at = 0; at < bytes.length; at += 100) yield buffer.subarray(0, bytes.copy(buffer, 0, at));
  }
  const { states } = await target.load(input(), { env });

  for (const [n, { name }] of STREAMS.entries()) expect(await target.rows(name)).toStrictEqual(live(span(1, n + 1)));
  expect(await target.rows('odd', 'code')).toStrictEqual([{ ...oddRow, _sdc_deleted_at: null }]);
  const writers = ['t1', 't4', 't4__history', 'odd'].map((name) => `SELECT xmin::text FROM ${name}`);
  expect(await target.sql(writers.join(' UNION '))).toHaveLength(1);
  expect(JSON.parse(states.at(-1))).toStrictEqual(bookmark(4));
});

groupTest.each([
  ['a row that Postgres refuses', 'ALTER TABLE t3 ADD CHECK (id < 4)', 3],
  ['deletes that fail', 'ALTER TABLE t3 ADD CHECK (_sdc_deleted_at IS NULL)', 1],
  ['a table that cannot be opened', 'ALTER TABLE t3 DROP id', 2],
])('after %s, the streams before it are applied and their STATE is given', async (_, statement, exitCode) => {
  const target = await loadedTarget();
  await target.sql(statement);
  const error = await failure(
    target.load(
      closing(2, () => [1, 2, 4]),
      { env, at: TUESDAY },
    ),
  );

  expect(error).toMatchObject({ exitCode, message: expect.stringContaining('t3') });
  expect(JSON.parse(error.states.at(-1))).toStrictEqual(bookmark(2));
  expect((await stampedIn(target)).slice(0, 4)).toStrictEqual([1, 1, 1, 0]);
});

groupTest('a stream is judged by the STATE that closed it, and goes on after that', async () => {
  const target = await loadedTarget();
  const unfinished = state({ bookmarks: { t1: { partitions: [{ context: { id: 1 } }] } } });
  const messages = [...closing(2, () => [1, 2]), unfinished, STREAMS[2].record({ id: 3, name: 'row 3' })];
  await target.load(messages, { env, at: TUESDAY });

  expect(await stampedIn(target)).toStrictEqual([1, 1, 0, 1, 1]);
});

groupTest('a parent is written before the rows that refer to it', async () => {
  const target = await loadedTarget();
  await target.sql('TRUNCATE t3', 'ALTER TABLE t3 ADD FOREIGN KEY (id) REFERENCES t2');
  await target.load(
    closing(2, () => [1, 2, 3, 4]),
    { env },
  );

  expect(await target.rows('t3')).toStrictEqual(live([1, 2, 3, 4]));
});

groupTest('a signal drops the deletes that wait for their group, and withholds the STATEs after them', async () => {
  const target = await loadedTarget();
  const states = [];
  const options = {
    onState: (json) => void states.push(JSON.parse(json)),
    tap: { interrupted: () => states.length > 0 },
  };
  await target.load(
    closing(2, () => [1, 2]),
    { env: { SCD_SHORTCUTS: 'streamGroups=2' }, ...options },
  );

  expect(await stampedIn(target)).toStrictEqual([1, 0, 0, 0, 0]);
  expect(states).toStrictEqual([bookmark(0)]);
});

groupServerTest('a table that another job has does not hold up the streams before it', async () => {
  const target = await loadedTarget({ lock_timeout: 1 });
  const other = await loadInProgress(target, STREAMS[3].records(rowsOf([1])));
  const error = await failure(
    target.load(
      closing(2, () => [1, 2]),
      { env },
    ),
  );
  await other.finish();

  expect(error.message).toContain('Another target-scd is writing table');
  expect(JSON.parse(error.states.at(-1))).toStrictEqual(bookmark(2));
  expect(await stampedIn(target)).toStrictEqual([1, 1, 1, 0, 0]);
});

const widerT2 = stream('t2', { id: integer, name: text, more: text });
const [t0, t1, t2, t3] = STREAMS.map((each, n) => [...each.refresh(2, rowsOf([1, 2])), state(bookmark(n))]);

groupServerTest.each([
  ['must be altered', [...t0, ...t1, ...widerT2.records(rowsOf([1])), ...t3], [2, 3]],
  ['goes on after its refresh', [...t0, ...t1, STREAMS[1].record(rowsOf([1])[0]), ...t2], [1, 2]],
])('tables that were opened early cause no deadlock over one that %s', async (_, messages, wanted) => {
  const target = await loadedTarget();
  let other;
  const startOther = (isWaiting) => {
    const log = { info: (_, message) => message.startsWith('Waiting') && isWaiting(), warn: () => undefined };
    const records = wanted.flatMap((n) => STREAMS[n].records(rowsOf([9])));
    other = target.load(records, { log }).catch((error) => error);
  };
  const onState = (json) => (JSON.parse(json).done === 1 ? new Promise(startOther) : undefined);
  await target.load(messages, { env, onState });

  expect(await other).toMatchObject({ streams: [{ inserted: 1 }, { inserted: 1 }] });
});

groupServerTest('a group does not wait to alter a table that is being read', async () => {
  const target = await loadedTarget({ lock_timeout: 1 });
  await target.sql('ALTER TABLE t3 DROP _sdc_batched_at');
  const messages = closing(2, () => [1, 2]);
  const error = await target.using((db) =>
    db.transaction(async (tx) => {
      await tx.query(sql`SELECT FROM ${sql.id(target.schema, 't3')}`);
      return failure(target.load(messages, { env }));
    }),
  );

  expect(error.logs.filter((line) => line.includes('Waiting to alter'))).toHaveLength(1);
  expect(await stampedIn(target)).toStrictEqual([1, 1, 1, 0, 0]);
});
