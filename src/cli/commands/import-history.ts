import { type ImportHistoryOptions, importHistory } from '../../operations/import-history.js';
import { TABLE_HELP, call, subcommand } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printObject } from '../output/rows.js';

type Flags = Omit<ImportHistoryOptions, 'table'> & { format: Format };

export function importHistoryCommand(reporter: Reporter) {
  const command = subcommand('import-history', 'put the versions of dbt, dlt, Fivetran or another tool before ours')
    .argument('<table>', TABLE_HELP)
    .requiredOption('--from <table>', "the other tool's table, or a view of it; required")
    .option('--time-zone <zone>', 'the zone of its times that have none, such as UTC or Europe/Berlin')
    .option('--valid-from <column>', "its column with a version's first instant")
    .option('--valid-to <column>', "its column with the instant after a version's last")
    .option('--is-deleted <column>', 'its column that is true, or has a time, where the row was deleted')
    .option('--leave-out <columns...>', 'its columns that are not to be imported')
    .option('--already-mapped', "its rows and values are as the table's stream map would leave them")
    .option('--dry-run', 'only count what would change', false)
    .addOption(formatOption());
  return command.action(async (table: string, { format, ...flags }: Flags) => {
    await printObject(await call(command, reporter, importHistory, { table, ...flags }), format);
  });
}
