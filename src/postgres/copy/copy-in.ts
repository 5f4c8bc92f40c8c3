import { from as copyFrom } from 'pg-copy-streams';
import type { Client } from '../connection/link.js';
import { Sql, sql } from '../sql.js';

/** Postgres starts on a message only when it has all of it. */
const MAX_MESSAGE_BYTES = 256 * 1024;

/**
 * `COPY ... FROM STDIN` with its input, to be given to `together` like any statement. The chunks are asked for when
 * it is sent, and each may be used again once the next is asked for.
 */
export class CopyIn extends Sql {
  constructor(
    readonly target: Sql,
    readonly chunks: Iterable<Buffer>,
    /** The types of a row's fields. Only a COPY that gives them can be combined with others. */
    readonly types: readonly string[] | undefined,
  ) {
    super(sql`COPY ${target} FROM STDIN (FORMAT binary)`.parts);
  }
}

export const copyInto = (target: Sql, chunks: Iterable<Buffer>, types?: readonly string[]) =>
  new CopyIn(target, chunks, types);

/** A socket may still hold a write that is under its high-water mark when it asks for more, so those are copies. */
function* piecesOf(chunks: Iterable<Buffer>, highWaterMark: number): Iterable<Buffer> {
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += MAX_MESSAGE_BYTES) {
      const piece = chunk.subarray(at, at + MAX_MESSAGE_BYTES);
      yield piece.length < highWaterMark ? Buffer.from(piece) : piece;
    }
  }
}

/** Runs `text`, which has one `COPY ... FROM STDIN` and no statement that returns rows. Gives the count of rows. */
export async function runCopyIn(client: Client, text: string, chunks: Iterable<Buffer>): Promise<number> {
  const stream = client.query(copyFrom(text));
  const state: { error?: Error; wake?: () => void } = {};
  stream.on('error', (error) => {
    state.error ??= error;
    state.wake?.();
  });
  // Not `pipeline`: the stream cannot be destroyed after an error, and a buffered chunk would be overwritten.
  const finish = (step: (done: () => void) => void) =>
    new Promise<void>((resolve) => {
      state.wake = resolve;
      if (state.error) resolve();
      else step(resolve);
    });

  try {
    for (const piece of piecesOf(chunks, client.socket.writableHighWaterMark)) {
      await finish((done) => stream.write(piece, done));
      if (state.error) break;
    }
  } catch (error) {
    // Postgres is still waiting for rows. It answers the cancellation with an error.
    await finish(() => stream.destroy());
    throw error;
  }
  await finish((done) => stream.end(done));
  if (state.error) throw state.error;
  return stream.rowCount;
}
