// Random stories of loads, once with every shortcut taken from the first row and once with none.
// SHORTCUT_STORIES and SHORTCUT_SEED ask for more, or others.
import fc from 'fast-check';
import { SHORTCUT_NAMES } from '../../src/config/shortcuts.js';
import { serverTest } from '../support/database.js';
import { onCitus } from '../support/distribution.js';
import { dateTime, integer, state, stream, text } from '../support/singer.js';
import { failure, freshTarget } from '../support/target.js';

const STORIES = Number(process.env.SHORTCUT_STORIES ?? 1);
const SEED = Number(process.env.SHORTCUT_SEED ?? 1);
const TIMEOUT = (onCitus ? 180_000 : 60_000) * STORIES;

const MODES = {
  'upsert-soft-delete': {},
  hard_delete: { hard_delete: true },
  upsert: { load_method: 'upsert' },
  overwrite: { load_method: 'overwrite' },
  'append-only': { load_method: 'append-only' },
  'scd2, new_record': { load_method: 'scd2', hard_delete: true },
  'scd2, invalidate': { load_method: 'scd2', history: { hard_deletes: 'invalidate', updated_at: 'seen' } },
  'scd2, ignore': { load_method: 'scd2', history: { hard_deletes: 'ignore', check_cols: ['name'] } },
};

const NAMES = ['first', 'second', 'log_based', 'keyless'];
const FIELDS = { id: integer, name: text, seen: dateTime };
const STREAMS = NAMES.map((name) =>
  stream(name, name === 'log_based' ? { ...FIELDS, _sdc_deleted_at: dateTime } : FIELDS, {
    key: name === 'keyless' ? [] : ['id'],
  }),
);
const KEYS = 12;
const dayOf = (day) => `2025-06-${String(day + 10)}T00:00:00+00:00`;

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const rarely = (arbitrary) => weighted([3, fc.constant(undefined)], [1, arbitrary]);
const id = fc.noBias(fc.integer({ min: 1, max: KEYS }));
const edit = fc.record({
  id,
  kind: fc.constantFrom('change', 'change', 'gone', 'late', 'delete', 'refused', 'invalid', 'partial'),
});
const extract = fc.record({
  edits: fc.array(edit, { maxLength: 4 }),
  changesAll: weighted([4, fc.constant(false)], [1, fc.constant(true)]),
  reversed: fc.boolean(),
  isFull: weighted([3, fc.constant(true)], [1, fc.constant(false)]),
  byHand: rarely(fc.record({ id, kind: fc.constantFrom('edit', 'remove', 'edit version', 'remove versions') })),
});
const story = fc.record({
  batchSize: fc.constantFrom(5, 1000),
  days: fc.array(fc.tuple(...NAMES.map(() => extract)), { minLength: 4, maxLength: 4 }),
});

/** The records of one day. `source` is what the stream has, and changes with them. */
function recordsOf(source, { edits, changesAll, reversed }, day) {
  const changed = (id) => ({ id, name: `day ${day}`, seen: dayOf(day) });
  if (day === 0 || changesAll) for (let id = 1; id <= KEYS; id++) source.set(id, changed(id));
  const extras = [];
  for (const { id, kind } of edits) {
    if (kind === 'change') source.set(id, changed(id));
    if (kind === 'gone' || kind === 'delete') source.delete(id);
    if (kind === 'delete') extras.push({ id, _sdc_deleted_at: dayOf(day) });
    if (kind === 'late') extras.push({ id, name: 'late', seen: dayOf(0) });
    if (kind === 'refused' && day > 0) extras.push({ id, name: 'refused', seen: dayOf(day) });
    if (kind === 'invalid') extras.push({ id, name: 7 });
    if (kind === 'partial') extras.push({ id, seen: dayOf(day) });
  }
  const rows = [...source.values()];
  return [...(reversed ? rows.reverse() : rows), ...extras];
}

function statementsByHand(table, { id, kind }, hasHistory) {
  if (kind === 'edit') return [`UPDATE ${table} SET name = 'by hand' WHERE id = ${id}`];
  if (kind === 'remove') return [`DELETE FROM ${table} WHERE id = ${id}`];
  if (!hasHistory) return [];
  if (kind === 'remove versions') return [`DELETE FROM ${table}__history WHERE id = ${id}`];
  return [`UPDATE ${table}__history SET name = 'by hand' WHERE id = ${id} AND _sdc_valid_to IS NULL`];
}

/** Everything that can be seen after each load of the story. */
async function play({ batchSize, days }, mode, threshold) {
  const target = freshTarget({ ...mode, batch_size_rows: batchSize, on_invalid_record: 'reject' });
  const env = { SCD_SHORTCUTS: SHORTCUT_NAMES.map((name) => `${name}=${threshold}`).join() };
  const hasHistory = (name) => mode.load_method === 'scd2' && name !== 'keyless';
  const tables = NAMES.flatMap((name) => (hasHistory(name) ? [name, `${name}__history`] : [name]));
  const sources = NAMES.map(() => new Map());
  const seen = [];
  for (const [day, extracts] of days.entries()) {
    const byHand = extracts.flatMap((each, i) =>
      day > 0 && each.byHand ? statementsByHand(NAMES[i], each.byHand, hasHistory(NAMES[i])) : [],
    );
    const checks = day === 1 ? NAMES.map((name) => `ALTER TABLE ${name} ADD CHECK (name <> 'refused')`) : [];
    if (byHand.length + checks.length > 0) await target.sql(...checks, ...byHand);

    const messages = extracts.flatMap((each, i) => {
      const records = recordsOf(sources[i], each, day);
      return [
        ...(each.isFull ? STREAMS[i].refresh(day + 1, records) : STREAMS[i].records(records)),
        state({ bookmarks: {} }),
      ];
    });
    const { streams, state: last } = await target.load(messages, { env, at: dayOf(day) });
    const stored = [];
    for (const table of tables) stored.push((await target.rows(table)).map((row) => JSON.stringify(row)).sort());
    // On Citus a reason names the shard, by a number.
    const reason = `regexp_replace(reason, '_\\d{6,}"', '"', 'g')`;
    const rejects = await target.sql(`SELECT stream, line_number, ${reason}, times FROM rejects ORDER BY 1, 2, line`);
    seen.push({ streams: streams.map((summary) => ({ ...summary, table: undefined })), last, stored, rejects });
  }
  return seen;
}

// A story connects many times, and PGlite starts afresh for each.
describe.each(Object.entries(MODES).map((entry, index) => [...entry, index]))('%s', (_, mode, index) => {
  serverTest(
    'loads give the same tables and counts with shortcuts as without',
    async () => {
      const sameEitherWay = async (told) =>
        expect(await play(told, mode, 0)).toStrictEqual(await play(told, mode, 'off'));
      await fc.assert(fc.asyncProperty(story, sameEitherWay), {
        numRuns: STORIES,
        seed: SEED * 100 + index,
        endOnFailure: true,
      });
    },
    TIMEOUT,
  );
});

test('a misspelt shortcut is refused', async () => {
  const error = await failure(freshTarget().load([], { env: { SCD_SHORTCUTS: 'fingerprint=off' } }));

  expect(error).toMatchObject({ exitCode: 2, message: expect.stringContaining('fingerprint=off') });
});
