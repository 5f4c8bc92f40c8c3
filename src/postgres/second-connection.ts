import { once } from 'node:events';
import { silentLog } from '../common/log.js';
import type { Settings } from '../config/types.js';
import { type Database, withConnection } from './database.js';

/** A connection beside a load's first, which it can do without. If the server refuses it, it is never ready. */
export class SecondConnection {
  #db: Database | undefined;
  #isLent = false;
  /** Set once it was asked for. */
  #ended: Promise<void> | undefined;
  readonly #closing = new AbortController();

  constructor(
    private readonly first: Database,
    private readonly settings: Settings,
  ) {}

  /** The first call starts to connect. Nothing waits for that, since a full pool answers only when the load has ended. */
  isReady(): boolean {
    this.#ended ??= this.#connect().catch(() => undefined);
    return this.#db !== undefined && !this.#isLent;
  }

  /** Call it only while it `isReady`. */
  async lend<T>(work: (db: Database) => Promise<T>): Promise<T> {
    this.#isLent = true;
    try {
      return await work(this.#db!);
    } finally {
      this.#isLent = false;
    }
  }

  async close(): Promise<void> {
    const isOpen = this.#db !== undefined;
    this.#closing.abort();
    if (isOpen) await this.#ended;
  }

  #connect(): Promise<void> {
    const connection = { ...this.settings.connection, giveUp: this.#closing.signal };
    return withConnection({ ...this.settings, connection }, silentLog, (db) => this.#serve(db));
  }

  async #serve(db: Database): Promise<void> {
    const { signal } = this.#closing;
    if (signal.aborted) return;
    db.firstPid = this.first.pid;
    this.#db = db;
    await Promise.race([db.lost, once(signal, 'abort')]);
    this.#db = undefined;
  }
}
