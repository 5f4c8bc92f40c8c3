import { readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { erase, run } from '../../src/index.js';
import { serverTest } from '../support/database.js';
import { integer, number, span, state, stream, text, toText } from '../support/singer.js';
import { MONDAY, TUESDAY, failure, freshTarget, tempFile } from '../support/target.js';

const users = stream('users', { id: integer, score: integer });
const wider = stream('users', { id: integer, score: number, note: text });
const notes = stream('notes', { note: text }, { key: [] });
const scored = (ids, score = 0) => ids.map((id) => ({ id, score }));

/** Every row, with the transaction that wrote it, and every counter, of the target's schemas and the bookkeeping. */
async function everything(target) {
  const relations = await target.sql(`
    SELECT oid::regclass, relkind FROM pg_class
    WHERE relkind IN ('r', 'S') AND relnamespace::regnamespace::text ^@ '${target.schema}' ORDER BY relname`);
  const read = ([name, kind]) =>
    `SELECT '${name}', ${kind === 'S' ? 'last_value::text' : `xmin || ' ' || whole::text`} FROM ${name} AS whole`;
  return relations.length > 0 ? target.sql(`${relations.map(read).join(' UNION ALL ')} ORDER BY 1, 2`) : [];
}

/** Checks that a dry run changes nothing and says what the load then does. Gives what it said. */
async function dryRunThenLoad(target, messages, options) {
  const before = await everything(target);
  const tried = await target.load([...messages, state({ at: 1 })], { ...options, dryRun: true });
  expect(await everything(target)).toStrictEqual(before);
  expect(tried).toMatchObject({ dryRun: true, state: undefined, states: [] });

  const { streams, logs, stoppedByGuard, run } = await target.load([...messages, state({ at: 1 })], options);
  expect(tried).toMatchObject({ streams, stoppedByGuard, run });
  // It leaves no hold, so it must name no command that would apply one.
  const asTried = (line) => line.replace(/Held (.*?\.) If they .*/, 'Would hold $1').replace(': ', ': Dry run: ');
  expect(tried.logs).toStrictEqual(logs.map(asTried));
  return tried.streams;
}

test.each(['upsert-soft-delete', 'scd2', 'overwrite'])('under %s, it says what a load then does', async (method) => {
  const target = freshTarget({ on_invalid_record: 'reject', streams: { users: { load_method: method } } });
  const first = [...users.refresh(1, scored(span(1, 1100))), ...notes.refresh(1, [{ note: 'a' }, { note: 'b' }])];
  expect(await dryRunThenLoad(target, first, { at: MONDAY })).toMatchObject([{ inserted: 1100 }, { inserted: 2 }]);
  await erase(target.config(), { env: {}, tables: ['users'], key: { id: 3 } });

  const rows = [...scored([1], 1.5), ...scored(span(3, 1101)), { id: 1102, score: 'no number' }];
  const second = [...wider.refresh(2, rows), ...notes.refresh(2, [{ note: 'b' }])];
  expect(await dryRunThenLoad(target, second, { at: TUESDAY })).toMatchObject([
    {
      ...{ table: `${target.schema}.users`, inserted: 1, updated: 1, deleted: 1, erased: 1, rejected: 1 },
      schemaChanges: ['added column note (text)', 'widened column score from bigint to numeric'],
    },
    { deleted: 1 },
  ]);
});

test('it says when the guard would hold the deletes, and leaves a hold that is there', async () => {
  const target = freshTarget();
  await target.load(users.refresh(1, scored(span(1, 300))));

  expect(await dryRunThenLoad(target, users.refresh(2, scored([1])))).toMatchObject([{ held: 299 }]);
  expect(await dryRunThenLoad(target, users.refresh(3, scored(span(2, 300))))).toMatchObject([{ deleted: 1 }]);
});

test("it keeps out an erased person's rows in other tables, even once the setting is lost", async () => {
  const target = freshTarget();
  const orders = stream('orders', { id: integer, user_id: integer });
  const settings = { streams: { orders: { belongs_to: { users: 'user_id' } } } };
  await target.load([...users.records(scored([1, 2])), ...orders.records([{ id: 1, user_id: 1 }])], { settings });
  await erase(target.config(settings), { env: {}, tables: ['users'], key: { id: 1 } });

  const later = orders.records([1, 2].map((id) => ({ id: 10 + id, user_id: id })));
  expect(await dryRunThenLoad(target, later)).toMatchObject([{ inserted: 1, erased: 1 }]);
});

test("it says which stored rows of other tables turn out to be an erased person's, and leaves them", async () => {
  const belongs = { orders: { belongs_to: { users: 'user_id' } }, lines: { belongs_to: { orders: 'order_id' } } };
  const target = freshTarget({ load_method: 'scd2', streams: belongs });
  const orders = stream('orders', { id: integer, user_id: integer });
  const lines = stream('lines', { id: integer, order_id: integer });
  await target.load([...users.records(scored([1])), orders.schema, ...lines.records([{ id: 1, order_id: 9 }])]);
  await erase(target.config(), { env: {}, tables: ['users'], key: { id: 1 } });

  expect(await dryRunThenLoad(target, orders.records([{ id: 9, user_id: 1 }]))).toMatchObject([{ erased: 1 }]);
  expect(await target.rows('lines')).toStrictEqual([]);
});

test("a user's own table keeps its counters, fires no trigger, and still refuses what breaks a check", async () => {
  const target = freshTarget({ on_invalid_record: 'reject' });
  target.distributes = false;
  await target.createSchema(
    `CREATE TABLE users (
       id bigint PRIMARY KEY, score bigint CHECK (score >= 0), a serial UNIQUE, b integer GENERATED ALWAYS AS IDENTITY UNIQUE,
       twice bigint GENERATED ALWAYS AS (score * 2) STORED)`,
    'INSERT INTO users (id, score) VALUES (1, 1)',
    'CREATE TABLE audit (id bigint)',
    `CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
     AS 'BEGIN INSERT INTO ${target.schema}.audit VALUES (NEW.id); RETURN NEW; END'`,
    'CREATE TRIGGER note AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION note()',
  );

  const records = users.records([...scored([1, 2], 1), ...scored([3], -1)]);
  expect(await dryRunThenLoad(target, records)).toMatchObject([{ inserted: 1, unchanged: 1, rejected: 1 }]);
});

test('what a load would refuse, it refuses under the name of the real table', async () => {
  const target = freshTarget();
  await target.load(users.records(scored([1])));
  await target.sql('CREATE VIEW notes AS SELECT 1 AS note');
  target.distributes = false;

  for (const messages of [[stream('users', { name: text }, { key: ['name'] }).schema], [notes.schema]]) {
    const { message } = await failure(target.load(messages, { dryRun: true }));
    expect(message).toBe((await failure(target.load(messages))).message);
  }
});

serverTest('while it has a table open and altered, others read that table and load it', async () => {
  const target = freshTarget({ lock_timeout: 1, load_method: 'scd2' });
  await target.load(users.records(scored([1])));
  const input = new PassThrough();
  let trying;
  await new Promise((widened, fail) => {
    trying = target.load(input, { dryRun: true, log: { info: widened, warn: widened } });
    trying.catch(fail);
    input.write(toText(wider.records(scored([1], 1.5))));
  });

  expect((await target.load(users.records(scored([2])))).streams).toMatchObject([{ inserted: 1 }]);
  const counts = 'SELECT (SELECT count(*) FROM users), (SELECT count(*) FROM users__history)';
  expect(await target.sql(`SET lock_timeout = '1s'`, counts)).toEqual([['2', '2']]);
  input.end();
  expect((await trying).streams).toMatchObject([{ updated: 1 }]);
});

test('under run, the state file stays as it was', async () => {
  const stateFile = tempFile('{"at":0}');
  const output = toText([...users.records(scored([1])), state({ at: 1 })]);
  const tap = [process.execPath, tempFile(`process.stdout.write(${JSON.stringify(output)})`, '.cjs')];
  const { streams } = await run(freshTarget().config(), { env: {}, tap, stateFile, dryRun: true });

  expect([streams[0].inserted, readFileSync(stateFile, 'utf8')]).toStrictEqual([1, '{"at":0}']);
});
