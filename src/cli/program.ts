import { Command, Option } from 'commander';
import { UsageError } from '../common/errors.js';
import { about, aboutMarkdown, version } from '../config/about.js';
import { withConfig } from './command.js';
import { asOfCommand } from './commands/as-of.js';
import { changesCommand } from './commands/changes.js';
import { eraseCommand } from './commands/erase.js';
import { finalizeCommand } from './commands/finalize.js';
import { historyCommand } from './commands/history.js';
import { loadStdin, withLoadOptions } from './commands/load.js';
import { migrateCommand } from './commands/migrate.js';
import { runCommand } from './commands/run.js';
import { sqlCommand } from './commands/sql.js';
import { statusCommand } from './commands/status.js';
import { verifyCommand } from './commands/verify.js';
import type { Reporter } from './output/reporter.js';
import { print } from './output/stdout.js';

const COMMANDS = [
  runCommand,
  finalizeCommand,
  statusCommand,
  sqlCommand,
  historyCommand,
  asOfCommand,
  changesCommand,
  migrateCommand,
  eraseCommand,
  verifyCommand,
];

const EXIT_CODES = `
Exit codes: 0 done, 1 database or unexpected failure, 2 usage or settings,
3 bad input, 4 deletes stopped by the guard, 5 the tap failed.`;

export function createProgram(reporter: Reporter): Command {
  const program = withLoadOptions(withConfig(new Command('target-scd')))
    .description(
      'A Singer target for PostgreSQL. With no command, it loads messages from stdin and prints their STATE.',
    )
    .option('--input <file>', 'read messages from this file instead')
    .option('--about', 'describe the capabilities and settings')
    .addOption(new Option('--format <format>', 'for --about').choices(['json', 'markdown']))
    .version(version, '--version')
    .addHelpText('after', EXIT_CODES)
    .enablePositionalOptions()
    .exitOverride();
  for (const make of COMMANDS) program.addCommand(make(reporter).exitOverride());

  // Left unheeded, a flag such as --format before a command's name would be a silent surprise.
  program.hook('preSubcommand', (_, command) => {
    const shared = command.name() === 'run' ? ['config', 'fullRefresh', 'effectiveAt'] : ['config'];
    const stray = program.options.find(
      (option) => option.attributeName() in program.opts() && !shared.includes(option.attributeName()),
    );
    if (stray)
      throw new UsageError(
        `${stray.long!} does not go before ${command.name()}`,
        `See target-scd ${command.name()} --help.`,
      );
  });

  return program.allowExcessArguments().action(async (options: { about?: boolean; format?: string }) => {
    if (program.args.length > 0)
      throw new UsageError(`There is no command ${program.args[0]!}`, 'See target-scd --help.');
    if (options.format !== undefined && !options.about)
      throw new UsageError('--format goes with --about, or after a command that prints rows', 'See target-scd --help.');
    if (!options.about) await loadStdin(program, reporter);
    else await print(options.format === 'markdown' ? aboutMarkdown() : `${JSON.stringify(about(), null, 2)}\n`);
  });
}
