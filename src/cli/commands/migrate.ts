import { Option } from 'commander';
import type { HardDeletes } from '../../config/types.js';
import { migrateHistory } from '../../history/migrate.js';
import { label } from '../../tables/names.js';
import { TABLE_HELP, connected, subcommand } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printObjects } from '../output/rows.js';

export function migrateCommand(reporter: Reporter) {
  const mode = new Option('--hard-deletes <mode>', 'the mode to convert to; required').choices([
    'new_record',
    'invalidate',
    'ignore',
  ]);
  const command = subcommand('migrate', 'convert a history to another way of recording deletes')
    .argument('<table>', TABLE_HELP)
    .addOption(mode.makeOptionMandatory())
    .option('--dry-run', 'only count what would change', false)
    .addOption(formatOption());
  return command.action(
    (name: string, { hardDeletes, dryRun, format }: { hardDeletes: HardDeletes; dryRun: boolean; format: Format }) =>
      connected(command, reporter, async ({ db, table }) => {
        const entry = await table(name);
        const counts = await migrateHistory(db, entry, hardDeletes, dryRun);
        const report = { table: label(entry), ...counts };
        // Side by side, the fields are too wide for a terminal.
        const upright = Object.entries(report).map(([field, value]) => ({ field, value: String(value) }));
        await printObjects(format === 'table' ? upright : [report], format);
        reporter.info(
          {},
          dryRun
            ? 'That was a dry run, so nothing changed.'
            : `Loads of ${label(entry)} now need history.hard_deletes set to ${hardDeletes}.`,
        );
      }),
  );
}
