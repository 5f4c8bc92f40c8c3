import type { Database, Transaction } from './database.js';
import { sql } from './sql.js';

/** Runs `work` in a transaction, and takes back whatever it wrote. It must not commit. */
export const withRollback = <T>(db: Database, work: (tx: Transaction) => Promise<T>): Promise<T> =>
  db.transaction(async (tx) => {
    await tx.together([sql`SAVEPOINT unchanged`]);
    const result = await work(tx);
    await tx.commitWith([sql`ROLLBACK TO unchanged`]);
    return result;
  });
