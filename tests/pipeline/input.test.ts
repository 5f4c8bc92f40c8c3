import { spawn } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { UsageError, load } from '../../src/index.js';
import { integer, stream, text, toText } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

const plants = stream('plants', { id: integer, name: text });
const ROWS = [
  { id: 1, name: '🌿 é' },
  { id: 2, name: 'moss' },
];
const STORED = ROWS.map((row) => ({ ...row, _sdc_deleted_at: null }));
const EXTRACT = toText(plants.records(ROWS));

const loadInto = (target, input) => load(input, target.config(), { env: {} });

function* throughOneBuffer() {
  const buffer = new Uint8Array(1);
  for (buffer[0] of Buffer.from(EXTRACT)) yield buffer;
}

test.each([
  ['one string', () => EXTRACT],
  ['one array of bytes', () => new TextEncoder().encode(EXTRACT)],
  ['strings cut within a character', () => EXTRACT.split('')],
  ['bytes in a buffer that is used again', throughOneBuffer],
  ['a web stream', () => new Response(EXTRACT).body],
])('the input may be %s', async (_, input) => {
  const target = freshTarget();
  await loadInto(target, input());
  expect(await target.rows('plants')).toEqual(STORED);
});

test('the output of a child process is kept if the child ends before the load reads it', async () => {
  const target = freshTarget();
  await loadInto(target, spawn('printf', ['%s', EXTRACT]).stdout);
  expect(await target.rows('plants')).toEqual(STORED);
});

test('a stream that fails while the load connects fails the load, not the program', async () => {
  await expect(loadInto(freshTarget(), createReadStream('no-such-file'))).rejects.toMatchObject({ code: 'ENOENT' });
});

test('a load that never began still closes its stream', async () => {
  const input = createReadStream('package.json');
  await expect(loadInto(freshTarget({ load_method: 'none' }), input)).rejects.toThrow(UsageError);
  expect(input.destroyed).toBe(true);
});

test('all that a generator gave before it threw is loaded', async () => {
  const target = freshTarget();
  function* failing() {
    yield* EXTRACT.split(/(?<=\n)/);
    throw new Error('the source is gone');
  }
  await expect(loadInto(target, failing())).rejects.toThrow('the source is gone');
  expect(await target.rows('plants')).toEqual(STORED);
});

test('messages given as objects are refused with the remedy', async () => {
  await expect(loadInto(freshTarget(), [plants.schema])).rejects.toMatchObject({
    exitCode: 2,
    remedy: expect.stringContaining('JSON.stringify'),
  });
});
