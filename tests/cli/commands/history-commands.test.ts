import stringWidth from 'string-width';
import { ADA, BOB, CY, HistoryTarget, loadDeleteAndReturn, tombstone, users, version } from '../../history/support.js';
import { integer, number, stream, text } from '../../support/singer.js';
import { MONDAY, TUESDAY, WEDNESDAY } from '../../support/target.js';

const DAYS = [MONDAY, TUESDAY, WEDNESDAY];
const [MON, TUE, WED] = DAYS.map((day) => day.replace('+00:00', 'Z'));

async function loaded(history) {
  const target = new HistoryTarget(history);
  await loadDeleteAndReturn(target, DAYS);
  return target;
}

const refusal = (text) => ({ code: 2, stdout: '', stderr: expect.stringContaining(text) });

let shared;
beforeAll(async () => {
  shared = await loaded();
});

describe('history', () => {
  test('it prints each version with its event and what changed', async () => {
    expect(await shared.printed(['history', 'users', '--key', 'id=1'])).toStrictEqual([
      { ...version(ADA, MON, TUE), _sdc_event: 'inserted', _sdc_changed: ['name'] },
      { ...tombstone(ADA, TUE, WED), _sdc_event: 'deleted', _sdc_changed: [] },
      { ...version(ADA, WED), _sdc_event: 'returned', _sdc_changed: [] },
    ]);
  });

  test('as a table it shows gaps as deletes, where long values differ, and no change of spelling', async () => {
    const target = new HistoryTarget({ hard_deletes: 'invalidate' });
    const notes = stream('users', { id: integer, note: text, price: number });
    const row = (end, price) => `{"id":1,"note":"${'long '.repeat(20)}${end}","price":${price}}`;
    await target.load(notes.records([row('a', '1.0'), row('b\\u001b', '1.00')]), { at: MONDAY });
    await target.load(notes.refresh(1, [{ id: 2 }]), { at: TUESDAY });
    const { stdout } = await target.command(['history', 'users', '--key', 'id=1', '--format', 'table']);
    const cells = stdout.match(/^│.*/gm).map((line) => line.split(/ *│ ?/).slice(1, -1));
    expect(cells.slice(1)).toStrictEqual([
      [MON, 'inserted', 'note:'],
      ['', '', `    "${'long '.repeat(15)}l…`],
      ['', '', 'price: 1.0'],
      [MON, 'updated', 'note:'],
      ['', '', '    …ng long a"'],
      ['', '', '  → …ng long b\\u001b"'],
      [TUE, 'deleted', ''],
    ]);
  });

  test('as a table it keeps wide and escaped characters within the line', async () => {
    const target = new HistoryTarget();
    await target.load(users.records(['印', '🎉', '\u202e'].map((it) => ({ id: 1, name: it.repeat(45) }))));
    const { stdout } = await target.command(['history', 'users', '--key', 'id=1', '--format', 'table']);
    expect(Math.max(...stdout.split('\n').map(stringWidth))).toBeLessThanOrEqual(120);
  });

  test('it says when a key has no versions', async () => {
    expect(await shared.command(['history', 'users', '--key', 'id=9'])).toStrictEqual({
      code: 0,
      stdout: '',
      stderr: expect.stringContaining('no history for that key'),
    });
  });

  test('it needs the whole key and nothing else', async () => {
    expect(await shared.command(['history', 'users', '--key', 'name=Ada'])).toStrictEqual(refusal('--key id=VALUE'));
  });
});

describe('as-of', () => {
  test.each([
    ['2025-06-03T01:59:59.999999+02:00', [ADA, BOB, CY]],
    ['2025-06-03', [BOB]],
  ])('at %s it prints the rows that were live', async (time, rows) => {
    expect(await shared.printed(['as-of', 'users', time])).toStrictEqual(rows);
  });

  test('its CSV keeps text from running as a formula, and tells NULL from the empty string', async () => {
    const target = new HistoryTarget({ valid_to_current: '9999-12-31' });
    const names = ['=1+1', '@a', '-2', 'a,"b"\nc', '', null];
    await target.load(users.records(names.map((name, i) => ({ id: i - 1, name }))), { at: MONDAY });
    const { stdout } = await target.command(['as-of', 'users', '9999-12-31', '--format', 'csv']);
    expect(stdout).toBe(`id,name\n-1,'=1+1\n0,'@a\n1,'-2\n2,"a,""b""\nc"\n3,""\n4,\n`);
  });

  test('a time that is not ISO 8601 is refused', async () => {
    expect(await shared.command(['as-of', 'users', 'yesterday'])).toStrictEqual(refusal('ISO 8601'));
  });
});

describe('changes', () => {
  test('only a delete has the field that marks one, and the cursor goes to stderr', async () => {
    const { stdout, stderr } = await shared.command(['changes', 'users', '--after-run', '1', '--time-field', 'day']);
    expect(stdout.trim().split('\n').map(JSON.parse)).toStrictEqual([
      { ...ADA, day: TUE, deleted: true },
      { ...CY, day: TUE, deleted: true },
      { ...ADA, day: WED },
    ]);
    expect(stderr).toContain('--after-run 3');
    expect(stderr).not.toContain('will miss changes');
  });

  test('a cursor that is ahead of every run gets a warning', async () => {
    expect(await shared.command(['changes', 'users', '--after-run', '4'])).toStrictEqual({
      code: 0,
      stdout: '',
      stderr: expect.stringContaining('will miss changes'),
    });
  });

  test.each(['--time-field', '--deleted-field'])('%s may not name a data column', async (flag) => {
    expect(await shared.command(['changes', 'users', flag, 'name'])).toStrictEqual(refusal(flag));
  });
});

test('migrate counts in a dry run what it then does', async () => {
  const target = await loaded();
  const before = await target.versions();
  const migrate = (...flags) => target.printed(['migrate', 'users', '--hard-deletes', 'ignore', ...flags]);
  const counts = { tombstones_added: 0, tombstones_removed: 2, versions_closed: 0, versions_reopened: 1 };
  const report = [{ table: `${target.schema}.users`, from: 'new_record', to: 'ignore', ...counts }];
  expect(await migrate('--dry-run')).toStrictEqual(report);
  expect(await target.versions()).toStrictEqual(before);
  expect(await migrate()).toStrictEqual(report);
  expect(await target.versions()).toStrictEqual([
    version(ADA, MONDAY, TUESDAY),
    version(ADA, WEDNESDAY),
    version(BOB, MONDAY),
    version(CY, MONDAY),
  ]);
});

test('verify exits 0, and then 1 with the name of the invariant that was broken', async () => {
  const target = await loaded();
  expect(await target.command(['verify'])).toMatchObject({ code: 0 });
  await target.sql('DELETE FROM users__history WHERE _sdc_is_deleted');
  expect(await target.command(['verify', 'users'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Broken: no gap under new_record in ${target.schema}.users.`),
  });
});
