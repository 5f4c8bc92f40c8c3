import { type TableStatus, readStatus } from '../../pipeline/status.js';
import { counted } from '../../refresh/explanations.js';
import { connected, subcommand } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printObjects } from '../output/rows.js';
import { print } from '../output/stdout.js';
import { harmless } from '../output/terminal.js';

const toMinute = (time: string | null) => time && `${time.slice(0, 16)}Z`;

/** What is too wide for one table on a terminal comes after it. */
async function printForPeople(statuses: TableStatus[]): Promise<void> {
  const overview = statuses.map(({ table, live, deleted, held, rejects, ...status }) => ({
    table,
    live,
    deleted,
    held,
    rejects,
    'last run': `${status.last_run}, ${status.last_run_result}, ${toMinute(status.last_run_at)!}`,
    'last full refresh': toMinute(status.last_full_refresh),
  }));
  await printObjects(overview, 'table');
  for (const { table, held, held_because, apply_with } of statuses) {
    if (held > 0)
      await print(
        `${harmless(table)}: holding the deletes of ${counted(held, 'row')}, because ${held_because!}.\n  To apply them: ${apply_with!}\n`,
      );
  }
  const receipts = statuses
    .flatMap(({ erasures }) => erasures)
    .sort((a, b) => a.id - b.id)
    .map(({ id, erased_at, action, reason, tables: [counts] }) => {
      const { table, keys, rows, versions, rejects } = counts!;
      return { receipt: id, time: toMinute(erased_at), action, table, keys, rows, versions, rejects, reason };
    });
  await printObjects(receipts, 'table');
}

export function statusCommand(reporter: Reporter) {
  const command = subcommand('status', 'show rows, runs, held deletes, rejects and erasures per table').addOption(
    formatOption(),
  );
  return command.action(({ format }: { format: Format }) =>
    connected(command, reporter, async ({ db }) => {
      const statuses = await readStatus(db);
      if (statuses.length === 0) reporter.info({}, 'Nothing has been loaded into this database yet.');
      await (format === 'table' ? printForPeople(statuses) : printObjects(statuses, format));
    }),
  );
}
