import pg from 'pg';
import { DatabaseFailure } from '../../common/errors.js';
import { CopyIn, runCopyIn } from '../copy/copy-in.js';
import { runCopyOut } from '../copy/copy-out.js';
import type { ConnectedClient } from './link.js';
import { intoMessages, keywordOf, textOf } from './messages.js';
import { poolerFailure } from '../server/pooler.js';
import type { Result, Row, TextResult } from '../results.js';
import { sql, type Sql } from '../sql.js';

const AS_TEXT = { getTypeParser: () => (text: string) => text };

type Reply = Pick<pg.QueryResult<Row>, 'command' | 'rows' | 'rowCount'>;

const toResult = ({ rows, rowCount }: Reply): Result => ({ rows, count: rowCount ?? rows.length });

const rolledBack = () =>
  new DatabaseFailure(
    'Postgres rolled the transaction back, because a statement in it had failed',
    'Nothing of it was stored; see the server log for the first error.',
  );

/** One connection, to a server or to the embedded database. `Database` describes its calls. */
export class Session {
  readonly embedded: boolean;
  readonly lost: Promise<Error>;
  private announceLoss: (failure: Error) => void = () => undefined;
  /** Set once the session is of no more use. */
  private failure?: Error;
  private closing?: Promise<void>;
  /** The open transaction's BEGIN, until it has gone with the first statement. */
  private unsentBegin?: Sql;
  private isolatesDdl = false;
  private busy = false;
  private inTransaction = false;
  private beginFailed = false;
  private committed = false;
  /** Called when Postgres is ready for the next call, or never will be. */
  private onSettled?: () => void;
  /** An error that Postgres has not yet followed with "ready": if the connection ends now, this is why. */
  private lastError?: Error;

  constructor(private readonly link: ConnectedClient) {
    const { client } = link;
    this.embedded = link.embedded !== undefined;
    this.lost = new Promise((resolve) => (this.announceLoss = resolve));
    client.setTypeParser(pg.types.builtins.INT8, Number);
    client.on('drain', () => this.onSettled?.());
    client.on('error', (error) => {
      this.abandon(this.brokenBy(this.lastError ?? error));
    });
  }

  async query<R = Row>(statement: Sql): Promise<Result<R>> {
    const { text, values } = statement.bound();
    if (values.length === 0) return (await this.together([statement]))[0] as Result<R>;
    await this.sendBegin();
    return toResult(await this.call(() => this.link.client.query<Row>(text, values))) as Result<R>;
  }

  async together(statements: readonly Sql[]): Promise<Result[]> {
    if (statements.length === 0) return [];
    return (await this.send(statements)).slice(-statements.length).map(toResult);
  }

  async text(statement: Sql): Promise<TextResult> {
    await this.sendBegin();
    const config = { ...statement.bound(), rowMode: 'array' as const, queryMode: 'extended', types: AS_TEXT };
    const { fields, rows } = await this.call(() => this.link.client.query<(string | null)[]>(config));
    return { fields: fields.map(({ name, dataTypeID }) => ({ name, typeId: dataTypeID })), rows };
  }

  /** `COPY ... TO STDOUT`. `onChunk` must not throw. */
  async copyOut(statement: Sql, onChunk: (bytes: Buffer) => void): Promise<void> {
    await this.sendBegin();
    const text = statement.inlined();
    await this.call(() => runCopyOut(this.link.client, text, onChunk));
  }

  /** From now on DDL and COPY get a message each, as Citus needs. */
  isolateDdl(): void {
    this.isolatesDdl = true;
  }

  async transaction<T>(work: () => Promise<T>, mode?: 'read only'): Promise<T> {
    if (this.inTransaction) throw new Error('Transactions do not nest');
    this.unsentBegin = sql`BEGIN ISOLATION LEVEL ${mode ? sql`REPEATABLE READ READ ONLY` : sql`READ COMMITTED`}`;
    this.inTransaction = true;
    try {
      const value = await work();
      await this.commitWith([]);
      return value;
    } catch (error) {
      await this.rollBack();
      throw error;
    } finally {
      this.inTransaction = this.beginFailed = this.committed = false;
    }
  }

  close(): Promise<void> {
    this.failure ??= new DatabaseFailure(`The connection to ${this.link.name} is closed`, 'Open a new one.');
    this.onSettled?.();
    return (this.closing ??= this.link.client.hangUp().then(() => this.link.embedded?.close()));
  }

  async commitWith(statements: readonly Sql[]): Promise<Result[]> {
    if (this.committed && statements.length === 0) return [];
    const replies = await this.commit(statements);
    return replies.slice(replies.length - statements.length).map(toResult);
  }

  private async commit(statements: readonly Sql[]): Promise<Reply[]> {
    const { guard, name } = this.link;
    try {
      const ending = [...(guard ? [guard.check] : []), sql`COMMIT`];
      const results = await this.send([...statements, ...ending]);
      if (results.at(-1)?.command !== 'COMMIT') throw rolledBack();
      this.committed = true;
      return results.slice(0, -ending.length);
    } catch (error) {
      if (guard && error instanceof pg.DatabaseError && error.code === guard.code) this.abandon(poolerFailure(name));
      throw this.failure ?? error;
    }
  }

  private async rollBack(): Promise<void> {
    this.unsentBegin = undefined;
    if (!this.busy && this.link.client.getTransactionStatus() === 'I') return;
    try {
      await this.send([sql`ROLLBACK`]);
    } catch (error) {
      // Left open, the transaction would be committed with the next one.
      this.abandon(this.brokenBy(error as Error));
    }
  }

  /** For a call that cannot share a message with it. */
  private async sendBegin(): Promise<void> {
    if (this.unsentBegin) await this.send([]);
  }

  /** All of the statements take effect or none, however many messages they need. */
  private async send(statements: readonly Sql[]): Promise<Reply[]> {
    this.assertUsable();
    const all = this.unsentBegin ? [this.unsentBegin, ...statements] : statements;
    this.unsentBegin = undefined;
    const messages = intoMessages(all, this.isolatesDdl);
    if (messages.length > 1 && !this.inTransaction) {
      let replies: Reply[] = [];
      await this.transaction(async () => (replies = await this.commit(all)));
      return replies;
    }
    const replies = [];
    for (const message of messages) replies.push(await this.sendMessage(message));
    return replies.flat();
  }

  private async sendMessage(message: Sql[]): Promise<Reply[]> {
    const { client, embedded } = this.link;
    const text = textOf(message);
    const copy = message.find((statement) => statement instanceof CopyIn);
    // pg gives an array for several statements, and a bare result for one.
    if (!copy) return [await this.call(() => client.query<Row>(text))].flat();
    const copied = await this.call(() => {
      embedded?.expectCopy();
      return runCopyIn(client, text, copy.chunks);
    });
    return message.map((each) => ({ command: keywordOf(each), rows: [], rowCount: each === copy ? copied : 0 }));
  }

  /** Returns or throws only once Postgres is ready for the next call, or never will be. */
  private async call<T>(send: () => Promise<T>): Promise<T> {
    this.assertUsable();
    this.busy = true;
    const settled = new Promise<void>((resolve) => (this.onSettled = resolve));
    try {
      const value = await send();
      await settled;
      return value;
    } catch (error) {
      // Severities are translated, so only what follows an error tells whether it was fatal.
      if (error instanceof pg.DatabaseError) this.lastError = error;
      await settled;
      // A syntax error stops its whole message, BEGIN too. Later statements must not commit one by one.
      this.beginFailed = this.inTransaction && this.link.client.getTransactionStatus() === 'I';
      throw this.failure ?? error;
    } finally {
      this.busy = false;
      this.lastError = undefined;
    }
  }

  private assertUsable(): void {
    if (this.failure) throw this.failure;
    if (this.busy) throw new Error('Calls on one session must not overlap');
    if (this.beginFailed) throw rolledBack();
    if (this.committed) throw new Error('Nothing may follow commitWith in its transaction');
  }

  private brokenBy(cause: Error): Error {
    return new DatabaseFailure(
      `The connection to ${this.link.name} was lost: ${cause.message}`,
      'What was committed is kept. Run the command again once the database is available.',
    );
  }

  private abandon(failure: Error): void {
    if (this.failure) return;
    this.failure = failure;
    this.link.client.drop();
    this.onSettled?.();
    this.announceLoss(failure);
  }
}
