import { counted } from '../../common/counted.js';
import { ExitCode } from '../../common/errors.js';
import { sql } from '../../postgres/sql.js';
import { WHY_HELD, howToApply } from '../../refresh/explanations.js';
import { finalize } from '../../refresh/finalize.js';
import { readHolds } from '../../refresh/holds.js';
import { Exit, connected, subcommand, wholeNumber } from '../command.js';
import type { Reporter } from '../output/reporter.js';

export function finalizeCommand(reporter: Reporter) {
  const command = subcommand('finalize', "apply the deletes that this pipeline's latest run held")
    .option('--run <number>', 'apply the deletes of this run instead', wholeNumber)
    .option('--force', 'apply them even if the guard finds them too many', false)
    .option('--dry-run', 'count them, and change nothing', false);
  return command.action((options: { run?: number; force: boolean; dryRun: boolean }) =>
    connected(command, reporter, async ({ db, settings }) => {
      const { run, tables } = await finalize(db, { ...options, pipeline: settings.pipeline });
      if (tables.length === 0) {
        const others = (await readHolds(db, sql`run <> ${run}`)).length > 0;
        reporter.info({ run }, `Run ${run} holds no deletes.${others ? ' Other runs do; see target-scd status.' : ''}`);
      }
      for (const { stream, table, rows, stoppedByGuard } of tables) {
        if (stoppedByGuard) {
          const remedy = howToApply(run, 'guard');
          reporter.warn(
            { run, stream, held: rows },
            `Still holding the deletes of ${counted(rows, 'row')} of ${table}, because ${WHY_HELD.guard}. ${remedy}`,
          );
        } else {
          reporter.info(
            { run, stream, deleted: rows },
            `${options.dryRun ? 'Would delete' : 'Deleted'} ${counted(rows, 'row')} of ${table}.`,
          );
        }
      }
      if (tables.some(({ stoppedByGuard }) => stoppedByGuard)) throw new Exit(ExitCode.Guard);
    }),
  );
}
