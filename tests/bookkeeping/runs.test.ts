// The bookkeeping stays small however long a pipeline runs.
import { PassThrough } from 'node:stream';
import { serverTest } from '../support/database.js';
import { integer, span, stream, text } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

const users = stream('users', { id: integer, name: text });
const rows = (first, last) => span(first, last).map((id) => ({ id, name: 'sample' }));
const runNumbers = async (target) => (await target.sql('SELECT run FROM runs ORDER BY run')).flat().map(Number);

/** As if `count` runs had come, an hour apart, up to now. */
const addHourlyRuns = (target, count) =>
  target.sql(`
    INSERT INTO runs (run, pipeline, load_time, started_at, overlapped)
    SELECT nextval('run_numbers'), 'default', now(), now() - make_interval(hours => hour), false
    FROM generate_series(${count} - 1, 0, -1) AS hour`);

describe('runs', () => {
  test('of a year of hourly runs, those of the last 90 days are kept', async () => {
    const target = freshTarget();
    await target.load([]);
    await addHourlyRuns(target, 365 * 24);
    const { run } = await target.load([]);

    expect(await runNumbers(target)).toStrictEqual([1, ...span(run - 90 * 24, run)]);
  });

  test("a table's last good load stays however old it is, and the rows of other old runs go with them", async () => {
    const target = freshTarget();
    for (const id of [1, 2, 'bad', 'bad']) await target.load(users.records([{ id }])).catch(() => undefined);
    await target.sql(`UPDATE runs SET started_at = now() - interval '1 year'`);
    await target.load([]);

    expect(await runNumbers(target)).toStrictEqual([2, 4, 5]);
    expect(await target.sql('SELECT run FROM run_tables ORDER BY run')).toStrictEqual([['2'], ['4']]);
  });

  test("an old run stays while it holds deletes, is a table's last, or keeps finalize from an earlier hold", async () => {
    const target = freshTarget({ pipeline: 'crm', require_confirmation: true });
    await target.load(users.records(rows(1, 3)));
    await target.load(users.records(rows(1, 2)), { fullRefresh: true });
    await target.load(users.records(rows(1, 1)));
    await target.load([]);
    await target.load([]);
    await target.sql(`UPDATE runs SET started_at = now() - interval '1 year'`);
    await target.load([], { settings: { pipeline: 'other' } });

    expect(await runNumbers(target)).toStrictEqual([2, 3, 5, 6]);
  });

  serverTest('a run that is still connected is not forgotten', async () => {
    const target = freshTarget();
    const input = new PassThrough();
    let slow;
    await new Promise((onStart) => (slow = target.load(input, { onStart })));
    await target.sql(`UPDATE runs SET started_at = now() - interval '1 year'`);
    await target.load([]);
    input.end();

    expect(await runNumbers(target)).toContain((await slow).run);
  });
});

describe('what is kept for a table', () => {
  /** The rows of each table of the bookkeeping but the log, and the length of each list that a refresh remembers. */
  async function sizes(target) {
    const others = `SELECT tablename FROM pg_tables WHERE schemaname = '${target.metadataSchema}' AND tablename NOT IN ('runs', 'run_tables')`;
    const counts = (await target.sql(others)).map(([name]) => `SELECT '${name}', count(*) FROM ${name}`);
    const lists = `SELECT key, json_array_length(value) FROM tables, json_each(refresh) WHERE json_typeof(value) = 'array'`;
    return Object.fromEntries(await target.sql([...counts, lists].join(' UNION ALL ')));
  }

  test('applied, unfinished and held refreshes, with a reject in each, stop adding to it', async () => {
    const target = freshTarget({ on_invalid_record: 'reject', max_delete_ratio: 1 });
    // A hundred loads of a distributed table would take too long.
    target.distributes = false;
    const scores = stream('scores', { id: integer, points: integer });
    const extract = (hour) => [{ id: 0, points: 'no number' }, ...span(hour, hour + 20).map((id) => ({ id }))];
    const hours = async (first, last) => {
      for (const hour of span(first, last)) {
        await target.load(scores.records(extract(hour).slice(0, 2), 1000 + hour));
        await target.load(scores.refresh(hour, extract(hour)));
      }
      await target.sql(`UPDATE recent_writes SET written_at = written_at - interval '2 days'`);
      const { streams } = await target.load(scores.records(extract(last).slice(0, 5)), { fullRefresh: true });
      expect(streams[0]).toMatchObject({ refresh: 'held', rejected: 1 });
      return sizes(target);
    };

    const after = await hours(1, 51);
    expect(after).toMatchObject({ rejects: '1', holds: '1', applied: '50', endKeys: '10' });
    expect(await hours(52, 54)).toStrictEqual(after);
  });

  test('a reject is dropped, with a warning, 90 days after it last came', async () => {
    const target = freshTarget({ on_invalid_record: 'reject' });
    const [old, recent, recurring] = ['old', 'recent', 'recurring'].map((id) => ({ id }));
    await target.load(users.records([old, recent, recurring]));
    await target.sql(`UPDATE rejects SET rejected_at = now() - interval '89 days'`);
    await target.load(users.records([recurring]));
    await target.sql(`UPDATE rejects SET rejected_at = rejected_at - interval '2 days' WHERE line NOT LIKE '%recent%'`);

    const { logs } = await target.load([]);
    expect(logs).toContainEqual(expect.stringMatching(/^warn: Dropped 1 rejects that last came over 90 days ago/));
    expect(await target.sql('SELECT line FROM rejects ORDER BY id')).toStrictEqual(
      [recent, recurring].map((row) => [users.record(row)]),
    );
  });

  test('a row that a refresh removes takes its fingerprint along', async () => {
    const target = freshTarget({ load_method: 'overwrite' });
    for (const hour of span(1, 3)) await target.load(users.refresh(hour, rows(hour * 50, hour * 50 + 1099)));

    expect(await sizes(target)).toMatchObject({ scd_fingerprints_1: '1100' });
  });

  test("the fingerprints of rows that were removed by hand go with the next month's first load", async () => {
    const target = freshTarget();
    await target.load(users.records(rows(1, 1100)), { at: '2025-06-30T00:00:00Z' });
    await target.sql('DELETE FROM users WHERE id > 100');
    await target.load(users.records(rows(1, 1)), { at: '2025-07-01T00:00:00Z' });

    expect(await sizes(target)).toMatchObject({ scd_fingerprints_1: '100' });
  });
});
