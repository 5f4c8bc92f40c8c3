import fc from 'fast-check';
import { heldKeys } from '../../../src/index.js';
import { date, dateTime, integer, number, object, span, state, stream, text } from '../../support/singer.js';
import { MONDAY, TUESDAY, freshTarget } from '../../support/target.js';
import { bookmark, crashing, finalized, plant, plants, stamped } from '../support.js';

const keyless = stream('plants', plants.schema.schema.properties, { key: [] });
const refresh = (version, ids) => keyless.refresh(version, ids.map(plant));
const unclosed = (ids, version) => keyless.records(ids.map(plant), version);
const confirmed = { fullRefresh: true, tap: { interrupted: () => false } };
const live = async (target) =>
  (await target.sql('SELECT id FROM plants WHERE _sdc_deleted_at IS NULL ORDER BY id')).flat().map(Number);

async function loaded(ids, settings) {
  const target = freshTarget(settings);
  await target.load(refresh(1, ids));
  return target;
}

test('records are appended, and a refresh stamps only the copies that it lacks', async () => {
  const target = await loaded([1, 1, 2]);
  await target.load(unclosed([3, 3]), { settings: { full_refresh: false } });
  const places = 'SELECT ctid, xmin FROM plants WHERE id = 1';
  const before = await target.sql(places);
  const { streams } = await target.load(refresh(2, [1, 4, 1, 3]));

  expect(streams).toMatchObject([{ records: 4, unchanged: 3, inserted: 1, deleted: 2, refresh: 'applied' }]);
  expect([await live(target), await stamped(target)]).toStrictEqual([
    [1, 1, 3, 4],
    [2, 3],
  ]);
  expect(await target.sql(places)).toStrictEqual(before);
});

test('after any refreshes, in batches of any size, the live rows are the last one', async () => {
  const ids = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 9 });
  const property = fc.asyncProperty(
    fc.array(ids, { minLength: 2, maxLength: 3 }),
    fc.integer({ min: 1, max: 5 }),
    fc.boolean(),
    async (days, size, removes) => {
      const target = freshTarget({ max_delete_ratio: 1, batch_size_rows: size, hard_delete: removes });
      for (const [i, day] of days.entries()) {
        await target.load(refresh(i + 1, day));
        expect(await live(target)).toStrictEqual(day.toSorted());
      }
    },
  );
  await fc.assert(property, { seed: 14, numRuns: 5 });
});

test('values match however they are spelt, and NULL is not empty text', async () => {
  const notes = stream('notes', { size: number, tags: object, at: dateTime, note: text }, { key: [] });
  const target = freshTarget();
  await target.load(
    notes.refresh(1, ['{"size":1.50,"tags":{"a":1,"b":2},"at":"2025-06-02T09:00:00+09:00"}', { note: null }]),
  );
  const { streams } = await target.load(
    notes.refresh(2, ['{"size":1.5,"tags":{"b":2,"a":1},"at":"2025-06-02T00:00:00Z"}', { note: '' }]),
  );
  expect(streams).toMatchObject([{ unchanged: 1, inserted: 1, deleted: 1 }]);
});

test('rows still match after a SCHEMA adds and widens columns midway', async () => {
  const narrow = stream('plants', { id: integer, size: integer, sown: date }, { key: [] });
  const wide = stream('plants', { id: integer, size: text, sown: dateTime, note: text }, { key: [] });
  const target = freshTarget();
  await target.load(
    narrow.refresh(
      1,
      span(1, 4).map((id) => ({ id, size: 5, sown: '2025-06-02' })),
    ),
  );
  const later = [1, 3].map((id) => ({ id, size: '5', sown: MONDAY }));
  const first = narrow.records(
    [
      { id: 1, size: 5, sown: '2025-06-02' },
      { id: 2, size: 5, sown: '2025-06-02' },
    ],
    2,
  );
  const { streams } = await target.load([...first, ...wide.refresh(2, later)]);

  expect(streams).toMatchObject([{ unchanged: 3, inserted: 1, deleted: 1 }]);
  expect([await live(target), await stamped(target)]).toStrictEqual([[1, 1, 2, 3], [4]]);
});

test('a delete record is appended, and matches no row', async () => {
  const target = await loaded([1, 2]);
  await target.load(keyless.refresh(2, [{ ...plant(1), _sdc_deleted_at: TUESDAY }, plant(1), plant(2)]));
  expect([await live(target), await stamped(target)]).toStrictEqual([[1, 2], [1]]);
});

describe('an extract that does not finish', () => {
  test('adds no copy if it was known to be a refresh', async () => {
    const target = await loaded([1, 2, 3]);
    await expect(target.load(crashing(unclosed([1, 2])), { fullRefresh: true })).rejects.toThrow('crashed');
    await target.load(unclosed([1, 2], 2));
    expect([await live(target), await stamped(target)]).toStrictEqual([[1, 2, 3], []]);
  });

  test('does not make the guard stop the next, although every row changed', async () => {
    const target = await loaded(span(1, 300), { full_refresh: true });
    await expect(target.load(crashing(unclosed(span(301, 590))))).rejects.toThrow('crashed');
    await target.load(refresh(2, span(601, 900)));
    expect(await live(target)).toStrictEqual(span(601, 900));
  });

  test('is still guarded when it was the largest load', async () => {
    const target = await loaded([1], { full_refresh: true });
    await target.load(unclosed(span(1, 300), 2));
    expect(await target.load(unclosed([1, 2]), confirmed)).toMatchObject({ stoppedByGuard: true });
  });

  test('deletes nothing when its scan resumes', async () => {
    const target = freshTarget();
    await target.load(unclosed([1, 2], 1));
    await target.load(refresh(1, [3, 4]));
    expect(await live(target)).toStrictEqual([1, 2, 3, 4]);
  });
});

describe('an extract with a version that was applied', () => {
  test.each([
    ['closes it', refresh(2, [1, 1, 3])],
    ['carries none in its records', [...unclosed([1, 1, 3]), keyless.activate(2)]],
    ['only opens it', [keyless.schema, keyless.activate(2), ...unclosed([1, 1, 3], 2), state({})]],
  ])('adds no copy if it is the same again, and %s', async (_, extract) => {
    const target = await loaded([1, 1, 3], { batch_size_rows: 1 });
    await target.load(extract);
    await target.load(extract);
    await expect(target.load(crashing(extract.slice(0, 3)))).rejects.toThrow('crashed');
    expect((await target.load(extract)).streams).toMatchObject([{ unchanged: 3, inserted: 0, deleted: 0 }]);
    expect([await live(target), await stamped(target)]).toStrictEqual([[1, 1, 3], []]);
  });

  test('adds no copy within its refresh_scope', async () => {
    const target = await loaded([1, 1, 2], { refresh_scope: ['id'] });
    for (const extract of [refresh(2, [1]), refresh(2, [1])]) await target.load(extract);
    expect(await live(target)).toStrictEqual([1, 2]);
  });

  test.each([[[1]], [[1, 2, 2]], [[1, 2, 3]]])('is appended whole if it differs, as %j does', async (ids) => {
    const target = await loaded([1, 2]);
    expect((await target.load(refresh(1, ids))).streams).toMatchObject([{ why: 'already-applied' }]);
    expect(await live(target)).toStrictEqual([1, 2, ...ids].sort());
  });
});

test('events that only looked like a refresh are all kept, with the metadata of their run', async () => {
  const target = await loaded([1, 2], { load_method: 'overwrite', add_record_metadata: true, batch_size_rows: 1 });
  // The first batches are written before the STATE is read.
  const { streams } = await target.load([...unclosed([1, 1, 3]), bookmark('plants', { offset: 9 })]);

  expect(streams).toMatchObject([{ inserted: 3, unchanged: 0, refresh: 'none' }]);
  expect(
    await target.sql(
      'SELECT array_agg(id ORDER BY id) FROM plants GROUP BY _sdc_sync_started_at ORDER BY _sdc_sync_started_at',
    ),
  ).toStrictEqual([['{1,2}'], ['{1,1,3}']]);
});

describe('a STATE that passes matched records', () => {
  const events = [...unclosed([1, 1, 3]), bookmark('plants', { offset: 9 })];

  test('goes out only once they are added', async () => {
    const target = await loaded([1, 2], { load_method: 'overwrite' });
    let progress;
    const { streams, state: last } = await target.load(events, {
      onState: () => {
        if (progress().streams[0].inserted < 3) throw new Error('killed here, the load would lose a record');
      },
      onStart: (given) => (progress = given),
    });
    expect([streams[0].inserted, last]).toStrictEqual([3, '{"bookmarks":{"plants":{"offset":9}}}']);
  });

  test('never goes out if a crash leaves them out', async () => {
    const target = await loaded([1, 2], { load_method: 'overwrite' });
    const states = [];
    const onState = (value) => void states.push(value);
    await expect(target.load(crashing(events), { onState })).rejects.toThrow('crashed');
    expect([states, await live(target)]).toStrictEqual([[], [1, 1, 2, 3]]);
  });
});

test('a tap that succeeds keeps its events, although no ACTIVATE_VERSION names their version', async () => {
  const target = await loaded([1, 2]);
  await target.load(unclosed([1], 2), { tap: { interrupted: () => false } });
  expect(await live(target)).toStrictEqual([1, 1, 2]);
});

test('a stream that proves whole only at its end is matched from the next run on', async () => {
  const target = freshTarget({ batch_size_rows: 1 });
  const closedLate = (version, ids) => [...unclosed(ids), keyless.activate(version), state({})];
  await target.load(unclosed(span(1, 5)));
  expect((await target.load(closedLate(1, span(1, 4)))).streams).toMatchObject([{ why: 'unmatched', inserted: 4 }]);

  await target.load(closedLate(2, span(1, 4)));
  expect(await live(target)).toStrictEqual(span(1, 4));
});

test('the guard weighs the drop in live rows, at every retry', async () => {
  const target = await loaded(span(1, 300));
  for (const version of [2, 3]) expect((await target.load(refresh(version, span(251, 400)))).stoppedByGuard).toBe(true);
  await finalized(target, { force: true });
  expect(await live(target)).toStrictEqual(span(251, 400));
});

test('a refresh keeps to its refresh_scope', async () => {
  const target = await loaded([1, 1, 2], { refresh_scope: ['id'] });
  await target.load(refresh(2, [1]));
  expect(await live(target)).toStrictEqual([1, 2]);
});

test('a hold lists its rows, lets go of those that come again, and spares later ones', async () => {
  const target = await loaded([1, 2, 3, 3, 4], { require_confirmation: true, pipeline: 'garden' });
  const { run } = await target.load(unclosed([1, 3]), { fullRefresh: true });
  await expect(target.load(crashing(unclosed([4])), { fullRefresh: true })).rejects.toThrow('crashed');
  await target.load(unclosed([2]), { settings: { full_refresh: false } });
  const listed = [];
  for await (const { key } of heldKeys(target.config(), { env: {}, run })) listed.push(key);
  expect(listed).toStrictEqual([plant(2), plant(3)]);

  await finalized(target, { run });
  expect([await live(target), await stamped(target)]).toStrictEqual([
    [1, 2, 3, 4],
    [2, 3],
  ]);
});

test('a key that is declared midway deletes nothing in that run', async () => {
  const target = await loaded([1, 2, 3]);
  const { streams } = await target.load([...unclosed([1]), ...plants.records([plant(2)])], confirmed);
  expect(streams).toMatchObject([{ refresh: 'broken', why: 'unknown-rows' }]);
  expect(await live(target)).toStrictEqual([1, 2, 3]);
});
