import { ExitCode, TargetError, UsageError } from '../../common/errors.js';
import { pages } from '../../postgres/cursor.js';
import { isDatabaseError } from '../../postgres/errors.js';
import { sql } from '../../postgres/sql.js';
import { connected, subcommand } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printRows } from '../output/rows.js';

const FIRST_WORD = /^(?:\s|\(|--.*\n|\/\*[^]*?\*\/)*(\w*)/;

export function sqlCommand(reporter: Reporter) {
  const command = subcommand('sql', 'run a read-only query')
    .argument('<query>', 'one SELECT, WITH, VALUES, TABLE, EXPLAIN or SHOW statement')
    .addOption(formatOption());
  return command.action((query: string, { format }: { format: Format }) => {
    const word = FIRST_WORD.exec(query)![1]!.toLowerCase();
    const takesCursor = ['select', 'with', 'values', 'table'].includes(word);
    if (!takesCursor && word !== 'explain' && word !== 'show') {
      throw new UsageError(
        'The sql command only reads',
        'Give one SELECT, WITH, VALUES, TABLE, EXPLAIN or SHOW statement.',
      );
    }
    return connected(command, reporter, async ({ db: { session } }) => {
      const show = async () => {
        // EXPLAIN ANALYZE can create a table even in a read-only transaction, so nothing of this one is kept.
        session.defer(sql`SAVEPOINT untouched`);
        await printRows(takesCursor ? pages(session, sql.raw(query)) : [await session.text(sql.raw(query))], format);
        session.defer(sql`ROLLBACK TO untouched`);
      };
      await session.transaction(show, 'read only').catch((error: unknown) => {
        if (!isDatabaseError(error)) throw error;
        throw new TargetError(
          ExitCode.Failure,
          `The query failed: ${error.message}`,
          error.hint ?? 'Mend it and try again.',
        );
      });
    });
  });
}
