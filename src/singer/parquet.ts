import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects, parquetSchema } from 'hyparquet';
import { speller, text, withoutConversion } from './parquet-json.js';

/** Snappy is built into hyparquet. */
const compressors = {
  GZIP: (bytes: Uint8Array) => new Uint8Array(gunzipSync(bytes)),
  BROTLI: (bytes: Uint8Array) => new Uint8Array(brotliDecompressSync(bytes)),
};

const parsers = { stringFromBytes: text, timestampFromNanoseconds: (nanos: bigint) => nanos };

/** A Parquet file's rows as JSON Lines, in chunks of about `chunkSize`. One row group is in memory at a time. */
export async function* parquetLines(path: string, chunkSize: number): AsyncIterable<Buffer> {
  const file = await asyncBufferFromFile(path);
  const stored = await parquetMetadataAsync(file, { geoparquet: false });
  const spell = speller(parquetSchema(stored));
  const metadata = { ...stored, schema: stored.schema.map(withoutConversion) };
  let rowEnd = 0;
  for (const group of metadata.row_groups) {
    const rowStart = rowEnd;
    rowEnd += Number(group.num_rows);
    let lines = '';
    for (const row of await parquetReadObjects({
      file,
      metadata,
      rowStart,
      rowEnd,
      compressors,
      parsers,
      utf8: false,
    })) {
      lines += `${spell(row)}\n`;
      if (lines.length < chunkSize) continue;
      yield Buffer.from(lines);
      lines = '';
    }
    yield Buffer.from(lines);
  }
}
