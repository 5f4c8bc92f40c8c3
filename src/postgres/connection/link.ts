import type { Duplex } from 'node:stream';
import pg from 'pg';
import type { Sql } from '../sql.js';

/** Proof that a pooler has kept us on one server connection. */
export interface BackendGuard {
  /** Runs once, with the session's set-up. */
  mark: Sql;
  /** Fails with `code` on a server connection that does not carry the mark. */
  check: Sql;
  code: string;
}

/** A connected client, and what a session must know about its other end. */
export interface ConnectedClient {
  client: Client;
  /** For messages: "the connection to ...". */
  name: string;
  guard?: BackendGuard;
  embedded?: {
    /** Says that the next query has a `COPY ... FROM STDIN`. */
    expectCopy(): void;
    close(): Promise<void>;
  };
}

const GOODBYE_MILLIS = 5000;

/** pg connects the stream that it is given. Ours is connected already, and may be TLS, a tunnel or PGlite. */
function asSocket(stream: Duplex): Duplex {
  const connect = () => {
    process.nextTick(() => stream.emit('connect'));
  };
  return Object.assign(stream, { connect, setNoDelay: () => stream });
}

/** pg's client on an open stream. `drop` cuts the stream, and whatever carries it. */
export class Client extends pg.Client {
  constructor(
    readonly socket: Duplex,
    readonly drop: () => void,
    config: pg.ClientConfig,
  ) {
    // pg fills what a config leaves empty from `process.env`, which the settings may not have been resolved with.
    const { PGOPTIONS, PGREPLICATION } = process.env;
    const blanks = { options: config.options ?? (PGOPTIONS && ' '), replication: PGREPLICATION && 'false' };
    super({ ...config, ...blanks, ssl: false, sslnegotiation: 'postgres', stream: () => asSocket(socket) });
    // Calls report a break by rejecting. The event, with no listener, would end the process.
    this.on('error', () => undefined);
  }

  /** Waits for the server to close its end, by when it has freed our locks; but not for a server that is gone. */
  async hangUp(): Promise<void> {
    const timer = setTimeout(this.drop, GOODBYE_MILLIS);
    await this.end();
    clearTimeout(timer);
    this.drop();
  }
}
