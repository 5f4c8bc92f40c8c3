import { deepStrictEqual } from 'node:assert';

const LIVE = '_sdc_deleted_at IS NULL';

/** A query for the count of a table's rows and a sum of their hashes, over every data column. */
export function digestOf({ columns }, table, where = 'true') {
  const row = `ROW(${columns.map(({ name, sql }) => `${name}::${sql}`).join(', ')})`;
  // A record's hash is linear in its fields, so without the second hash two rows could swap values unseen.
  return `SELECT count(*)::int AS rows, sum(hashint8(hash_record_extended(${row}, 0)))::text AS hash
    FROM ${table} WHERE ${where}`;
}

export async function checkRows(db, { shape, digest, name }, table, where) {
  const [found] = await db.query(digestOf(shape, table, where));
  deepStrictEqual(found, digest, `${table} does not hold the rows of ${name}: ${JSON.stringify({ found, digest })}`);
}

export async function checkCount(db, table, where, expected) {
  const [{ count }] = await db.query(`SELECT count(*)::int FROM ${table} WHERE ${where}`);
  deepStrictEqual(count, expected, `${table} has ${count} rows where ${where}, and should have ${expected}`);
}

/** Every table's live rows are the extract's, and the rows that left the source are stamped. */
export async function checkTables(db, input) {
  const { streams } = input.shape;
  await db.session(async (client) => {
    const shared = { query: async (text) => (await client.query(text)).rows };
    for (const table of streams) {
      await checkRows(shared, input, table, LIVE);
      await checkCount(shared, table, `NOT ${LIVE}`, input.dropped / streams.length);
    }
  });
}

/** The open versions are the extract's rows, and each change and each delete closed one version. */
export async function checkHistory(db, input) {
  await checkRows(db, input, 'orders__history', '_sdc_valid_to IS NULL AND NOT _sdc_is_deleted');
  await checkCount(db, 'orders__history', '_sdc_valid_to IS NOT NULL', (input.changed ?? 0) + input.dropped);
}
