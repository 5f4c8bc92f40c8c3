import { createHash } from 'node:crypto';
import { createWriteStream, existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import copyStreams from 'pg-copy-streams';
import { digestOf } from './checks.js';
import { createTableSql } from './databases.js';
import { copyLines, firstDay, inChunks, nextDay, singerLines } from './extracts.js';

/** Files are kept under a hash of the code that makes them, so that a stale one is never reused. */
function generatorHash() {
  const hash = createHash('sha256');
  for (const file of ['shapes.js', 'extracts.js', 'checks.js'])
    hash.update(readFileSync(new URL(file, import.meta.url)));
  return hash.digest('hex').slice(0, 8);
}

/** Writes each input when it is first asked for. */
export class Inputs {
  #folder;
  #databases;

  constructor(folder, databases) {
    this.#folder = join(folder, generatorHash());
    this.#databases = databases;
    mkdirSync(this.#folder, { recursive: true });
  }

  /** The extract with its Singer `file`, and the `digest` that each of its tables must have once it is loaded. */
  async singer(extract) {
    const file = await this.#file(`${extract.name}.jsonl`, () => inChunks(singerLines(extract)));
    return { ...extract, file, digest: await this.digest(extract) };
  }

  /** The first day's extract, with a `copyFile` for psql unless `floor` is false, and the next day's. */
  async twoDays(shape, rows, { floor = true } = {}) {
    const first = await this.singer(firstDay(shape, rows));
    if (floor) first.copyFile = await this.#file(`${first.name}.tsv`, () => inChunks(copyLines(first)));
    return { first, next: await this.singer(nextDay(shape, rows)) };
  }

  /** PostgreSQL alone works this out, from COPY text, so it owes nothing to the loader. */
  async digest(extract) {
    const file = await this.#file(`${extract.name}.digest`, async () => {
      const db = await this.#databases.create();
      await db.query(createTableSql(extract.shape, 'reference', { floor: false }));
      await db.session((client) =>
        pipeline(inChunks(copyLines(extract)), client.query(copyStreams.from('COPY reference FROM STDIN'))),
      );
      const [digest] = await db.query(digestOf(extract.shape, 'reference'));
      await db.drop();
      return [JSON.stringify(digest)];
    });
    return JSON.parse(readFileSync(file, 'utf8'));
  }

  async #file(name, content) {
    const path = join(this.#folder, name);
    if (existsSync(path)) return path;
    console.error(`Writing ${name}`);
    // Flushed now, or the disk would still be busy with it during a timed step.
    await pipeline(await content(), createWriteStream(`${path}.part`, { flush: true }));
    renameSync(`${path}.part`, path);
    return path;
  }
}
