import { type FeedRequest, readFeed } from '../../history/feed.js';
import { connected, subcommand, wholeNumber } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printRows } from '../output/rows.js';

export function changesCommand(reporter: Reporter) {
  const command = subcommand('changes', 'print every version and every delete, oldest first')
    .argument('<table>')
    .option(
      '--after-run <cursor>',
      'only what is new since the cursor that the last call gave; start with 0',
      wholeNumber,
    )
    .option('--time-field <name>', "the field for an entry's time", '_sdc_valid_from')
    .option('--deleted-field <name>', 'the field that marks a delete', 'deleted')
    .addOption(formatOption());
  return command.action((name: string, request: FeedRequest & { format: Format }) =>
    connected(command, reporter, async ({ db, table }) => {
      const cursor = await readFeed(db, await table(name), request, (entries) =>
        printRows(entries, request.format, request.deletedField),
      );
      reporter.info({ cursor }, `For what comes next, pass --after-run ${cursor}`);
    }),
  );
}
