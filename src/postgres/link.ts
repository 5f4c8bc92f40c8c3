import pg from 'pg';
import type { Sql } from './sql.js';

/** Proof that a pooler has kept us on one server connection. */
export interface BackendGuard {
  /** Runs once, with the session's set-up. */
  mark: Sql;
  /** Fails with `code` on a server connection that does not carry the mark. */
  check: Sql;
  code: string;
}

/** A connected client, and what a session must know about its other end. */
export interface Link {
  client: Client;
  /** For messages: "the connection to ...". */
  name: string;
  guard?: BackendGuard;
  embedded?: {
    /** Says how many times the next query has `COPY ... FROM STDIN`. */
    expectCopies(count: number): void;
    close(): Promise<void>;
  };
}

const GOODBYE_MILLIS = 5000;

/** pg's client, deaf to the `PG*` variables with which it fills whatever a config leaves empty. */
export class Client extends pg.Client {
  /** The process id that the other end announced. */
  declare readonly processID: number | null;

  constructor(
    private readonly startup: { user: string; database: string; application_name?: string; options?: string },
    config: pg.ClientConfig,
  ) {
    super({ user: startup.user, database: startup.database, ssl: false, sslnegotiation: 'postgres', ...config });
    // Calls report a break by rejecting. The event, with no listener, would end the process.
    this.on('error', () => undefined);
  }

  /** pg calls this for the fields of the startup message. */
  getStartupConf(): Record<string, string> {
    return Object.fromEntries(Object.entries(this.startup).filter(([, value]) => value));
  }

  /** Waits for the server to close its end, by when it has freed our locks; but not for a server that is gone. */
  async hangUp(): Promise<void> {
    const timer = setTimeout(() => {
      this.drop();
    }, GOODBYE_MILLIS);
    await this.end();
    clearTimeout(timer);
  }

  drop(): void {
    this.connection.stream.destroy();
  }
}
