// Work on one run or one record must not read the rest of the history. Postgres counts the rows that it reads.
import { takeMark } from '../../src/bookkeeping/registry.js';
import { findLoggedRun } from '../../src/bookkeeping/run-writes.js';
import { findTableAndHistory } from '../../src/history/history.js';
import { acrossMarks, diffQuery } from '../../src/history/read/diff.js';
import { readFeed } from '../../src/history/read/feed.js';
import { planUndo, undoTable } from '../../src/history/undo/undo-table.js';
import { spliceLateRecords } from '../../src/history/write/splice.js';
import { sql } from '../../src/postgres/sql.js';
import { serverTest } from '../support/database.js';
import { span } from '../support/singer.js';
import { MONDAY, TUESDAY } from '../support/target.js';
import { HistoryTarget, MODES, timed } from './support.js';

/** The rows of the table and its history that this session has read, and not yet reported. */
async function rowsRead(db, schema) {
  const { rows } = await db.query(sql`
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::integer AS count FROM pg_class
    WHERE relnamespace = ${schema}::regnamespace`);
  return rows[0].count;
}

serverTest.each(MODES)('under %s diff --run, changes and undo read only what a run changed', async (hard_deletes) => {
  const target = Object.assign(new HistoryTarget({ hard_deletes }), { distributes: false });
  await target.load(timed.records(span(1, 40_000).map((id) => ({ id, name: 'x' }))), { at: MONDAY });
  await target.sql('ANALYZE users, users__history');
  const change = (id) => (id % 2 ? { id, name: 'y' } : { id, _sdc_deleted_at: TUESDAY });
  await target.load(timed.records(span(1, 60).map(change)), { at: TUESDAY });

  await target.connected(async (db, entry) => {
    const request = { timeField: 'at', deletedField: 'deleted', afterRun: 1 };
    await readFeed(db, entry, request, async (pages) => {
      const entries = [];
      for await (const { rows } of pages) entries.push(...rows);
      expect(entries).toHaveLength(hard_deletes === 'ignore' ? 30 : 60);
      expect(await rowsRead(db, target.schema)).toBeLessThan(60 * 50);
    });
    await db.transaction(async (tx) => {
      const { history } = await findTableAndHistory(tx, entry);
      expect((await tx.text(diffQuery(history, acrossMarks(history, [2])))).rows.length).toBeGreaterThan(1);
      const plan = await planUndo(tx, entry, { number: 2, logged: await findLoggedRun(tx, 2), deletesOnly: false });
      expect(await undoTable(tx, plan, await takeMark(tx, entry.id))).toMatchObject({ reverted: 30, restored: 30 });
      expect(await rowsRead(tx, target.schema)).toBeLessThan(60 * 50);
    });
  });
});

serverTest('a late record reads only the versions next to it', async () => {
  const target = Object.assign(new HistoryTarget({ updated_at: 'updated_at' }), { distributes: false });
  const change = (minute) => ({
    id: 1,
    name: `n${minute}`,
    updated_at: new Date(Date.UTC(2025, 0, 1, 0, minute)).toISOString(),
  });
  await target.load(timed.records(span(1, 400).toReversed().map(change)), { at: MONDAY });
  expect(await target.broken()).toStrictEqual({});

  await target.connected((db, entry) =>
    db.transaction(async (tx) => {
      const { history } = await findTableAndHistory(tx, entry);
      const record = sql`(SELECT 1::bigint AS c0, 'late' AS c1, '2025-01-01 03:20:30+00'::timestamptz AS c2)`;
      const written = await tx.together(spliceLateRecords(history, record, 2, false));
      expect(written.map(({ count }) => count)).toStrictEqual([1, 1]);
      expect(await rowsRead(tx, target.schema)).toBeLessThan(40);
    }),
  );
});
