import { ExitCode } from '../../common/errors.js';
import { WHY_HELD, counted, finalizeCommand as commandFor } from '../../refresh/explanations.js';
import { finalize } from '../../refresh/finalize.js';
import { Exit, connected, subcommand, wholeNumber } from '../command.js';
import type { Reporter } from '../output/reporter.js';

export function finalizeCommand(reporter: Reporter) {
  const command = subcommand('finalize', "apply the deletes that this pipeline's latest run held")
    .option('--run <number>', 'those of this run instead', wholeNumber)
    .option('--force', 'also those that the guard stops', false)
    .option('--dry-run', 'only count them', false);
  return command.action((options: { run?: number; force: boolean; dryRun: boolean }) =>
    connected(command, reporter, async ({ db, settings }) => {
      const { run, tables } = await finalize(db, { ...options, pipeline: settings.pipeline });
      if (tables.length === 0) reporter.info({ run }, `Run ${run} holds no deletes.`);
      for (const { stream, table, rows, stoppedByGuard } of tables) {
        if (stoppedByGuard) {
          const remedy = `If they are really gone from the source, run: ${commandFor(run, 'guard')}`;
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
