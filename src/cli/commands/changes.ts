import { requireHistory } from '../../history/history.js';
import { changesQuery, settledRun } from '../../history/queries.js';
import { pages } from '../../postgres/cursor.js';
import { connected, subcommand, wholeNumber } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printRows } from '../output/rows.js';

interface Options {
  afterRun?: number;
  timeField: string;
  deletedField: string;
  format: Format;
}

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
  return command.action((name: string, { afterRun, timeField, deletedField, format }: Options) =>
    connected(command, reporter, async ({ db, table }) => {
      const entry = await table(name);
      const history = await requireHistory(db, entry);
      const cursor = Math.max(afterRun ?? 0, await settledRun(db, entry.id));
      const query = changesQuery(history, {
        timeField,
        deletedField,
        runs: afterRun === undefined ? undefined : [afterRun, cursor],
      });
      await db.session.transaction(() => printRows(pages(db.session, query), format, deletedField), 'read only');
      reporter.info({ cursor }, `For what comes next, pass --after-run ${cursor}`);
    }),
  );
}
