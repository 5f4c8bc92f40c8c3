import { Ajv } from 'ajv';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { about, aboutMarkdown } from '../../src/config/about.js';
import { variableName } from '../../src/config/environment.js';
import { defaultsOf, listSettings, settingsSchema } from '../../src/config/schema.js';

const names = listSettings().map(([name]) => name);

test('the schema has no misspelt keyword, and accepts its own defaults', () => {
  const ajv = new Ajv({ allowUnionTypes: true, keywords: ['secret', 'x-group', 'x-alias-of'] });
  expect(ajv.validate(settingsSchema, defaultsOf(settingsSchema))).toBe(true);
});

test('every setting has a description, a group and a variable of its own', () => {
  expect(listSettings().filter(([, setting]) => !setting.description || !setting['x-group'])).toEqual([]);
  expect(new Set(names.map(variableName)).size).toBe(names.length);
});

test('whatever can hold a credential is marked secret', () => {
  expect(listSettings().flatMap(([name, { secret }]) => (secret ? [name] : []))).toEqual([
    'password',
    'database_url',
    'ssl_client_private_key',
    'ssh_tunnel.private_key',
    'ssh_tunnel.private_key_password',
    'erasure_secret',
    'sqlalchemy_url',
  ]);
});

test('--about has the shape that Meltano reads', () => {
  expect(about()).toMatchObject({
    name: 'target-scd',
    version: JSON.parse(readFileSync('package.json', 'utf8')).version,
    capabilities: expect.arrayContaining(['about', 'activate-version']),
    settings: { properties: { load_method: { enum: expect.arrayContaining(['upsert-soft-delete']) } } },
  });
});

test('the Markdown form has a row for every setting', () => {
  expect(names.filter((name) => !aboutMarkdown().includes(`\n| \`${name}\` |`))).toEqual([]);
});

test('the settings page, meltano.yml and the Hub definition have not drifted from the schema', () => {
  const { status, stderr } = spawnSync(process.execPath, ['scripts/generate.mjs', '--check'], { encoding: 'utf8' });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
});

test('Meltano is given every setting, and no default that it would pass on as a choice', () => {
  const { loaders } = parse(readFileSync('meltano.yml', 'utf8')).plugins;
  for (const { settings } of [loaders[0], parse(readFileSync('hub/target-scd.yml', 'utf8'))]) {
    expect(settings.map(({ name }) => name)).toEqual(names);
    expect(settings.filter((setting) => 'value' in setting)).toMatchObject([{ name: 'from_meltano', value: true }]);
  }
});
