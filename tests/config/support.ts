import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resolveSettings } from '../../src/config/resolve.js';

/** Resolves settings as if they came from a `--config` file, and collects the warnings. */
export function resolve(raw, options = {}) {
  const warnings = [];
  const log = { info: () => undefined, warn: (_fields, message) => warnings.push(message) };
  return { ...resolveSettings(raw, { env: {}, log, hasConfig: true, ...options }), warnings };
}

export const withHost = (raw, options = {}) => resolve({ host: 'db', user: 'loader', ...raw }, options);

/** The message of the usage error that `action` must throw. */
export function refusal(action) {
  try {
    action();
  } catch (error) {
    expect(error).toMatchObject({ name: 'UsageError', exitCode: 2 });
    return error.message;
  }
  throw new Error('Nothing was refused');
}

/** A folder that is removed after the file's tests, and a function that saves a file in it. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'target-scd-config-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let count = 0;
  function save(content, name = `file-${count++}`) {
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
    return join(folder, name);
  }
  return { folder, save };
}
