import { boolean, integer, span, stream, text } from '../support/singer.js';
import { MONDAY, freshTarget } from '../support/target.js';
import { bookmark, closed, crashing, finalized, loadedTarget, plain, plant, plants, stamped } from './support.js';

describe('the guard', () => {
  test('holds a large loss, keeps the upserts, and gives the STATE', async () => {
    const target = await loadedTarget(span(1, 200));
    const result = await target.load([...closed(2, [...span(1, 99), 201]), bookmark('plants', {})]);

    expect(result).toMatchObject({ stoppedByGuard: true, states: ['{"bookmarks":{"plants":{}}}'] });
    expect(result.streams).toMatchObject([{ inserted: 1, deleted: 0, held: 101 }]);
    expect(await stamped(target)).toStrictEqual([]);
  });

  test('is no failure for an unconfirmed refresh, whose warning doubts the tap', async () => {
    const target = await loadedTarget([1, 2]);
    const { stoppedByGuard, logs } = await target.load(plain([]), { fullRefresh: true });

    expect(stoppedByGuard).toBe(false);
    expect(logs).toStrictEqual([expect.stringMatching(/nothing confirms that the tap finished.* --force$/)]);
  });

  test("stops another source's extract at every retry, and lets the right one clear up", async () => {
    const target = await loadedTarget([1, 2, 3]);
    for (const version of [2, 3, 4])
      expect(await target.load(closed(version, span(11, 20)))).toMatchObject({ stoppedByGuard: true });
    expect(await stamped(target)).toStrictEqual([]);

    await target.load(closed(5, [1, 2, 3]));
    expect(await stamped(target)).toStrictEqual(span(11, 20));
  });

  test('does not count the delete of an unknown key as a row that was live', async () => {
    const flagged = stream('plants', { id: integer, name: text, gone: boolean });
    const target = await loadedTarget([1, 2, 3]);
    const result = await target.load(flagged.refresh(2, [plant(8), { id: 9, gone: true }]), {
      settings: { streams: { plants: { deleted_at_field: 'gone' } } },
    });

    expect(result.stoppedByGuard).toBe(true);
    expect(await stamped(target)).toStrictEqual([9]);
  });

  test.each([
    [400, { deleted: 400, held: 0 }],
    [401, { deleted: 0, held: 401 }],
  ])('weighs %i missing rows against the 2,000 that were live, also when records are skipped', async (lost, counts) => {
    const target = await loadedTarget(span(1, 2050));
    await target.load(closed(2, span(1, 2000)));
    // Rows come and return both before the fingerprints are read, and after.
    const ids = [...span(2001, 2025), ...span(3001, 3300), ...span(lost + 1, 2000), ...span(2026, 2350)];

    expect((await target.load(closed(3, ids))).streams).toMatchObject([{ inserted: 600, returned: 50, ...counts }]);
  });

  test('is off at a ratio of 1', async () => {
    const target = await loadedTarget([1, 2], { max_delete_ratio: 1 });
    await target.load(closed(2, [3]));
    expect(await stamped(target)).toStrictEqual([1, 2]);
  });
});

describe('refresh_scope', () => {
  const beds = stream('beds', { id: integer, site: text, plot: integer });
  const rows = [
    ['a', 1],
    ['a', 1],
    ['a', 2],
    ['b', 1],
    ['b', 2],
    ['b', 2],
    [null, 1],
    [null, 1],
  ];
  const pick = (...ids) => ids.map((id) => ({ id, site: rows[id - 1][0], plot: rows[id - 1][1] }));
  const scopedTarget = async () => {
    const target = freshTarget({ refresh_scope: ['site', 'plot'] });
    await target.load(beds.refresh(1, pick(...span(1, 8))));
    return target;
  };

  test('deletes only where all its values occur together, NULL among them', async () => {
    const target = await scopedTarget();
    await target.load(beds.refresh(2, pick(1, 5, 7)));
    expect(await stamped(target, 'beds')).toStrictEqual([2, 6, 8]);
  });

  test('is not widened by a delete record, nor by a row that moved', async () => {
    const target = await scopedTarget();
    await target.load(
      beds.refresh(2, [
        { id: 1, _sdc_deleted_at: MONDAY },
        { id: 5, site: 'c', plot: 9 },
      ]),
    );
    expect(await stamped(target, 'beds')).toStrictEqual([1]);
  });

  test.each([
    ['the loader', 'nine'],
    ['Postgres', 9],
  ])('is not widened by the row of a record that %s rejects', async (_, plot) => {
    const target = await scopedTarget();
    await target.sql('ALTER TABLE beds ADD CHECK (plot < 9)');
    const settings = { on_invalid_record: 'reject' };
    await target.load(beds.refresh(2, [{ id: 1, site: 'c', plot }, ...pick(5)]), { settings });
    expect(await stamped(target, 'beds')).toStrictEqual([6]);
  });

  test('holds an unconfirmed refresh for finalize', async () => {
    const target = await scopedTarget();
    await target.load(beds.records(pick(8)), { fullRefresh: true });
    expect(await stamped(target, 'beds')).toStrictEqual([]);

    await finalized(target);
    expect(await stamped(target, 'beds')).toStrictEqual([7]);
  });

  test('must name fields of the stream', async () => {
    const loading = freshTarget({ refresh_scope: ['site'] }).load(plain([1]));
    await expect(loading).rejects.toMatchObject({ exitCode: 2, message: expect.stringContaining('names site') });
  });
});

describe('a stream with no key', () => {
  const keyless = stream('plants', plants.schema.schema.properties, { key: [] });
  const refresh = (version, ids) => keyless.refresh(version, ids.map(plant));
  const unclosed = (ids, version) => keyless.records(ids.map(plant), version);
  const live = async (target) =>
    (await target.sql('SELECT id FROM plants WHERE _sdc_deleted_at IS NULL ORDER BY id')).flat().map(Number);

  test('is appended, and a refresh replaces the rows of earlier runs', async () => {
    const target = freshTarget();
    await target.load(refresh(1, [1, 1, 2]));
    await target.load(unclosed([3]));
    expect(await live(target)).toStrictEqual([1, 1, 2, 3]);

    await target.load(refresh(2, [1, 1, 3]));
    expect([await live(target), await stamped(target)]).toStrictEqual([
      [1, 1, 3],
      [1, 1, 2, 3],
    ]);
  });

  test('is guarded by the drop in live rows, at every retry', async () => {
    const target = freshTarget();
    await target.load(refresh(1, span(1, 300)));
    for (const version of [2, 3]) expect((await target.load(refresh(version, span(1, 150)))).stoppedByGuard).toBe(true);

    await finalized(target, { force: true });
    expect(await live(target)).toStrictEqual(span(1, 150));
  });

  test('passes the guard when it is retried after a crash', async () => {
    const target = freshTarget({ full_refresh: true });
    await target.load(refresh(1, span(1, 300)));
    await expect(target.load(crashing(unclosed(span(1, 290))))).rejects.toThrow('crashed');
    await target.load(refresh(2, span(1, 300)));
    expect(await live(target)).toStrictEqual(span(1, 300));
  });

  test('is still guarded when its largest load was broken', async () => {
    const target = freshTarget({ full_refresh: true });
    await target.load(unclosed([1], 1));
    await target.load(unclosed(span(1, 300), 2));
    await target.load(unclosed([1, 2]));
    expect(await stamped(target)).toStrictEqual([]);
  });

  test('deletes nothing when its scan resumes, and replaces all when it starts over', async () => {
    const target = freshTarget();
    await target.load(unclosed([1, 2], 1));
    await target.load(refresh(1, [3, 4]));
    expect(await stamped(target)).toStrictEqual([]);

    await target.load(refresh(1, [1, 2, 3, 4]));
    expect(await live(target)).toStrictEqual([1, 2, 3, 4]);
  });

  test('keeps to its refresh_scope', async () => {
    const target = freshTarget({ refresh_scope: ['id'] });
    await target.load(refresh(1, [1, 1, 2]));
    await target.load(refresh(2, [1]));
    expect(await live(target)).toStrictEqual([1, 2]);
  });

  test('keeps the rows of later runs when its hold is applied', async () => {
    const target = freshTarget({ require_confirmation: true, pipeline: 'garden' });
    await target.load(refresh(1, [1, 2]));
    const { run } = await target.load(unclosed([1]), { fullRefresh: true });
    await target.load(unclosed([3]));
    await finalized(target, { run });
    expect(await live(target)).toStrictEqual([1, 3]);
  });
});
