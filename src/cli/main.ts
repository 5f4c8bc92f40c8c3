#!/usr/bin/env node
import { CommanderError } from 'commander';
import { ExitCode, InputError, TargetError } from '../common/errors.js';
import { Exit } from './command.js';
import { createReporter } from './output/create-reporter.js';
import type { Reporter } from './output/reporter.js';
import { StdoutClosed } from './output/stdout.js';
import { createProgram } from './program.js';
import { handleSignals } from './signals.js';

function report(reporter: Reporter, error: unknown): ExitCode {
  if (error instanceof Exit) return error.exitCode;
  if (error instanceof StdoutClosed) return ExitCode.Done;
  if (error instanceof CommanderError) return error.exitCode === 0 ? ExitCode.Done : ExitCode.Usage;
  if (error instanceof TargetError) {
    reporter.error({ ...(error instanceof InputError && error.at), exitCode: error.exitCode }, error.message);
    return error.exitCode;
  }
  // The message of an error that we did not expect could quote a record, unless the system wrote it.
  const { name, code, message, syscall, stack = '' } = error as NodeJS.ErrnoException;
  const where = /^ +at (.*)$/m.exec(stack)?.[1]?.replace(/[^(]*[/\\]/, '') ?? 'an unknown place';
  const what = syscall ? message : `${code ?? name} in ${where}, which is a bug to report`;
  reporter.error({ exitCode: ExitCode.Failure }, `Unexpected failure: ${what}. What was committed is kept.`);
  return ExitCode.Failure;
}

const reporter = await createReporter();
handleSignals((interruption) => report(reporter, interruption));
try {
  const program = await createProgram(reporter, process.argv.slice(2));
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(reporter, error);
}
// A tap may still hold stdin open. The empty write waits for any help text to drain.
process.stdout.write('', () => process.exit());
