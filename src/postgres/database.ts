import type { Log } from '../common/log.js';
import type { Settings } from '../config/types.js';
import { connect } from './connection/connect.js';
import { binaryCopyOf, valueReader } from './copy/copy-out.js';
import { explain } from './errors.js';
import type { Session } from './connection/session.js';
import type { Result, Row, TextResult } from './results.js';
import { type Sql, sql } from './sql.js';

/**
 * A connection, and what the loader must know of the database behind it. Calls must not overlap. `bigint` results are
 * numbers, so read users' data with `text`.
 */
export interface Database {
  /** One statement, with bound values. */
  query: <R = Row>(statement: Sql) => Promise<Result<R>>;
  /** These statements, all or none, with one result each. They share one round trip; a COPY adds its own. */
  together: (statements: readonly Sql[]) => Promise<Result[]>;
  /** One statement, with its result as Postgres prints it. */
  text: (statement: Sql) => Promise<TextResult>;
  /** Reads a query of one `bytea` column with COPY. `onValue` gets each that is not NULL, and must not keep it. */
  copyOut: (query: Sql, onValue: (bytes: Buffer) => void) => Promise<void>;
  /** Commits when `work` returns, and rolls back if it throws. BEGIN goes with the first statement. */
  transaction: <T>(work: (tx: Transaction) => Promise<T>, mode?: 'read only') => Promise<T>;
  /** Resolves, with the error to report, if the connection breaks; also while it is idle. Never rejects. */
  lost: Promise<Error>;
  /** The server's process for this connection. */
  pid: number;
  /** Set on a load's second connection: the process of its first, which holds the locks. */
  firstPid?: number;
  /** It is PGlite, not a server. */
  embedded: boolean;
  log: Log;
  metadataSchema: string;
  /** A table of the bookkeeping. */
  meta: (name: string) => Sql;
  /** False only for a command that reads, before the first load. */
  hasBookkeeping: boolean;
  /** As Postgres names it, such as `UTF8` or `LATIN1`. */
  encoding: string;
  hasCitus: boolean;
  hasPublications: boolean;
  allowsTemporaryTables: boolean;
  /** A range of `ctid`s is read without a scan of the whole table. */
  scansRanges: boolean;
  lockTimeoutSeconds: number;
  /** The session's prepared statements, by what they are for. */
  prepared: Map<'relation', Sql>;
}

/** The database inside a transaction. A function that needs one asks for this type. */
export interface Transaction extends Database {
  /** The transaction's last statements. They go in one round trip with its COMMIT, and nothing may follow them. */
  commitWith: (statements: readonly Sql[]) => Promise<Result[]>;
}

type Abilities = Pick<
  Database,
  'pid' | 'encoding' | 'hasCitus' | 'hasPublications' | 'allowsTemporaryTables' | 'scansRanges'
>;

async function open(session: Session, settings: Settings, log: Log): Promise<Database> {
  const { metadataSchema, lockTimeoutSeconds } = settings;
  const { rows } = await session.query<Abilities>(sql`
    SELECT pg_backend_pid() AS pid,
           EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') AS "hasCitus",
           current_setting('server_encoding') AS encoding,
           EXISTS (SELECT FROM pg_publication) AS "hasPublications",
           has_database_privilege(current_database(), 'TEMPORARY') AS "allowsTemporaryTables",
           current_setting('server_version_num')::integer >= 140000
             AND current_setting('enable_tidscan')::boolean AS "scansRanges"`);
  const meta = (name: string) => sql.id(metadataSchema, name);
  const db: Database = {
    query: (statement) => session.query(statement),
    together: (statements) => session.together(statements),
    text: (statement) => session.text(statement),
    copyOut: (query, onValue) => session.copyOut(binaryCopyOf(query), valueReader(onValue)),
    lost: session.lost,
    embedded: session.embedded,
    transaction: (work, mode) =>
      session.transaction(() => work({ ...db, commitWith: (statements) => session.commitWith(statements) }), mode),
    log,
    metadataSchema,
    meta,
    lockTimeoutSeconds,
    prepared: new Map(),
    hasBookkeeping: true,
    ...rows[0]!,
  };
  if (db.hasCitus) session.isolateDdl();
  return db;
}

/** Connects, and disconnects after `work`. It does not look at the bookkeeping; `withDatabase` does. */
export async function withConnection<T>(settings: Settings, log: Log, work: (db: Database) => Promise<T>): Promise<T> {
  const session = await connect(settings.connection, { lockTimeoutSeconds: settings.lockTimeoutSeconds, log });
  try {
    return await work(await open(session, settings, log));
  } catch (error) {
    throw explain(error);
  } finally {
    await session.close();
  }
}
