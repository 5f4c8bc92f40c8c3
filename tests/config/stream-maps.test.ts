import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resolveSettings } from '../../src/config/resolve.js';
import { refusal, scratchFolder, withHost } from './support.js';

const { folder, save } = scratchFolder();
save('plugins: { loaders: [{ name: target-scd }] }', 'meltano.yml');

function resolve(stream_maps, env) {
  const warnings = [];
  const log = { info() {}, warn: (_, message) => warnings.push(message) };
  return {
    maps: resolveSettings({ host: 'db', stream_maps }, { env, log, hasConfig: true }).streamMaps?.maps,
    warnings,
  };
}

const asLoader = (variable) => ({
  MELTANO_PROJECT_ROOT: folder,
  MELTANO_LOADER_NAME: 'target-scd',
  MELTANO_LOAD_STREAM_MAPS: JSON.stringify(variable),
});

test('null and empty text are values, and no map at all is none', () => {
  const maps = { users: { email: null, name: '' }, gone: null };
  expect(resolve(maps, {})).toStrictEqual({ maps, warnings: [] });
  expect(resolve({}, {}).maps).toBeUndefined();
});

test.each([
  ['its config file', { 'us*': { a: 'md5(a)' }, gone: null }],
  ['--config ENV', { 'us*.email': null, 'us*.a': 'md5(a)', gone: null }],
])('the nulls that Meltano leaves out of %s are put back', (_, given) => {
  const flat = { 'us*.email': null, 'us*.a': 'md5(a)', 'a\\.*.__else__': null, gone: null };
  expect(resolve(given, asLoader(flat))).toStrictEqual({
    maps: { 'us*': { email: null, a: 'md5(a)' }, 'a.*': { __else__: null }, gone: null },
    warnings: [],
  });
});

test('a dotted null from Meltano drops both the field and the stream that it could mean', () => {
  expect(resolve(undefined, asLoader({ 'crm.notes': null })).maps).toStrictEqual({
    crm: { notes: null },
    'crm.notes': null,
  });
});

describe('a loader that Meltano starts out of reach of its project', () => {
  const wrapped = (settings, more) => {
    const env = { MELTANO_PROJECT_ROOT: join(folder, 'unmounted'), MELTANO_LOADER_NAME: 'target-scd', ...more };
    return resolveSettings({ host: 'db', ...settings }, { env, log: console, hasConfig: true });
  };
  const withoutVariables = (settings, env = {}) => withHost({ from_meltano: true, ...settings }, { env });

  test.each([
    { stream_maps: { users: { a: 'b' } } },
    { stream_maps: {} },
    { streams: { orders: { belongs_to: { users: 'user_id' } } } },
  ])('refuses %j, which may have lost a null', (settings) => {
    for (const start of [wrapped, withoutVariables]) expect(refusal(() => start(settings))).toMatch(/meltano\.yml/);
  });

  test('refuses a map that only a variable shows', () => {
    expect(refusal(() => wrapped({}, { MELTANO_LOAD_STREAM_MAPS: '{"users.a": null}' }))).toMatch(/meltano\.yml/);
  });

  test('takes settings in which no null is a value', () => {
    const settings = { streams: { orders: { table: 'sales' } } };
    for (const start of [wrapped, withoutVariables]) expect(start(settings).forStream('orders').table).toBe('sales');
  });

  test('is not taken for the finalize step, which has its settings', () => {
    const env = { MELTANO_UTILITY_NAME: 'target-scd-finalize' };
    expect(withoutVariables({ stream_maps: { users: null } }, env).streamMaps.maps).toStrictEqual({ users: null });
  });
});

describe('the nulls in a Meltano project', () => {
  const root = mkdtempSync(join(tmpdir(), 'target-scd-project-'));
  mkdirSync(join(root, 'more'));
  writeFileSync(
    join(root, 'meltano.yml'),
    `
include_paths: [./more/**/*.yml]
plugins:
  loaders:
    - name: base
      config:
        stream_maps:
          '*': &hidden { phone: null }
          users: { <<: *hidden, email: md5(email), name: ~ }
        streams: { orders: { on_erase: { set: { address: gone } } } }
    - { name: child, inherit_from: base, config: { stream_maps.users.name: 'name[0]' } }
    - { name: other, config: { stream_maps: { users: null } } }
`,
  );
  writeFileSync(
    join(root, 'more/prod.yml'),
    `
environments:
  - name: prod
    config:
      plugins:
        loaders:
          - name: base
            config:
              stream_maps: { users: { email: null } }
              streams: { orders: { on_erase: { set: { address: null } } } }
`,
  );
  afterAll(() => rmSync(root, { recursive: true }));
  const inProject = (loader, environment) => ({
    MELTANO_PROJECT_ROOT: root,
    MELTANO_LOADER_NAME: loader,
    MELTANO_ENVIRONMENT: environment,
  });

  test.each([
    ['base', 'dev', { email: 'md5(email)' }, { email: 'md5(email)', name: null }],
    ['base', 'prod', { email: 'md5(email)' }, { email: null, name: null }],
    ['child', 'prod', { email: 'md5(email)', name: 'name[0]' }, { email: null, name: 'name[0]' }],
  ])('reach loader %s in %s, with the maps in their order', (loader, environment, passed, users) => {
    const { maps, warnings } = resolve({ users: passed }, inProject(loader, environment));
    expect([Object.entries(maps).slice(0, 2), warnings]).toStrictEqual([
      [
        ['*', { phone: null }],
        ['users', { phone: null, ...users }],
      ],
      [],
    ]);
  });

  test('count when Meltano passes no map at all', () => {
    expect(resolve(undefined, inProject('other', 'prod')).maps).toStrictEqual({ users: null });
  });

  test('count in on_erase too', () => {
    const written = { host: 'db', streams: { orders: { on_erase: { set: { address: 'gone' } } } } };
    const onErase = (environment) =>
      resolveSettings(written, { env: inProject('base', environment), log: console, hasConfig: true }).forStream(
        'orders',
      ).onErase;
    expect([onErase('dev'), onErase('prod')]).toStrictEqual([{ address: 'gone' }, { address: null }]);
  });
});
