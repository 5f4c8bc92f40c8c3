import { undo } from '../../src/index.js';
import { closed, loadedTarget, plant, plants, statusOf } from '../refresh/support.js';
import { freshTarget, MONDAY, TUESDAY, WEDNESDAY } from '../support/target.js';

test('a table has its rows, last run, last applied refresh, hold and rejects', async () => {
  const target = await loadedTarget([1, 2, 3, 4], { on_invalid_record: 'reject' });
  await target.load(closed(2, [1, 2, 3]), { at: MONDAY });
  await target.load(plants.records([plant(1), { id: 2, name: [] }]), {
    fullRefresh: true,
    settings: { require_confirmation: true, pipeline: 'garden' },
  });

  expect(await statusOf(target)).toStrictEqual([
    {
      ...{ table: `${target.schema}.plants`, stream: 'plants', live: 3, deleted: 1, history: null },
      ...{ last_run: 3, last_run_at: expect.stringMatching(/^2.*Z$/), last_run_result: 'done' },
      ...{ last_full_refresh: '2025-06-02T00:00:00.000000Z', rejects: 1, erasures: [] },
      held: 1,
      held_because: expect.stringContaining('require_confirmation'),
      apply_with: 'target-scd finalize --run 3',
    },
  ]);
});

test.each([
  [[3], TUESDAY],
  [[2], WEDNESDAY],
  [[2, 3], MONDAY],
  [[3, 2, 1], null],
])('after undoing runs %j, the last full refresh is the latest that stands', async (runs, time) => {
  const target = freshTarget({ load_method: 'scd2' });
  await target.load(closed(1, [1, 2, 3, 4]), { at: MONDAY });
  await target.load(closed(2, [1, 2, 3]), { at: TUESDAY });
  await target.load(closed(3, [1, 2]), { at: WEDNESDAY });
  for (const run of runs) await undo(target.config(), { env: {}, run });
  const [{ last_full_refresh }] = await statusOf(target);
  expect(last_full_refresh && Date.parse(last_full_refresh)).toBe(time && Date.parse(time));
});

test('a dropped table has no counts, and holds nothing', async () => {
  const target = await loadedTarget([1]);
  await target.load(closed(2, [2]));
  await target.sql('DROP TABLE plants');
  expect(await statusOf(target)).toMatchObject([{ live: null, deleted: null, held: 0, apply_with: null }]);
});

test('before the first load there is nothing, and looking creates nothing', async () => {
  const target = freshTarget();
  expect(await statusOf(target)).toStrictEqual([]);
  expect(await target.sql(`SELECT FROM pg_namespace WHERE nspname = '${target.metadataSchema}'`)).toStrictEqual([]);
});
