import { integer, state, stream, text, toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';
import { resolveSettings } from '../../src/config/resolve.js';
import { silentLog } from '../../src/common/log.js';
import { readStatus } from '../../src/pipeline/status.js';
import { withDatabase } from '../../src/postgres/database.js';
import { finalize } from '../../src/refresh/finalize.js';

export const plants = stream('plants', { id: integer, name: text });
export const plant = (id) => ({ id, name: `plant ${id}` });

/** An extract that says nothing of whether it is whole, or finished. */
export const plain = (ids) => plants.records(ids.map(plant));
export const closed = (version, ids) => plants.refresh(version, ids.map(plant));
export const bookmark = (name, value) => state({ bookmarks: { [name]: value } });

export const without = (ids, ...gone) => ids.filter((id) => !gone.includes(id));

/** A target whose first load had these ids. */
export async function loadedTarget(ids, settings) {
  const target = freshTarget(settings);
  await target.load(closed(1, ids));
  return target;
}

export async function stamped(target, table = 'plants') {
  const rows = await target.sql(`SELECT id FROM ${table} WHERE _sdc_deleted_at IS NOT NULL ORDER BY id`);
  return rows.map(([id]) => Number(id));
}

/** Input that sends the messages and then fails, as under `run`. */
export async function* crashing(messages) {
  yield toText(messages);
  throw new Error('the tap crashed');
}

/** Input that is sent piece by piece. `send` resolves once the load asks for more. */
export function openInput() {
  let [give, asked] = [];
  let next = new Promise((resolve) => (give = resolve));
  async function* pieces() {
    for (let piece; (piece = await next) !== undefined; asked()) {
      next = new Promise((resolve) => (give = resolve));
      yield piece;
    }
  }
  return Object.assign(pieces(), {
    send(messages) {
      give(toText(messages));
      return new Promise((resolve) => (asked = resolve));
    },
    end: () => give(undefined),
  });
}

/** Starts a load, and resolves once the messages are committed. `finish` sends the rest and gives the summary. */
export async function loadInProgress(target, messages, options) {
  const input = openInput();
  let onState;
  const committed = new Promise((resolve) => (onState = resolve));
  const result = target.load(input, { onState, ...options });
  void input.send([...messages, state({ paused: true })]);
  await Promise.race([committed, result]);
  return {
    result,
    async finish(rest = []) {
      await input.send(rest);
      input.end();
      return result;
    },
  };
}

function using(target, work) {
  const settings = resolveSettings(target.config(), { env: {}, log: silentLog, hasConfig: true });
  return withDatabase(settings, { log: silentLog, access: 'use' }, work);
}

export const statusOf = (target) => using(target, readStatus);

export const finalized = (target, options) =>
  using(target, (db) => finalize(db, { pipeline: 'default', force: false, dryRun: false, ...options }));
