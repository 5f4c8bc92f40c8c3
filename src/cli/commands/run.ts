import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import writeFileAtomic from 'write-file-atomic';
import { ExitCode, TargetError, UsageError } from '../../common/errors.js';
import { interruption, subcommand } from '../command.js';
import type { Reporter } from '../output/reporter.js';
import { onSignal } from '../signals.js';
import { loadAndReport, withLoadOptions } from './load.js';

/** A tap as a child process. It starts when its output is first read, so not at all if the settings are bad. */
class Tap {
  #child: ChildProcess | undefined;
  #signal: NodeJS.Signals | undefined;

  constructor(
    readonly program: string,
    readonly args: string[],
  ) {}

  /** Throws at its end unless the tap succeeded. */
  async *output(): AsyncIterable<Buffer> {
    if (this.#signal) throw interruption(this.#signal);
    const child = (this.#child = spawn(this.program, this.args, { stdio: ['ignore', 'pipe', 'inherit'] }));
    const failure = new Promise<string | undefined>((resolve) => {
      child.on('error', ({ code }: NodeJS.ErrnoException) => {
        resolve(`could not be started (${code ?? 'unknown error'})`);
      });
      child.on('exit', (code, signal) => {
        resolve(code === 0 ? undefined : code === null ? `was killed by ${signal!}` : `exited with code ${code}`);
      });
    });
    yield* child.stdout;
    // Taps made with the Meltano SDK exit 0 on SIGTERM.
    const how = (await failure) ?? (this.interrupted() ? 'was stopped by a signal' : undefined);
    if (how === undefined) return;
    const remedy = 'What it sent is loaded, and no unfinished refresh deleted anything. See its log, and run it again.';
    throw new TargetError(ExitCode.TapFailed, `The tap ${this.program} ${how}`, remedy);
  }

  interrupted(): boolean {
    return this.#signal !== undefined;
  }

  signal(signal: NodeJS.Signals): void {
    this.#signal = signal;
    this.#child?.kill(signal);
  }
}

async function saveState(file: string, state: string): Promise<void> {
  await writeFileAtomic(file, `${state}\n`).catch((error: unknown) => {
    const problem = `The state file ${file} cannot be written (${(error as NodeJS.ErrnoException).code ?? 'unknown error'})`;
    throw new UsageError(problem, 'Give --state a file in a folder that you may write to.');
  });
}

export function runCommand(reporter: Reporter) {
  const command = withLoadOptions(
    subcommand('run', 'start a tap and load its output; its exit code confirms a refresh'),
  )
    .usage('[options] -- TAP [ARGS...]')
    .option('--state <file>', 'pass this file to the tap if it exists, and keep the latest STATE in it')
    .argument('<tap...>', 'the tap and its arguments; no shell reads them')
    .passThroughOptions();
  return command.action(async ([program, ...args]: string[], { state }: { state?: string }) => {
    const tap = new Tap(program!, state !== undefined && existsSync(state) ? [...args, '--state', state] : args);
    const stopTap = (signal: NodeJS.Signals = 'SIGTERM') => {
      tap.signal(signal);
    };
    onSignal(stopTap);
    process.once('exit', () => {
      stopTap();
    });
    const onState = state === undefined ? undefined : (value: string) => saveState(state, value);
    await loadAndReport(command, reporter, tap.output(), { tap, onState });
  });
}
