import type { Duplex } from 'node:stream';
import pg from 'pg';
import type { Row } from './session.js';
import { Sql, sql } from './sql.js';

/** Postgres starts on a message only when it has all of it. */
const MAX_MESSAGE_BYTES = 256 * 1024;
const [COPY_DATA, COPY_DONE] = [0x64, 0x63];
const COPY_FAIL = Buffer.from('f\0\0\0\x05\0', 'latin1');

/**
 * `COPY ... FROM STDIN` with its input, for a script or to be deferred like any statement. The chunks are asked for
 * when it is sent, and each may be used again once the next is asked for.
 */
export class CopyIn extends Sql {
  constructor(
    statement: Sql,
    readonly chunks: Iterable<Buffer>,
  ) {
    super(statement.parts);
  }
}

export const copyInto = (target: Sql, chunks: Iterable<Buffer>) =>
  new CopyIn(sql`COPY ${target} FROM STDIN (FORMAT binary)`, chunks);

function header(type: number, bodyBytes: number): Buffer {
  const bytes = Buffer.from([type, 0, 0, 0, 0]);
  bytes.writeInt32BE(4 + bodyBytes, 1);
  return bytes;
}

function* messagesOf(copies: readonly CopyIn[]): Iterable<Buffer[]> {
  for (const { chunks } of copies) {
    for (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += MAX_MESSAGE_BYTES) {
        const body = chunk.subarray(at, at + MAX_MESSAGE_BYTES);
        yield [header(COPY_DATA, body.length), body];
      }
    }
    yield [header(COPY_DONE, 0)];
  }
}

/** Resolves once the socket is done with the bytes, to whether it could send them. */
function write(socket: Duplex, pieces: Buffer[]): Promise<boolean> {
  return new Promise((resolve) => {
    socket.cork();
    for (const piece of pieces.slice(0, -1)) socket.write(piece);
    socket.write(pieces.at(-1), (error) => {
      resolve(!error);
    });
    socket.uncork();
  });
}

/**
 * Runs `text`, which has the statements of `copies`, in one round trip. Their input follows unasked, since Postgres
 * ignores what comes for a COPY that has failed or never began. pg-copy-streams takes two round trips for each COPY.
 */
export async function runWithInput(client: pg.Client, text: string, copies: readonly CopyIn[]) {
  const socket = client.connection.stream;
  const query = Object.assign(new pg.Query<Row>(text), { handleCopyInResponse: () => undefined });
  const outcome = { failed: false };
  const results = new Promise<pg.QueryResult<Row>>((resolve, reject) => query.on('end', resolve).on('error', reject));
  const ended = results.catch(() => (outcome.failed = true));

  client.query(query);
  try {
    for (const message of messagesOf(copies)) if (outcome.failed || !(await write(socket, message))) break;
  } catch (error) {
    // Postgres is still waiting for rows. It answers the cancellation with an error.
    await write(socket, [COPY_FAIL]);
    await ended;
    throw error;
  }
  return results;
}
