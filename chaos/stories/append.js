// Today's load where rows are appended: under append-only, or in streams with no key.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { storedRows } from '../observe.js';
import { TAPS } from '../plan.js';
import { STREAMS, TODAY } from '../source.js';
import { loadStory } from './load.js';

const valuesOf = ({ id, region, note, amount, updated_at }) => JSON.stringify([id, region, note, amount, updated_at]);
const liveValues = (rows) => rows.filter((row) => row._sdc_deleted_at === null).map(valuesOf);
const digestOf = (values) =>
  `${values.length} rows, ${createHash('md5').update(values.toSorted().join()).digest('hex')}`;

export const appendStory = {
  act: loadStory.act,
  actAgain: loadStory.actAgain,

  /** Appends are at-least-once, but a refresh with no key ends with each of the source's rows once. */
  async result(lab, database, { method }) {
    const tables = (await storedRows(lab, database)).map(liveValues);
    const counted = (values) => (method === 'append-only' ? [...new Set(values)] : values);
    return Object.fromEntries(tables.map((values, index) => [STREAMS[index].name, digestOf(counted(values))]));
  },

  async check({ lab, database, scenario, outcomes }) {
    const stored = await storedRows(lab, database);
    const days = scenario.firstLoad ? [] : [0, 1];
    for (const [index, { name, rows, first }] of lab.extract(TODAY, TAPS[scenario.tap].closes).streams.entries()) {
      const live = new Set(liveValues(stored[index]));
      const earlier = days.map((day) => new Set(lab.extract(day).streams[index].rows.map(valuesOf)));
      const records = Math.max(...outcomes.map(({ states }) => states.at(-1)?.records ?? 0));
      const due = rows.map(valuesOf).filter((values, i) => first + i < records || earlier.at(-1)?.has(values));
      assert(
        due.every((values) => live.has(values)),
        `${name} lacks a row that it had, or that came before the last STATE`,
      );

      const sent = [new Set(rows.map(valuesOf)), ...earlier];
      assert(
        [...live].every((values) => sent.some((day) => day.has(values))),
        `${name} has values that no record had`,
      );

      if (scenario.method !== 'no key') continue;
      const copies = liveValues(stored[index]).length - live.size;
      assert(copies === 0, `${name} has ${copies} second copies, which a refresh must not add`);
    }
  },
};
