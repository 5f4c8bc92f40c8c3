import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { integer, state, stream, text, toText } from '../../support/singer.js';
import { freshTarget } from '../../support/target.js';
import { emptyFolder } from './checkout.js';
import { run } from './run.js';

export const plants = stream('plants', { id: integer, name: text });
export const [FERN, MOSS] = [
  { id: 1, name: 'fern' },
  { id: 2, name: 'moss' },
];
export const MOSS_DELETED = [
  { ...FERN, _sdc_deleted_at: null },
  { ...MOSS, _sdc_deleted_at: expect.any(String) },
];

export function configFile(settings) {
  const path = join(emptyFolder(), 'config.json');
  writeFileSync(path, JSON.stringify(settings));
  return path;
}

/** Has an installed command load two refreshes, from a folder that holds nothing. */
export async function expectMainJob(command) {
  const target = freshTarget();
  const args = ['--config', configFile(target.config())];
  const load = (messages) => run(command, args, { input: toText(messages), cwd: emptyFolder() });
  await load(plants.refresh(1, [FERN, MOSS]));
  const { stdout } = await load([...plants.refresh(2, [FERN]), state({ day: 2 })]);
  expect(stdout).toBe('{"day":2}\n');
  expect(await target.rows('plants')).toEqual(MOSS_DELETED);
}

/** Sends SIGTERM, through `terminate`, to a started loader once it has committed a record. */
export async function expectCleanStop({ child, ended }, terminate = () => child.kill('SIGTERM')) {
  child.stdin.write(toText([...plants.records([FERN]), state({ at: 1 })]));
  await Promise.race([once(child.stdout, 'data'), ended]);
  await terminate();
  expect(await ended).toEqual({ code: 1, stdout: '{"at":1}\n', stderr: expect.stringContaining('Stopped by SIGTERM') });
}
