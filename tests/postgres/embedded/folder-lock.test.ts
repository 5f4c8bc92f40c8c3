import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { lockFolder } from '../../../src/postgres/embedded/folder-lock.js';

const HOLDER = fileURLToPath(new URL('../../support/lock-holder.js', import.meta.url));
let folder;
const lock = (seconds, onWait = () => undefined) => lockFolder(folder, seconds, onWait);

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'scd-'));
});
afterEach(() => rmSync(folder, { recursive: true }));

test('a busy process keeps the lock, and a killed one loses it at once', async () => {
  const holder = spawn(process.execPath, [HOLDER, folder], { stdio: ['ignore', 'pipe', 'inherit'] });
  await once(holder.stdout, 'data');
  const refused = await lock(0);
  holder.kill('SIGKILL');
  await once(holder, 'exit');

  expect(refused).toMatchObject({ pid: holder.pid, local: true });
  (await lock(0)).release();
  expect(readdirSync(folder)).toEqual([]);
});

test('a contender waits for the holder', async () => {
  const first = await lock(0);
  expect(await lock(30, () => first.release())).toHaveProperty('release');
});

test('contenders hold the lock one at a time', async () => {
  const steps = [];
  const contend = async () => {
    const held = await lock(30);
    steps.push('in');
    await sleep(5);
    steps.push('out');
    held.release();
  };
  await Promise.all([contend(), contend(), contend()]);
  expect(steps).toEqual(['in', 'out', 'in', 'out', 'in', 'out']);
});

test('a claim from another machine is respected', async () => {
  const file = join(folder, 'abc-4194305-1-def');
  writeFileSync(file, '');
  expect(await lock(0)).toEqual({ file, pid: 4194305, local: false });
});

(process.platform === 'linux' ? test : test.skip)('a claim does not pass to a later process with its id', async () => {
  await lock(0);
  const [claim] = readdirSync(folder);
  renameSync(join(folder, claim), join(folder, claim.split('-').with(2, '1').join('-')));
  expect(await lock(0)).toHaveProperty('release');
});
