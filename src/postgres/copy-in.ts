import type pg from 'pg';
import copyStreams from 'pg-copy-streams';
import { type Sql, sql } from './sql.js';

export const copyInto = (target: Sql) => sql`COPY ${target} FROM STDIN (FORMAT binary)`;

const ignore = () => undefined;

/** Runs `text`, whose last statement is `COPY ... FROM STDIN`. The chunks go to the socket as they are, uncopied. */
export async function copyIn(client: pg.Client, text: string, chunks: Iterable<Buffer>): Promise<void> {
  // The library expects COPY to be alone in its message, and has no handlers for the rows of other statements.
  const stream = Object.assign(copyStreams.from(text), { handleRowDescription: ignore, handleDataRow: ignore });
  let failure: Error | undefined;
  let wake: () => void = ignore;
  stream.on('error', (error) => {
    failure ??= error;
    wake();
  });

  // Not `pipeline`: it destroys a stream that has failed, which then writes to a connection it has let go of.
  const step = async (start: (done: () => void) => void) => {
    if (!failure) {
      await new Promise<void>((resolve) => {
        start((wake = resolve));
      });
    }
    if (failure) throw failure;
  };

  client.query(stream);
  try {
    for (const chunk of chunks) await step((done) => stream.write(chunk, done));
  } catch (error) {
    // If it was `chunks` that threw, Postgres is still waiting for rows. It answers the cancellation with an error.
    await step(() => stream.destroy()).catch(ignore);
    throw error;
  }
  await step((done) => stream.end(done));
}
