import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from './run.js';

export const ROOT = fileURLToPath(new URL('../../../', import.meta.url));

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'target-scd-e2e-')));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** Each install from git builds anew, which takes too long for CI. */
export const gitInstallTest = process.env.TEST_GIT_INSTALLS === '1' ? test : test.skip;

/** An empty folder outside the checkout, which lasts as long as the test file runs. */
export const emptyFolder = () => mkdtempSync(join(folder, 'f'));

/** What a clone would hold if the working tree were committed: a repository with nothing built or installed. */
export async function cleanClone() {
  const cwd = emptyFolder();
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const path of listed.stdout.split('\0')) {
    if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(cwd, path));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await run('git', ['init', '--quiet'], { cwd });
  await run('git', ['add', '--all'], { cwd });
  await run('git', [...author, 'commit', '--quiet', '--message', 'Copy the working tree'], { cwd });
  return cwd;
}
