import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import type { TableEntry } from '../../bookkeeping/registry.js';
import { anyDiffers, nameList, named, sameKey } from '../../tables/table.js';
import { type History, findTableAndHistory } from '../history.js';
import { inSnapshot } from './snapshot.js';
import { precedesGap, withSuccessors } from '../successors.js';

interface Finding {
  invariant: string;
  /** How many versions, keys or rows break it. */
  violations: number;
}

function checks(history: History, hasTable: boolean): Map<string, Sql> {
  const { ref, table, mode } = history;
  const [v, stored] = [history.version('v'), named('stored')];
  const versions = (where: Sql) => sql`SELECT count(*) FROM ${withSuccessors(history)} AS v WHERE ${where}`;
  const rows = (where: Sql) => sql`
    SELECT count(*) FROM ${table.ref} AS stored
    LEFT JOIN ${ref} AS v ON ${sameKey(table, stored, v.value)} AND ${v.isLive}
    WHERE ${where}`;
  const isStamped = sql`${stored(table.deletedAt)} IS NOT NULL`;

  const all = new Map([
    [
      'at most one open version per key',
      sql`
        SELECT count(*) FROM (
          SELECT ${nameList(table.key)} FROM ${ref} AS v WHERE ${v.isOpen} GROUP BY ${nameList(table.key)} HAVING count(*) > 1
        ) AS keys`,
    ],
    ['no versions overlap', versions(sql`_sdc_next_from < coalesce(${v.closedAt}, 'infinity')`)],
    ['no interval runs backwards', sql`SELECT count(*) FROM ${ref} AS v WHERE ${v.to} < ${v.from}`],
    mode === 'new_record'
      ? ['no gap under new_record', versions(precedesGap(v))]
      : [`no tombstone under ${mode}`, sql`SELECT count(*) FROM ${ref} AS v WHERE ${v.isTombstone}`],
  ]);
  if (!hasTable) return all;
  const disagrees = sql`(${v.from} IS NULL OR ${anyDiffers(history.tracked, stored, v.value)})`;
  all.set('a live row agrees with its open version', rows(sql`NOT ${isStamped} AND ${disagrees}`));
  if (mode !== 'ignore')
    all.set('a deleted row has no live version', rows(sql`${isStamped} AND ${v.from} IS NOT NULL`));
  return all;
}

/** None if the table has no history, or if both it and its history are gone. */
export function verifyHistory(db: Database, found: TableEntry): Promise<Finding[]> {
  return inSnapshot(db, found, async (entry) => {
    const { history, relation } = await findTableAndHistory(db, entry);
    if (!history) return entry.history && relation ? [{ invariant: 'the history table exists', violations: 1 }] : [];
    const all = checks(history, relation !== undefined);
    const results = await db.together([...all.values()]);
    return [...all.keys()].map((invariant, i) => ({ invariant, violations: results[i]!.rows[0]!.count as number }));
  });
}
