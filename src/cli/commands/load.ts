import { fstatSync, openSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { Command } from 'commander';
import { counted } from '../../common/counted.js';
import { ExitCode, TargetError, UsageError } from '../../common/errors.js';
import { dryRunLog } from '../../pipeline/dry-run.js';
import type { Input } from '../../pipeline/input.js';
import { type LoadOptions, load } from '../../operations/load.js';
import type { Config } from '../../operations/shared/types.js';
import type { Summary } from '../../pipeline/summary.js';
import { Exit, call } from '../command.js';
import { fileChunks } from '../file-chunks.js';
import type { Reporter } from '../output/reporter.js';
import { StdoutClosed, print } from '../output/stdout.js';
import { harmlessJson } from '../output/terminal.js';
import { pipeChunks } from '../pipe-chunks.js';
import { stopOnSignal } from '../signals.js';

export const withLoadOptions = (command: Command) =>
  command
    .option('--full-refresh', 'say that the input carries every row, so those that it lacks were deleted')
    .option('--effective-at <time>', "the load time, in ISO 8601, instead of the database's clock")
    .option('--dry-run', 'count what would change, on temporary copies of the tables, and print no STATE');

function warnOfLosses({ streams, dryRun }: Summary, reporter: Reporter): void {
  const log = dryRun ? dryRunLog(reporter) : reporter;
  for (const { stream, rejected, replacedCharacters } of streams) {
    if (rejected > 0)
      log.warn(
        { stream, rejected },
        `Rejected ${counted(rejected, 'record')} of stream ${stream}.${dryRun ? '' : ' See target-scd status.'}`,
      );
    if (replacedCharacters === 0) continue;
    const message = `Replaced ${replacedCharacters} NULs or lone surrogates in stream ${stream} with U+FFFD, as Postgres cannot store them.`;
    log.warn({ stream, replacedCharacters }, message);
  }
}

async function printState(state: string): Promise<void> {
  await print(`${process.stdout.isTTY ? harmlessJson(state) : state}\n`).catch((error: unknown) => {
    if (!(error instanceof StdoutClosed)) throw error;
    const remedy = 'Check the program that reads it, and run again.';
    throw new TargetError(ExitCode.Failure, 'Stdout was closed, so STATE cannot be delivered', remedy);
  });
}

/** Calls `load` or `run`, prints its STATE, and reports the counts however it ends. */
export async function loadAndReport(
  command: Command,
  reporter: Reporter,
  operation: (config: Config, options: LoadOptions) => Promise<Summary>,
): Promise<void> {
  const { fullRefresh, effectiveAt, dryRun } = command.optsWithGlobals<LoadOptions>();
  let progress: (() => Summary) | undefined;
  try {
    const { stoppedByGuard, streams } = await call(command, reporter, operation, {
      fullRefresh,
      effectiveAt,
      dryRun,
      startedAt: 0,
      signal: stopOnSignal(),
      onStart: (current) => {
        reporter.follow((progress = current));
      },
      onState: (state) => {
        reporter.makeRoom();
        return printState(state);
      },
    });
    if (streams.length === 0)
      reporter.warn({}, "The input had no streams. See the tap's log, and check that its catalog selects some.");
    if (stoppedByGuard) throw new Exit(ExitCode.Guard);
  } finally {
    if (progress) {
      warnOfLosses(progress(), reporter);
      reporter.summarize(progress());
      if (dryRun) reporter.info({}, 'That was a dry run, so nothing changed.');
    }
  }
}

function openInput(path: string | undefined): Input {
  if (path === undefined || path === '-') {
    if (isatty(0)) {
      throw new UsageError(
        'There is no input',
        'Pipe a tap into target-scd, or pass --input FILE. See target-scd --help.',
      );
    }
    const stdin = fstatSync(0);
    if (stdin.isFile()) return fileChunks(0);
    return stdin.isFIFO() || stdin.isSocket() ? pipeChunks(0) : process.stdin;
  }
  const unreadable = (why: string) =>
    new UsageError(`The input ${path} cannot be read (${why})`, 'Check the path after --input.');
  let fd: number;
  try {
    fd = openSync(path, 'r');
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).code ?? 'unknown error');
  }
  const stats = fstatSync(fd);
  if (stats.isDirectory()) throw unreadable('it is a folder');
  return stats.isFIFO() ? pipeChunks(fd) : fileChunks(fd);
}

export async function loadStdin(command: Command, reporter: Reporter): Promise<void> {
  const input = openInput(command.opts<{ input?: string }>().input);
  await loadAndReport(command, reporter, (config, options) => load(input, config, options));
}
