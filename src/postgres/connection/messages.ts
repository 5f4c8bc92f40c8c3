// Decides which statements can share a message to Postgres, and so a round trip.
import { CopyIn } from '../copy/copy-in.js';
import { Sql } from '../sql.js';

/** The first word of a statement, if it is in capitals as we write it. */
export function keywordOf({ parts }: Sql): string {
  const start = parts.find((part) => typeof part !== 'string' || part.trim() !== '');
  return typeof start === 'string' ? /^\s*([A-Z]*)/.exec(start)![1]! : '';
}

const DDL = new Set(['ALTER', 'COPY', 'CREATE', 'DROP']);
const WITHOUT_RESULT = new Set(
  'ALTER ANALYZE BEGIN COMMIT CREATE DO DROP LOCK RELEASE ROLLBACK SAVEPOINT SET TRUNCATE'.split(' '),
);

class Uncounted extends Sql {}

/** Says that a write has no RETURNING and that no one reads its count, so that it can share a round trip with a COPY. */
export const uncounted = (statement: Sql): Sql =>
  ['INSERT', 'UPDATE', 'DELETE'].includes(keywordOf(statement)) ? new Uncounted(statement.parts) : statement;

/** pg-copy-streams reports no rows or count but those of its COPY. `CREATE TABLE ... AS` has a count. */
function canGoWithCopy(statement: Sql): boolean {
  if (statement instanceof Uncounted) return true;
  const keyword = keywordOf(statement);
  return WITHOUT_RESULT.has(keyword) && !(keyword === 'CREATE' && /\bAS\b/.test(statement.inlined()));
}

function canJoin(message: Sql[], next: Sql, isolatesDdl: boolean): boolean {
  if (isolatesDdl && (DDL.has(keywordOf(next)) || DDL.has(keywordOf(message[0]!)))) return false;
  if (next instanceof CopyIn) return message.every(canGoWithCopy);
  return !message.some((statement) => statement instanceof CopyIn) || canGoWithCopy(next);
}

/** `isolatesDdl`: DDL and COPY get a message each, as Citus passes the whole text of a message on to its workers. */
export function intoMessages(statements: readonly Sql[], isolatesDdl: boolean): Sql[][] {
  const messages: Sql[][] = [];
  for (const statement of statements) {
    const last = messages.at(-1);
    if (last && canJoin(last, statement, isolatesDdl)) last.push(statement);
    else messages.push([statement]);
  }
  return messages;
}

/** The line break ends any comment that a statement ends with. */
export const textOf = (message: readonly Sql[]) => message.map((statement) => statement.inlined()).join('\n;');
