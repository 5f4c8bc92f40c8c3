import { readSettingSources } from '../../src/config/read.js';
import { refusal, resolve, scratchFolder } from './support.js';

const { folder, save } = scratchFolder();

test('a file with a BOM and CRLF reads like a clean one', () => {
  expect(readSettingSources([save('\uFEFF{\r\n"host": "db"\r\n}\r\n\r\n')], {})).toEqual({ host: 'db' });
});

test('later files win: objects merge, and lists are replaced', () => {
  const first = save({ host: 'a', history: { updated_at: 'at', ignore_cols: ['x', 'y'] } });
  const second = save({ host: 'b', history: { ignore_cols: ['z'] } });
  expect(readSettingSources([first, second], {})).toEqual({
    host: 'b',
    history: { updated_at: 'at', ignore_cols: ['z'] },
  });
});

test('a later source overrides a setting under its other name', () => {
  const file = save({ dbname: 'old', history: { hard_deletes: 'new_record' } });
  const env = { TARGET_SCD_DATABASE: 'new', TARGET_SCD_HISTORY_INVALIDATE_HARD_DELETES: 'true' };
  expect(readSettingSources([file, 'ENV'], env)).toEqual({
    database: 'new',
    history: { invalidate_hard_deletes: 'true' },
  });
});

test('variables are read with ENV or with no config, and win wherever ENV stands', () => {
  const [file, env] = [save({ host: 'file' }), { TARGET_SCD_HOST: 'variable' }];
  expect(readSettingSources([file], env)).toEqual({ host: 'file' });
  expect(readSettingSources([], env)).toEqual({ host: 'variable' });
  expect(readSettingSources(['ENV', file], env)).toEqual({ host: 'variable' });
});

test('variables hold nested settings, and JSON only for objects and lists', () => {
  const env = {
    TARGET_SCD_PASSWORD: '["0123"]',
    TARGET_SCD_USER: '',
    TARGET_SCD_HISTORY_HARD_DELETES: 'invalidate',
    TARGET_SCD_HISTORY: '{"hard_deletes": "ignore", "updated_at": "at"}',
    TARGET_SCD_REFRESH_SCOPE: '["region"]',
    TARGET_SCD_STREAMS: '{"users": {"table": "people"}}',
  };
  expect(readSettingSources([], env)).toEqual({
    password: '["0123"]',
    history: { hard_deletes: 'invalidate', updated_at: 'at' },
    refresh_scope: ['region'],
    streams: { users: { table: 'people' } },
  });
});

test('streams that Meltano has flattened into a variable are nested again', () => {
  const TARGET_SCD_STREAMS = JSON.stringify({
    'pub*.load_method': 'scd2',
    'pub*.history.column_names._sdc_valid_to': 'until',
    'db.history.table': 'past',
    'db.history.column_types.a.b': 'text',
    'db.users.tabel': 'people',
  });
  expect(readSettingSources([], { TARGET_SCD_STREAMS }).streams).toEqual({
    'pub*': { load_method: 'scd2', history: { column_names: { _sdc_valid_to: 'until' } } },
    'db.history': { table: 'past', column_types: { 'a.b': 'text' } },
    'db.users': { tabel: 'people' },
  });
});

test('a misspelt variable is warned of with its nearest', () => {
  const env = { TARGET_SCD_HOST: 'db', TARGET_SCD_HISTORY_HARD_DELETE: 'ignore' };
  expect(resolve(readSettingSources([], env)).warnings).toEqual([
    'Unknown setting TARGET_SCD_HISTORY_HARD_DELETE is ignored. Did you mean TARGET_SCD_HISTORY_HARD_DELETES?',
  ]);
});

test.each([
  { TARGET_SCD_IN_DOCKER: '1' },
  { TARGET_SCD__DIALECT: 'target_scd' },
  { MELTANO_UTILITY_NAME: 'target-scd-finalize', TARGET_SCD_FINALIZE_HOST: 'db', TARGET_SCD_STREAMS_USERS_TABLE: 'u' },
])('what Docker and Meltano export is not a setting: %j', (env) => {
  expect(readSettingSources([], env)).toEqual({});
});

test.each(['{"password": hunter2}', '{"password": "hunter2",}', 'hunter2', '["hunter2"]', ''])(
  'a malformed file is named but not quoted: %s',
  (content) => {
    const path = save(content);
    const message = refusal(() => readSettingSources([path], {}));
    expect(message).toContain(path);
    expect(message).not.toContain('hunter2');
  },
);

test('a syntax error gives its line', () => {
  expect(refusal(() => readSettingSources([save('{\n"host": "db"\n"port": 1}')], {}))).toContain('at line 3');
});

test('a malformed variable is named but not quoted', () => {
  const message = refusal(() => readSettingSources([], { TARGET_SCD_STREAMS: '{hunter2' }));
  expect(message).toContain('TARGET_SCD_STREAMS is not valid JSON');
  expect(message).not.toContain('hunter2');
});

test('a missing file is named, but settings given in place of a path are not quoted', () => {
  expect(refusal(() => readSettingSources([`${folder}/none.json`], {}))).toContain('none.json (ENOENT)');
  expect(refusal(() => readSettingSources(['{"password": "hunter2"}'], {}))).not.toContain('hunter2');
});

test('a stream and a column can be named __proto__', () => {
  const first = save('{"host": "db", "streams": {"__proto__": {"table": "odd"}}}');
  const second = save('{"streams": {"__proto__": {"column_types": {"__proto__": "text"}}}}');
  const { forStream } = resolve(readSettingSources([first, second], {}));
  expect(forStream('__proto__').table).toBe('odd');
  expect([...forStream('__proto__').columnTypes]).toEqual([['__proto__', 'text']]);
  expect(forStream('constructor').table).toBeUndefined();
});
