import { execFileSync } from 'node:child_process';
import { load } from '../../../src/index.js';
import { takeNotes } from '../../../src/operations/meltano/job-notes.js';
import { integer, stream, toText } from '../../support/singer.js';
import { freshTarget, tempFile } from '../../support/target.js';

const plants = stream('plants', { id: integer });
const BUILT = new URL('../../../dist/operations/meltano/job-notes.js', import.meta.url).href;

/** A child of this process has another parent than this process has, as a step of another `meltano run` would. */
function notesOfAnotherRun(env) {
  const script = `import { takeNotes } from '${BUILT}'; console.log(JSON.stringify(takeNotes(process.env)))`;
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '--eval', script], { env }).toString());
}

test('the loads of a meltano run are confirmed once, and by no other run', async () => {
  const target = freshTarget();
  const env = { MELTANO_SYS_DIR_ROOT: `${tempFile('')}-meltano`, MELTANO_LOADER_NAME: 'warehouse' };
  const loadOnce = (options) => load([toText(plants.records([{ id: 1 }]))], target.config(), { env, ...options });
  const [first, , second] = [await loadOnce(), await loadOnce({ dryRun: true }), await loadOnce()];

  expect(notesOfAnotherRun(env)).toEqual([]);
  expect(takeNotes(env)).toEqual(
    [first, second].map(({ run }) => ({ loader: 'warehouse', run, destination: expect.any(String) })),
  );
  expect(takeNotes(env)).toEqual([]);
});

test('a load whose note cannot be written succeeds, and says how to confirm it', async () => {
  const target = freshTarget();
  const env = { MELTANO_SYS_DIR_ROOT: tempFile('not a folder'), MELTANO_LOADER_NAME: 'warehouse' };
  const { run, logs } = await target.load(plants.records([{ id: 1 }]), { env });

  expect(logs).toEqual([expect.stringMatching(`^warn: The folder .* \\(ENOTDIR\\).*finalize --run ${run}$`)]);
  expect(await target.rows('plants')).toEqual([{ id: 1, _sdc_deleted_at: null }]);
});
