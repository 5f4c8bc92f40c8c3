// Builds the Dockerfile with buildah, which needs no engine. It runs only where TEST_NODE_IMAGE names a base image.
import { randomBytes } from 'node:crypto';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { connectionSettings } from '../support/database.js';
import { toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';
import { ROOT, cleanClone } from './support/checkout.js';
import { FERN, MOSS, MOSS_DELETED, configFile, expectCleanStop, plants } from './support/main-job.js';
import { attempt, run, start } from './support/run.js';

const base = process.env.TEST_NODE_IMAGE;
const name = `target-scd-test-${randomBytes(4).toString('hex')}`;
/** What an engine would start. `buildah run` leaves that to its caller. */
let entryPoint;

const inContainer = (flags, command) => ['run', '--network=host', ...flags, name, '--', ...command];
const mounted = (settings) => {
  const path = configFile(settings);
  chmodSync(path, 0o644);
  return [`--volume=${path}:/work/config.json:ro`];
};

function variablesFor({ schema, metadataSchema }) {
  return [
    `--env=TARGET_SCD_DATABASE_URL=${connectionSettings().database_url}`,
    `--env=TARGET_SCD_DEFAULT_TARGET_SCHEMA=${schema}`,
    `--env=TARGET_SCD_METADATA_SCHEMA=${metadataSchema}`,
    '--env=TARGET_SCD_ADD_RECORD_METADATA=false',
  ];
}

function childrenOf(pid) {
  const tasks = readdirSync(`/proc/${pid}/task`);
  return tasks.flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').split(' ').filter(Boolean));
}

const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

(base ? describe : describe.skip)('the image', () => {
  beforeAll(async () => {
    const clone = await cleanClone();
    // As a checkout is under umask 077.
    await run('chmod', ['-R', 'go=', clone]);
    await run('buildah', ['build', '--network=host', `--build-arg=NODE_IMAGE=${base}`, `--tag=${name}`, clone]);
    await run('buildah', ['from', `--name=${name}`, name]);
    const { config } = JSON.parse((await run('buildah', ['inspect', '--type=image', name])).stdout).OCIv1;
    entryPoint = [...config.Entrypoint, ...(config.Cmd ?? [])];
  }, 1_800_000);

  afterAll(async () => {
    await attempt('buildah', ['rm', name]);
    await attempt('buildah', ['rmi', name]);
  });

  test.each([
    ['the environment', variablesFor, []],
    ['a mounted file', (target) => mounted(target.config()), ['--config', 'config.json']],
  ])('loads with settings from %s', async (_, flagsFor, args) => {
    const target = freshTarget();
    for (const messages of [plants.refresh(1, [FERN, MOSS]), plants.refresh(2, [FERN])])
      await run('buildah', inContainer(flagsFor(target), [...entryPoint, ...args]), { input: toText(messages) });
    expect(await target.rows('plants')).toEqual(MOSS_DELETED);
  });

  test("the Compose example's loader service keeps the example tap's history", async () => {
    const { environment, volumes, command } = parse(readFileSync('examples/compose.yaml', 'utf8')).services.load;
    const target = freshTarget();
    const flags = [
      `--env=TARGET_SCD_LOAD_METHOD=${environment.TARGET_SCD_LOAD_METHOD}`,
      ...variablesFor(target),
      ...volumes.map((volume) => `--volume=${join(ROOT, 'examples', volume)}`),
    ];
    for (const day of ['1', '2']) {
      const args = command.map((argument) => argument.replace('${DAY:-1}', day));
      await run('buildah', inContainer(flags, [...entryPoint, ...args]));
    }
    expect(await target.sql('SELECT name FROM plants__history WHERE _sdc_is_deleted')).toEqual([['moss']]);
  });

  test('with no settings it stops, where the command alone would use the embedded database', async () => {
    const { code, stderr } = await attempt('buildah', inContainer([], entryPoint));
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('host') });
  });

  test('its user is not root, and can write to the working folder but not to the program', async () => {
    const script = 'id -u; test -w . && echo work; find /app -writable ! -type l; ls /app /app/node_modules/.bin';
    const { stdout } = await run('buildah', inContainer([], ['sh', '-c', script]));
    expect(stdout).toMatch(/^1000\nwork\n\/app:\nLICENSE\ndist\nnode_modules\npackage.json\nschemas\n/);
    expect(stdout).not.toMatch(/^(tsc|jest|eslint)$/m);
  });

  test('as process 1 it stops cleanly on SIGTERM', async () => {
    const running = start('buildah', inContainer(variablesFor(freshTarget()), entryPoint));
    await expectCleanStop(running, () => {
      const isFirst = (pid) => /^NSpid:.*\t1$/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
      const first = descendantsOf(running.child.pid).find(isFirst);
      expect(readFileSync(`/proc/${first}/cmdline`, 'utf8')).toBe('node\0/usr/local/bin/target-scd\0');
      process.kill(Number(first), 'SIGTERM');
    });
  });
});
