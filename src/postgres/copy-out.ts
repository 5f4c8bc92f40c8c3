import type { Duplex } from 'node:stream';
import pg from 'pg';

const CHUNK_BYTES = 256 * 1024;
const MAX_WAITING_CHUNKS = 4;

/**
 * Gathers the rows of `COPY ... TO STDOUT` into chunks, and stops reading the socket while the reader is behind.
 */
export class CopyOut {
  private readonly waiting: Buffer[] = [];
  private chunk = Buffer.alloc(0);
  private used = 0;
  private socket?: Duplex;
  private wake?: () => void;
  private ended = false;
  private discarding = false;

  run(client: pg.Client, text: string): Promise<void> {
    this.socket = client.connection.stream;
    return new Promise<void>((resolve, reject) => {
      const query = new pg.Query(text).on('error', reject).on('end', () => {
        resolve();
      });
      const handleCopyData = ({ chunk }: { chunk: Buffer }) => {
        if (!this.discarding) this.add(chunk);
      };
      client.query(Object.assign(query, { handleCopyData }));
    }).finally(() => {
      this.seal();
      this.socket?.resume();
    });
  }

  async *chunks(): AsyncIterable<Buffer> {
    while (this.waiting.length > 0 || !this.ended) {
      const chunk = this.waiting.shift();
      if (chunk) {
        yield chunk;
      } else {
        this.socket?.resume();
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
    }
  }

  end(): void {
    this.ended = true;
    this.wake?.();
  }

  discardRest(): void {
    this.discarding = true;
    this.socket?.resume();
  }

  /** Copies the row, because pg's parser reuses the memory under it. */
  private add(row: Buffer): void {
    if (this.used + row.length > this.chunk.length) {
      this.seal();
      this.chunk = Buffer.allocUnsafe(Math.max(CHUNK_BYTES, row.length));
      if (this.waiting.length >= MAX_WAITING_CHUNKS) this.socket?.pause();
    }
    this.chunk.set(row, this.used);
    this.used += row.length;
  }

  private seal(): void {
    if (this.used === 0) return;
    this.waiting.push(this.chunk.subarray(0, this.used));
    this.used = 0;
    this.wake?.();
  }
}
