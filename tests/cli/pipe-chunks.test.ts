import { execFileSync } from 'node:child_process';
import { constants, createWriteStream, mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeChunks } from '../../src/cli/pipe-chunks.js';

const folder = mkdtempSync(join(tmpdir(), 'scd-pipe-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('a chunk stays as it is until the next is asked for, and the chunks add up to the input', async () => {
  const path = join(folder, 'pipe');
  execFileSync('mkfifo', [path]);
  const sent = Buffer.from(Uint32Array.from({ length: 200_000 }, (_, i) => i).buffer);
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  createWriteStream(path, { fd: openSync(path, 'w') }).end(sent);

  const chunks = [];
  for await (const chunk of pipeChunks(fd)) {
    await sleep(2);
    chunks.push(Buffer.from(chunk));
  }
  expect(chunks.length).toBeGreaterThan(1);
  expect(Buffer.concat(chunks).equals(sent)).toBe(true);
});
