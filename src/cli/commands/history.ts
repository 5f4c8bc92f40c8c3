import { UsageError } from '../../common/errors.js';
import { requireHistory } from '../../history/history.js';
import { timelineQuery } from '../../history/queries.js';
import { pages } from '../../postgres/cursor.js';
import { readLiteral } from '../../tables/literal.js';
import { columnName, label } from '../../tables/names.js';
import { connected, subcommand } from '../command.js';
import { parseCondition } from '../conditions.js';
import type { Reporter } from '../output/reporter.js';
import { type Format, formatOption, printRows } from '../output/rows.js';
import { annotated, printTimeline } from '../output/timeline.js';

export function historyCommand(reporter: Reporter) {
  const command = subcommand('history', "show one row's versions, and what changed in each")
    .argument('<table>')
    .requiredOption('--key <col=value...>', 'each part of its key')
    .addOption(formatOption());
  return command.action((name: string, { key, format }: { key: string[]; format: Format }) =>
    connected(command, reporter, async ({ db, table }) => {
      const history = await requireHistory(db, await table(name));
      const parts = history.table.key;
      const given = key.map((argument) => parseCondition('--key', argument));
      const values = parts.map((part) => {
        const found = given.find(({ column, operator }) => columnName(column) === part.name && operator === '=');
        if (found && given.length === parts.length) return readLiteral(part, found.value).sql;
        const example = parts.map((each) => `--key ${each.name}=VALUE`).join(' ');
        throw new UsageError(`That is not one key of ${label(history.table)}`, `Give ${example}.`);
      });
      await db.session.transaction(() => {
        const versions = pages(db.session, timelineQuery(history, values));
        return format === 'table'
          ? printTimeline(versions, parts.length)
          : printRows(annotated(versions, parts.length), format);
      }, 'read only');
    }),
  );
}
