// A command that changes what was loaded. Whatever befalls it, it must do all of its work or none.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { erase, importHistory, undo } from '../../dist/index.js';
import { digests } from '../observe.js';

/** A dbt snapshot of the orders, from the month before the first load. */
const SNAPSHOT = `
  CREATE SCHEMA snapshots AUTHORIZATION loader;
  CREATE TABLE snapshots.orders AS
  SELECT id, region, 'draft ' || week AS note, amount, updated_at, date '2025-05-01' + interval '1 week' * week AS dbt_valid_from,
    CASE WHEN week < 2 THEN date '2025-05-08' + interval '1 week' * week END AS dbt_valid_to
  FROM orders, generate_series(0, 2) AS week WHERE id % 3 = 0;
  ALTER TABLE snapshots.orders OWNER TO loader`;

/** `args` are for the command, and `call` is the same through the API. */
export const COMMANDS = {
  /** The second of the template's two loads. */
  undo: { args: ['undo', '2', '--yes'], call: [undo, { run: 2 }] },
  'import-history': {
    setUp: SNAPSHOT,
    args: ['import-history', 'orders', '--from', 'snapshots.orders', '--time-zone', 'UTC'],
    call: [importHistory, { table: 'orders', from: 'snapshots.orders', timeZone: 'UTC' }],
  },
  erase: {
    settings: { streams: { refunds: { belongs_to: { orders: 'id' } } } },
    args: ['erase', 'orders', '--where', 'region=r3', '--yes'],
    call: [erase, { tables: ['orders'], where: { region: 'r3' } }],
  },
};

export function commandStory({ setUp, args, call }) {
  async function act(job) {
    const { code, stderr } = await job.command(args);
    return { code, loadCode: code, states: [], log: stderr };
  }
  return {
    act,
    actAgain: (job) => job.call(...call),
    result: digests,
    setUp: (lab, database) => setUp && lab.query(database, setUp),

    async check({ lab, database, outcomes, reference }) {
      if (!reference) return;
      assert.notDeepEqual(
        reference.result,
        reference.before,
        'The command changes nothing, so the round shows nothing',
      );
      const found = await digests(lab, database);
      const possible = outcomes.some(({ code }) => code === 0)
        ? [reference.result]
        : [reference.before, reference.result];
      assert(
        possible.some((tables) => isDeepStrictEqual(found, tables)),
        'The command did only a part of its work',
      );
    },
  };
}
