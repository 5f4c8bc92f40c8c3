import { cpSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';
import { ROOT, cleanClone, emptyFolder, gitInstallTest } from './support/checkout.js';
import { FERN, MOSS, MOSS_DELETED, expectMainJob, plants } from './support/main-job.js';
import { attempt, run } from './support/run.js';

const QUICK = ['--no-audit', '--no-fund', '--prefer-offline'];

/** Uses nothing of Node's, as the project that it is compiled in has no types but this package's. */
const CONSUMER = `
import { ExitCode, InputError, load, type LoadOptions, type Summary } from 'target-scd';

export async function loadAll(extracts: string[], settings: Record<string, unknown>) {
  const options: LoadOptions = { onState: (state) => void state.length, signal: new AbortController().signal };
  const outcomes: (number | string | undefined)[] = [];
  for (const extract of extracts) {
    try {
      const summary: Summary = await load([extract], settings, options);
      outcomes.push(summary.streams[0]?.deleted);
      // @ts-expect-error: this would compile if the types had decayed to any.
      void summary.nothing;
    } catch (error) {
      if (!(error instanceof InputError) || error.exitCode !== ExitCode.BadInput) throw error;
      outcomes.push(\`line \${error.at.line}\`);
    }
  }
  return outcomes;
}
`;

let clone, project;

async function projectWith(source) {
  const cwd = emptyFolder();
  writeFileSync(join(cwd, 'package.json'), '{"type":"module"}');
  await run('npm', ['install', ...QUICK, source], { cwd });
  return cwd;
}

const commandOf = (folder) => join(folder, 'node_modules', '.bin', 'target-scd');

beforeAll(async () => {
  clone = await cleanClone();
  // The build that test:e2e has made. The install from a git URL makes one of its own.
  cpSync(join(ROOT, 'dist'), join(clone, 'dist'), { recursive: true });
  // npm 10 builds before it packs, whatever it is told.
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  const packed = emptyFolder();
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', packed], { cwd: clone });
  project = await projectWith(join(packed, readdirSync(packed)[0]));
});

test('installed from npm pack, it runs its main job', () => expectMainJob(commandOf(project)));

gitInstallTest('installed from a git URL, it runs its main job', async () => {
  await expectMainJob(commandOf(await projectWith(`git+${pathToFileURL(clone)}`)));
});

test('the package holds only the build, its schemas and its papers', () => {
  const files = readdirSync(join(project, 'node_modules', 'target-scd'), { recursive: true });
  const needed = /^(dist\/.*\.(js|d\.ts)|schemas\/.*\.json|package\.json|README\.md|node_modules\/.*)$/;
  expect(files.filter((path) => path.includes('.') && !needed.test(path))).toEqual([]);
  expect(files).toEqual(expect.arrayContaining(['LICENSE', 'dist/index.d.ts']));
});

test('a strict project with no other types compiles against the API, and loads through it', async () => {
  writeFileSync(join(project, 'consumer.ts'), CONSUMER);
  const strict = ['--strict', '--exactOptionalPropertyTypes', '--module', 'nodenext', '--target', 'es2022'];
  const tsc = join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc');
  const compiled = await attempt(process.execPath, [tsc, ...strict, 'consumer.ts'], { cwd: project });
  expect(compiled).toMatchObject({ code: 0, stdout: '' });

  const target = freshTarget();
  const extracts = [plants.refresh(1, [FERN, MOSS]), plants.refresh(2, [FERN]), [plants.schema, 'not JSON']].map(
    toText,
  );
  const program = `
    import { loadAll } from './consumer.js';
    console.log(JSON.stringify(await loadAll(...${JSON.stringify([extracts, target.config()])})));`;
  const ran = await run(process.execPath, ['--input-type=module'], { cwd: project, input: program });
  expect(ran).toEqual({ code: 0, stdout: '[0,1,"line 2"]\n', stderr: '' });
  expect(await target.rows('plants')).toEqual(MOSS_DELETED);
});
