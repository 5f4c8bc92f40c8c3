import { MONDAY, THURSDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';
import { citusTest, crowd, explainAll, pullsRows, stamped, user, users } from './support.js';

citusTest('the merge and the anti-join run shard by shard on the workers', async () => {
  const target = freshTarget({ load_method: 'scd2', history: { updated_at: 'updated' } });
  await target.load(users.refresh(1, crowd('a', 2)), { at: MONDAY });
  const changes = [user(3, 'b', 3), user(3, 'c', 4), user(4, 'late', 1), user(2000)];
  const plans = await explainAll(() =>
    target.load(users.refresh(2, [...changes, ...crowd('a', 2).slice(4)]), { at: TUESDAY }),
  );
  expect(await stamped(target)).toEqual([1, 2]);

  const planOf = (pattern) => plans.find(({ statement }) => pattern.test(statement)).plan;
  const onWorker = (step) => new RegExp(`Tasks Shown: One of \\d+.*Node: host=.*${step}`, 's');
  expect(planOf(/^INSERT INTO \S+scd_plan/)).toMatch(onWorker('Insert on scd_plan_1_\\d+.*(Left|Right) Join'));
  expect(planOf(/^UPDATE \S+"users" .* planned/)).toMatch(onWorker('Update on users_\\d+.*scd_plan_1_\\d+'));
  expect(planOf(/^INSERT INTO \S+"users__history"/)).toMatch(onWorker('Insert on users__history_\\d+'));
  expect(planOf(/^INSERT INTO \S+scd_keys.*NOT EXISTS/)).toMatch(onWorker('Anti Join.*scd_seen_1_\\d+'));
  expect(plans.filter(pullsRows)).toEqual([]);
});

citusTest('a join that is not on the key would be noticed', async () => {
  const target = freshTarget();
  await target.load(users.records([user(1)]));
  const plans = await explainAll(() => target.sql('SELECT count(*) FROM users WHERE name IN (SELECT team FROM users)'));
  expect(plans.map(pullsRows)).toEqual([true]);
});

citusTest.each([
  ['upsert', {}],
  ['overwrite', {}],
  ['upsert-soft-delete', { skip_unchanged: false }],
  ['scd2', { hard_delete: true, missing_fields: 'keep', history: { hard_deletes: 'invalidate' } }],
])('no row passes through the coordinator under %s', async (method, settings) => {
  const target = freshTarget({ load_method: method, pipeline: 'default', ...settings });
  const holding = { full_refresh: true, require_confirmation: true };
  const gone = { id: 5, _sdc_deleted_at: WEDNESDAY };
  await target.load(users.refresh(1, crowd()), { at: MONDAY });
  const plans = await explainAll(async () => {
    await target.load(users.records(crowd().slice(2)), { at: TUESDAY, settings: holding });
    await target.load(users.records([user(1, 'b'), { id: 3 }, gone]), { at: WEDNESDAY });
    await target.load(users.refresh(2, crowd().slice(9)), { at: THURSDAY });
  });
  expect(plans.length).toBeGreaterThan(10);
  expect(plans.filter(pullsRows)).toEqual([]);
});
