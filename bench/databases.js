import pg from 'pg';

/** With `floor`, the table that `\copy` is timed on; without, the one that is quickest to fill. */
export function createTableSql({ columns, key }, name, { floor }) {
  const definitions = columns.map((column) => `${column.name} ${column.sql}`).join(', ');
  return floor
    ? `CREATE TABLE ${name} (${definitions}, PRIMARY KEY (${key.join(', ')}))`
    : `CREATE UNLOGGED TABLE ${name} (${definitions})`;
}

function connection(port, name) {
  const settings = { host: '127.0.0.1', port, user: 'postgres', database: name };
  async function session(work) {
    const client = new pg.Client({ ...settings, ssl: false, options: '-c TimeZone=UTC -c jit=off' });
    await client.connect();
    try {
      return await work(client);
    } finally {
      await client.end();
    }
  }
  return { settings, session, query: (text) => session(async (client) => (await client.query(text)).rows) };
}

/** Makes a database for each load, so that none inherits another's tables or bookkeeping. */
export function databasesOn({ port }) {
  const admin = connection(port, 'postgres');
  let made = 0;

  async function create(template = 'template1') {
    const name = `bench_${++made}`;
    await admin.query(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY FILE_COPY`);
    const db = connection(port, name);
    return {
      ...db,
      clone: () => create(name),
      /** What autovacuum does between one day's load and the next. Left to itself, it would run in a timed step. */
      restOvernight: () => db.query('VACUUM (ANALYZE)'),
      drop: () => admin.query(`DROP DATABASE ${name} WITH (FORCE)`),
    };
  }

  return { create, admin };
}
