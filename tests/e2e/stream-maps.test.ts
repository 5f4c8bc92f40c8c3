import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { parse, stringify } from 'yaml';
import { CONFIG, EXPRESSIONS, RECORD } from '../expressions/table.js';
import { startPostgres } from '../support/postgres.js';
import { boolean, dateTime, integer, number, object, stream, text, toText } from '../support/singer.js';
import { startSshd } from '../support/sshd.js';
import { ROOT, emptyFolder } from './support/checkout.js';
import { attempt, run } from './support/run.js';
import { venv } from './support/venv.js';

const COMMAND = join(ROOT, 'dist/cli/main.js');

const users = stream('users', {
  id: integer,
  name: text,
  email: text,
  age: integer,
  balance: number,
  vip: boolean,
  seen: dateTime,
  home: object,
});
const USERS = users.records([
  '{"id":9007199254740993,"name":"Ada Byron","email":" Ada@Example.com","age":36,"balance":0.1234567890123456789,"vip":true,"seen":"2024-03-10T08:30:00+00:00","home":{"city":"Zürich"}}',
  '{"id":2,"name":"Bo Li","email":null,"age":15,"balance":1.50,"vip":false,"seen":"2024-02-29T23:00:00+00:00","home":{}}',
]);

let server, client;
const connection = () => ({
  host: '127.0.0.1',
  port: server.port,
  user: 'postgres',
  password: 'unused',
  database: 'postgres',
});
const select = async (query) => (await client.query({ text: query, rowMode: 'array' })).rows;

beforeAll(async () => {
  server = await startPostgres({ settings: { timezone: 'UTC' } });
  client = new pg.Client(server.url);
  await client.connect();
});

afterAll(async () => {
  await client?.end();
  await server?.stop();
});

/** Each table's data columns with their types, its key, and its rows as text. */
async function contents(schema) {
  const tables = await select(`
    SELECT relname, array_agg(attname::text ORDER BY attname),
      array_agg(replace(atttypid::regtype::text, 'without', 'with') ORDER BY attname),
      (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')
    FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = '${schema}'::regnamespace AND relkind = 'r' AND attnum > 0 AND attname !~ '^_sdc'
    GROUP BY c.oid, relname`);
  const found = {};
  for (const [table, columns, types, key] of tables) {
    const values = columns.map((name, index) => `"${name}"::${types[index]}::text`);
    found[table] = {
      columns,
      types,
      key,
      rows: await select(`SELECT ${values.join()} FROM ${schema}."${table}" ORDER BY 1`),
    };
  }
  return found;
}

/** What target-postgres and target-scd each make of the messages, with one config file. */
async function loadWithBoth(settings, messages, env) {
  const bin = await venv('meltanolabs-target-postgres==0.8.1', 'singer-sdk==0.54.9');
  const config = join(emptyFolder(), 'config.json');
  writeFileSync(config, JSON.stringify({ ...connection(), default_target_schema: 'raw', ...settings }));
  const results = [];
  for (const [program, ...args] of [[join(bin, 'target-postgres')], [process.execPath, COMMAND]]) {
    await run(program, [...args, '--config', config], { input: toText(messages), env });
    results.push(await contents('raw'));
    await client.query('DROP SCHEMA IF EXISTS raw, _scd CASCADE');
  }
  return results;
}

test('each expression of the table gives the same under both loaders', async () => {
  const names = EXPRESSIONS.map((_, index) => `e${String(index).padStart(3, '0')}`);
  const map = Object.fromEntries(EXPRESSIONS.map((source, index) => [names[index], `str(${source})`]));
  const [theirs, ours] = await loadWithBoth(
    { stream_maps: { t: { ...map, id: 'id', __else__: null } }, stream_map_config: CONFIG },
    stream('t', { id: integer }).records([RECORD]),
  );
  expect(ours).toStrictEqual(theirs);
  const expected = JSON.parse(readFileSync(join(ROOT, 'tests/expressions/expected.json'), 'utf8'));
  expect(theirs.t.rows).toStrictEqual([[...expected, '7']]);
});

test('one config file with maps and a tunnel gives the same tables under both loaders', async () => {
  const stream_maps = {
    'u*': { age: null },
    users: {
      __alias__: "__stream_name__ + '_v2'",
      name: null,
      email: "sha256(config['salt'] + self.strip().lower()) if self else None",
      first: "name.split(' ')[0]",
      source: "f'{__original_stream_name__}>{__stream_name__}'",
      constant: "'x'",
      copy: 'balance',
      next: 'int(id + 1)',
      half: 'float(age / 2)',
      adult: 'bool(age >= 18)',
      balance: 'balance * 100',
      city: "home.get('city')",
      dumped: 'json.dumps(home)',
      day: 'datetime.date.fromisoformat(seen[:10]).isoformat()',
      later: 'datetime.datetime.isoformat(datetime.datetime.fromisoformat(seen) + datetime.timedelta(hours=2))',
    },
    minors: {
      __source__: 'users',
      __filter__: 'age < 18',
      __key_properties__: ['code'],
      __else__: '__NULL__',
      code: 'md5(name)',
      vip: 'vip',
    },
    events: { __key_properties__: null, raw: 'record' },
    'log_[!x]?': { id: 'self + 1' },
    __else__: null,
  };
  const others = ['events', 'log_a1', 'log_x1'].flatMap((name) => stream(name, { id: integer }).records([{ id: 1 }]));
  const sshd = await startSshd(server.port);
  try {
    // target-postgres has no setting for the host key, so ours finds it in known_hosts.
    const HOME = emptyFolder();
    mkdirSync(join(HOME, '.ssh'));
    writeFileSync(join(HOME, '.ssh/known_hosts'), `[127.0.0.1]:${sshd.port} ${sshd.hostKeys.ed25519.publicKey}\n`);
    const ssh_tunnel = {
      enable: true,
      host: '127.0.0.1',
      port: sshd.port,
      username: sshd.username,
      private_key: sshd.authorizedKey('loader').privateKey,
    };
    const settings = { stream_maps, stream_map_config: { salt: 'é' }, ssh_tunnel };
    const [theirs, ours] = await loadWithBoth(settings, [...USERS, ...others], { HOME, SSH_AUTH_SOCK: '' });
    // target-postgres also makes an empty table for a stream that is dropped.
    const { log_x1: dropped, ...loaded } = theirs;
    expect(dropped.rows).toStrictEqual([]);
    expect(ours).toStrictEqual(loaded);
    expect(
      Object.values(ours)
        .map(({ rows }) => rows.length)
        .toSorted(),
    ).toStrictEqual([1, 1, 1, 2]);
  } finally {
    await sshd.stop();
  }
});

test.each(['declared', 'undeclared'])(
  'under Meltano, what a null drops is not stored, with stream_maps %s',
  async (schema) => {
    const [bin, cwd] = [await venv('meltano==4.4.1'), emptyFolder()];
    const dotted = stream('crm.notes', { id: integer, body: text, author: text }).records([
      { id: 1, body: 'secret', author: 'Ada' },
    ]);
    writeFileSync(
      join(cwd, 'messages'),
      toText([...USERS, ...dotted, ...stream('secrets', { id: integer }).records([{ id: 1 }])]),
    );
    writeFileSync(join(cwd, 'tap'), '#!/bin/sh\ncat messages\n', { mode: 0o755 });
    writeFileSync(join(cwd, 'target'), `#!/bin/sh\nexec "${process.execPath}" "${COMMAND}" "$@"\n`, { mode: 0o755 });
    const settings =
      schema === 'declared' ? parse(readFileSync(join(ROOT, 'hub/target-scd.yml'), 'utf8')).settings : [];
    const stream_maps = {
      users: { __else__: null, name: 'name', age: 'age' },
      'crm\\.notes': { body: null },
      secrets: null,
    };
    const config = { ...connection(), default_target_schema: schema, metadata_schema: `${schema}_scd`, stream_maps };
    const project = {
      send_anonymous_usage_stats: false,
      default_environment: 'prod',
      environments: [
        {
          name: 'prod',
          config: {
            plugins: {
              loaders: [
                {
                  name: 'warehouse',
                  config: { stream_maps: { users: { name: null }, 'crm\\.notes': { author: null } } },
                },
              ],
            },
          },
        },
      ],
      plugins: {
        extractors: [{ name: 'tap', namespace: 'tap', executable: './tap' }],
        loaders: [{ name: 'warehouse', namespace: 'target_scd', executable: './target', settings, config }],
      },
    };
    writeFileSync(join(cwd, 'meltano.yml'), stringify(project));
    await run(join(bin, 'meltano'), ['run', '--no-install', 'tap', 'warehouse'], { cwd });
    const columns = Object.entries(await contents(schema)).map(([table, { columns }]) => [table, columns]);
    expect(columns.toSorted()).toStrictEqual([
      [expect.stringMatching(/notes/), ['id']],
      ['users', ['age', 'id']],
    ]);
  },
);

test('a map is refused if a wrapper passes on nothing but a copy of the config file', async () => {
  const [bin, cwd] = [await venv('meltano==4.4.1'), emptyFolder()];
  writeFileSync(join(cwd, 'messages'), toText(users.records([{ id: 1, name: 'Ada', email: 'secret' }])));
  writeFileSync(join(cwd, 'tap'), '#!/bin/sh\ncat messages\n', { mode: 0o755 });
  const wrapper = `#!/bin/sh\ncp "$2" copy.json\nexec env -i "${process.execPath}" "${COMMAND}" --config copy.json\n`;
  writeFileSync(join(cwd, 'target'), wrapper, { mode: 0o755 });
  const { settings } = parse(readFileSync(join(ROOT, 'hub/target-scd.yml'), 'utf8'));
  const config = {
    ...connection(),
    default_target_schema: 'wrapped',
    metadata_schema: 'wrapped_scd',
    stream_maps: { users: { email: null } },
  };
  const plugins = {
    extractors: [{ name: 'tap', namespace: 'tap', executable: './tap' }],
    loaders: [{ name: 'warehouse', namespace: 'target_scd', executable: './target', settings, config }],
  };
  writeFileSync(
    join(cwd, 'meltano.yml'),
    stringify({
      send_anonymous_usage_stats: false,
      default_environment: 'prod',
      environments: [{ name: 'prod' }],
      plugins,
    }),
  );
  const { stderr } = await attempt(join(bin, 'meltano'), ['run', '--no-install', 'tap', 'warehouse'], { cwd });
  expect(stderr).toContain('Meltano may have removed a null from stream_maps');
  expect(await select(`SELECT FROM pg_namespace WHERE nspname = 'wrapped'`)).toStrictEqual([]);
});
