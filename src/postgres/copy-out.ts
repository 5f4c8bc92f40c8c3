import pg from 'pg';

/** Runs `COPY ... TO STDOUT`. Postgres sends each row as a message, whose memory pg uses again after `onRow`. */
export function copyOut(client: pg.Client, text: string, onRow: (bytes: Buffer) => void): Promise<unknown> {
  const handleCopyData = ({ chunk }: { chunk: Buffer }) => {
    onRow(chunk);
  };
  return new Promise((resolve, reject) => {
    client.query(Object.assign(new pg.Query(text).on('error', reject).on('end', resolve), { handleCopyData }));
  });
}
