import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { createGunzip } from 'node:zlib';
import { InputError, type Place } from '../common/errors.js';

const CHUNK_BYTES = 256 * 1024;

async function* jsonLines(path: string): AsyncIterable<Buffer> {
  const file = await open(path);
  try {
    // The Meltano SDK gzips its files whatever `compression` says, so the file's own mark decides.
    const { buffer: mark } = await file.read(Buffer.alloc(2), 0, 2, 0);
    const bytes = file.createReadStream({ start: 0, highWaterMark: CHUNK_BYTES, autoClose: false });
    const gzipped = mark.readUInt16BE() === 0x1f8b;
    yield* gzipped ? pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => undefined) : bytes;
  } finally {
    await file.close();
  }
}

/** Few runs need the Parquet library, and the rest do not pay for loading it. */
async function* parquet(path: string): AsyncIterable<Buffer> {
  yield* (await import('./parquet.js')).parquetLines(path, CHUNK_BYTES);
}

const READERS = new Map([
  ['jsonl', jsonLines],
  ['parquet', parquet],
]);

/** The records of one file of a BATCH message, as JSON Lines. `at` is where that message is. */
export async function* readBatchFile(location: string, format: string, at: Place): AsyncIterable<Buffer> {
  const read = READERS.get(format);
  if (!read) {
    const formats = [...READERS.keys()].join(' or ');
    throw new InputError(at, `the BATCH format ${format} is not supported`, `Have the tap write ${formats}.`);
  }
  // A remote location can hold credentials, so only its scheme is named.
  const scheme = /^([a-z][a-z0-9+.-]+):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme && scheme !== 'file') {
    throw new InputError(at, `a BATCH file is on ${scheme}`, "Point the tap's batch storage at a local folder.");
  }
  try {
    yield* read(scheme ? fileURLToPath(location) : location);
  } catch (error) {
    const problem = `the BATCH file ${location} cannot be read (${(error as Error).message})`;
    const remedy = 'The tap and the loader must share that folder, and the file must be whole';
    throw new InputError(
      at,
      problem,
      `${remedy}${format === 'jsonl' ? '' : '; failing that, have the tap write jsonl'}.`,
    );
  }
}
