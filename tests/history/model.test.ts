// Random stories of loads and migrations, against the model. MODEL_STORIES and MODEL_SEED ask for more, or others.
// They need a server: a story connects dozens of times, and PGlite starts afresh for each.
import fc from 'fast-check';
import { serverTest } from '../support/database.js';
import { dateTime, integer, stream, text, toText } from '../support/singer.js';
import { FIELDS, Model } from './model.js';
import { HistoryTarget, MODES, version } from './support.js';

const STORIES = Number(process.env.MODEL_STORIES ?? 8);
const SEED = Number(process.env.MODEL_SEED ?? 1);
const TIMEOUT = 60_000 + STORIES * 20_000;

/** Times lie on a coarse grid, so that they often meet. Four ticks are a day. */
const TICK = 6 * 60 * 60 * 1000;
const START = Date.parse('2025-06-01T00:00:00Z');
const FAR_END = '9999-12-31T00:00:00+00:00';
const iso = (time) => (time === null ? null : new Date(time).toISOString().replace('.000Z', '+00:00'));
const printed = (time) => iso(time)?.replace('T', ' ').slice(0, -3) ?? null;

const users = stream('users', { id: integer, a: text, b: text, updated_at: dateTime, _sdc_deleted_at: dateTime });

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const sometimes = (arbitrary) => weighted([4, arbitrary], [1, fc.constant(undefined)]);
const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const listOf = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength, size: 'max' });

const value = fc.constantFrom('x', 'y', null);
const ticksAhead = weighted([12, between(-7, 1)], [1, fc.constantFrom(3, 4, 5, 40)]);
const fields = {
  id: between(1, 6),
  a: sometimes(value),
  b: sometimes(value),
  updated_at: weighted([12, ticksAhead], [1, fc.constantFrom(null, undefined)]),
};
const record = weighted(
  [10, fc.record(fields)],
  [1, fc.record({ ...fields, _sdc_deleted_at: ticksAhead })],
  [1, fc.record({ id: fields.id, _sdc_deleted_at: ticksAhead })],
);
const tracked = fc.constantFrom(FIELDS, ['a'], ['a', 'b'], ['b', 'updated_at']);
const run = {
  wait: between(0, 4),
  ending: fc.constantFrom('incremental', 'full', 'crashed'),
  batchSize: fc.constantFrom(1, 3, 1000, 1000),
};
const step = weighted(
  [7, fc.record({ ...run, records: listOf(record, 1, 24) })],
  [2, fc.record({ ...run, replay: fc.nat(5) })],
  [2, fc.record({ migrate: fc.constantFrom(...MODES) })],
  [1, fc.record({ tracked })],
);
const story = fc.record({
  rules: fc.record({
    mode: fc.constantFrom(...MODES),
    tracked,
    byUpdatedAt: fc.constantFrom(true, true, true, false),
    keepsOmitted: fc.boolean(),
    removes: fc.constantFrom(false, false, true),
  }),
  openEnd: fc.constantFrom(null, FAR_END),
  skipsUnchanged: fc.constantFrom(true, true, false),
  isBulky: fc.constantFrom(false, false, false, true),
  steps: listOf(step, 4, 9),
});

/** With its times counted from `now`, and without the fields that it omits. */
function placed(fieldsOfRecord, now) {
  const given = Object.entries(fieldsOfRecord).filter(([, content]) => content !== undefined);
  const isTime = (name, content) => name.endsWith('_at') && content !== null;
  return Object.fromEntries(given.map(([name, it]) => [name, isTime(name, it) ? now + it * TICK : it]));
}

const withIsoTimes = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, it]) => [name, name.endsWith('_at') ? iso(it) : it]));

/** One story, told to both the database and the model. */
class Telling {
  target = new HistoryTarget();
  follow = this.target.follower();
  followed = [];
  loads = [];
  now = START;

  constructor(public story) {
    this.model = new Model(story.rules);
  }

  async take(next) {
    if (next.tracked) {
      this.model.rules = { ...this.model.rules, tracked: next.tracked };
      return;
    }
    if (next.records) {
      this.now += next.wait * TICK;
      await this.load({ ...next, records: next.records.map((each) => placed(each, this.now)) });
    } else if (this.loads.length === 0) {
      return;
    } else if (next.migrate) {
      this.model.migrate(next.migrate);
      await this.target.migrate(next.migrate);
    } else {
      this.now += next.wait * TICK;
      await this.load({ ...next, records: this.loads[next.replay % this.loads.length] });
    }
    await this.compare();
  }

  async load({ records, ending, batchSize }) {
    const { model, story: told } = this;
    const { mode, tracked: columns, byUpdatedAt, keepsOmitted } = model.rules;
    model.rules = { ...model.rules, removes: told.rules.removes && mode !== 'ignore' };
    const settings = {
      batch_size_rows: batchSize,
      hard_delete: model.rules.removes,
      missing_fields: keepsOmitted ? 'keep' : 'null',
      skip_unchanged: told.skipsUnchanged,
      history: {
        hard_deletes: mode,
        check_cols: columns,
        ...(byUpdatedAt && { updated_at: 'updated_at' }),
        ...(told.openEnd && { valid_to_current: told.openEnd }),
      },
    };
    const lines = records.map((each) => JSON.stringify(withIsoTimes(each)));
    // Fingerprints are kept only for a large input.
    if (told.isBulky) lines[0] = `{${' '.repeat(2_100_000)}${lines[0].slice(1)}`;
    const number = this.loads.push(records);
    const input = toText(ending === 'incremental' ? users.records(lines) : users.refresh(number, lines));
    const loading = this.target.load(ending === 'crashed' ? input.slice(0, -5) : input, {
      settings,
      at: iso(this.now),
    });
    if (ending === 'crashed') await expect(loading).rejects.toMatchObject({ exitCode: 3 });
    else await loading;
    model.load(records, this.now, ending === 'full');
  }

  async compare() {
    const { target, model } = this;
    expect(await target.versions()).toStrictEqual(
      model.versions.map(({ id, values, from, to, isTombstone, revision }) => ({
        ...version({ id, ...withIsoTimes(values) }, iso(from), iso(to) ?? this.story.openEnd, revision),
        _sdc_is_deleted: isTombstone,
      })),
    );
    expect(await target.rows('users')).toStrictEqual(model.rows.map(withIsoTimes));
    expect(await target.broken()).toStrictEqual({});
    this.followed.push(...(await this.follow()));
  }

  async compareFeeds() {
    const expected = this.model.feed.map(({ id, values: { a, b, updated_at }, from, isTombstone }) => {
      return [String(id), a, b, printed(updated_at), printed(from), isTombstone ? 't' : null];
    });
    expect((await this.target.feed()).entries).toStrictEqual(expected);
    const versionsIn = (entries) => entries.flatMap((entry) => (entry.at(-1) ? [] : JSON.stringify(entry))).toSorted();
    expect(versionsIn(this.followed)).toStrictEqual(versionsIn(expected));
  }
}

serverTest(
  'the table, its history and its feed are those of the model after every step',
  async () => {
    const property = fc.asyncProperty(story, async (told) => {
      const telling = new Telling(told);
      for (const next of told.steps) await telling.take(next);
      if (telling.loads.length > 0) await telling.compareFeeds();
    });
    await fc.assert(property, { numRuns: STORIES, seed: SEED, endOnFailure: true, includeErrorInReport: true });
  },
  TIMEOUT,
);

serverTest(
  'a replay from any point adds no version to keys whose updated_at always rises',
  async () => {
    const rising = fc.record({ id: between(1, 4), a: sometimes(value), b: sometimes(value) });
    const property = fc.asyncProperty(story, listOf(rising, 12, 30), fc.nat(11), async (told, changes, from) => {
      const telling = new Telling({ ...told, isBulky: false, rules: { ...told.rules, byUpdatedAt: true } });
      const records = changes.map((change, i) => placed({ ...change, updated_at: i - changes.length }, START));
      const load = (some, ending = 'incremental') => telling.load({ records: some, ending, batchSize: 1000 });
      // Rows that a refresh drops, and that then return, get versions that start later than their updated_at.
      await load(records.slice(0, 5));
      await load(records.slice(5, 6), 'full');
      await load(records.slice(6));
      const before = await telling.target.versions();
      const lastKeys = new Set(records.slice(5).map(({ id }) => id));
      await load(records.slice(from).filter(({ id }) => lastKeys.has(id)));
      expect(await telling.target.versions()).toStrictEqual(before);
    });
    const numRuns = Math.ceil(STORIES / 2);
    await fc.assert(property, { numRuns, seed: SEED, endOnFailure: true, includeErrorInReport: true });
  },
  TIMEOUT,
);
