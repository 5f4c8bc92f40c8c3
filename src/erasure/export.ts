// `export`: all that is stored of one person. It changes nothing and locks no table.
import { rejectsAsJson } from '../bookkeeping/rejects.js';
import { findColumn } from '../postgres/catalog.js';
import { pages } from '../postgres/cursor.js';
import type { Database } from '../postgres/database.js';
import type { TextResult } from '../postgres/results.js';
import { type Sql, sql } from '../postgres/sql.js';
import { DELETED_AT, METADATA_TYPES } from '../schema/sdc-columns.js';
import { label } from '../tables/names.js';
import { valueList } from '../tables/table.js';
import { withRollback } from '../postgres/rollback.js';
import type { Member } from './family.js';
import { findPeople } from './search/by-hash.js';
import type { Condition } from './search/filter.js';
import type { Selection } from './search/selection.js';
import type { Store } from './stores.js';

/** The person's rows of a store, as a subquery. */
function theirRows(selection: Selection, store: Store): Sql {
  const conditions = selection.conditionsFor(store);
  const queries = (conditions.length > 0 ? conditions : [sql`false`]).map(
    (where) => sql`SELECT * FROM ${store.ref} AS stored WHERE ${where}`,
  );
  return sql`(${sql.join(queries, ' UNION ALL ')})`;
}

/** Whether the row `stored` has a value that no version has, as in a column that history does not track. */
function saysMore(selection: Selection, rows: Store, history: Store): Sql {
  const names = rows.relation.columns
    .map(({ name }) => name)
    .filter((name) => name !== DELETED_AT && !METADATA_TYPES.has(name));
  const inBoth = sql.join(
    names.filter((name) => findColumn(history.relation, name)).map((name) => sql`stored.${sql.id(name)}`),
  );
  const values = sql`to_jsonb(ROW(${inBoth}))`;
  return sql.or([
    sql`${values} NOT IN (SELECT ${values} FROM ${theirRows(selection, history)} AS stored)`,
    ...names
      .filter((name) => !findColumn(history.relation, name))
      .map((name) => sql`stored.${sql.id(name)} IS NOT NULL`),
  ]);
}

/** Every version in order, and then each current row that is not the same as one of them. */
function queriesFor(selection: Selection): Sql[] {
  const { entry, table, stores } = selection.member;
  const history = stores.find(({ versions }) => versions);
  return stores.toReversed().map((store) => {
    const order = [
      ...(table.key.length > 0 ? [valueList(table.key, store.value)] : []),
      ...(store.versions?.position('stored') ?? []),
    ];
    return sql`
      SELECT ${label(entry)}::text AS "table", to_jsonb(stored.*) AS "row" FROM ${theirRows(selection, store)} AS stored
      WHERE ${history && store !== history ? saysMore(selection, store, history) : sql`true`}
      ${order.length > 0 ? sql`ORDER BY ${sql.join(order)}` : sql.empty}`;
  });
}

/** Hands `{table, row}` pages to `deliver`, table by table, and then those of the person's rejects. */
export function exportPeople(
  db: Database,
  members: Member[],
  { conditions, secret }: { conditions: Condition[]; secret: string | undefined },
  deliver: (rows: AsyncIterable<TextResult>) => Promise<void>,
): Promise<void> {
  return withRollback(db, async (tx) => {
    const { selections } = await findPeople(tx, members, conditions, secret);
    const rejectIds = [];
    for (const selection of selections) rejectIds.push(await selection.rejectIds());
    const rejects = sql`SELECT ${`${db.metadataSchema}.rejects`}::text AS "table", reject AS "row" FROM (${rejectsAsJson(tx, rejectIds.flat())}) AS rejects (reject)`;
    let count = 0;
    async function* all() {
      for (const query of [...selections.flatMap(queriesFor), rejects]) {
        for await (const page of pages(tx, query)) {
          count += page.rows.length;
          yield page;
        }
      }
    }
    await deliver(all());
    if (count === 0) db.log.warn({}, `Nothing stored in ${label(members[0]!.entry)} matches.`);
  });
}
