import { UsageError } from '../common/errors.js';
import { loadWith } from '../pipeline/load.js';
import type { Summary } from '../pipeline/summary.js';
import { settingsFrom } from './shared/connect.js';
import type { LoadOptions } from './load.js';
import { readState, saveState } from './tap/state-file.js';
import { Tap } from './tap/tap.js';
import type { Config } from './shared/types.js';

export interface RunOptions extends Omit<LoadOptions, 'tap'> {
  /** The tap and its arguments. No shell reads them. */
  tap: readonly string[];
  /** Keeps the latest STATE in this file, and passes it to the tap next time as `--state FILE`. */
  stateFile?: string;
}

/** Starts a tap and loads its output. `signal` stops the tap, and what it still sends is loaded. */
export async function run(config: Config, options: RunOptions): Promise<Summary> {
  const { stateFile, signal } = options;
  const [program, ...args] = options.tap;
  if (!program) throw new UsageError('There is no tap to start', 'Give its command and its arguments.');
  const settings = settingsFrom(config, options);
  // A tap that got its state would send only what is new.
  const state = stateFile === undefined || settings.fullRefreshAsked ? undefined : readState(stateFile);
  const tap = new Tap(program, state === undefined ? args : [...args, '--state', stateFile!], signal);
  try {
    const summary = await loadWith(tap.output(), settings, {
      ...options,
      signal: undefined,
      startedAt: 'once connected',
      tap: { interrupted: () => signal?.aborted ?? false, state },
      onState: async (value) => {
        if (stateFile !== undefined) await saveState(stateFile, value);
        await options.onState?.(value);
      },
    });
    // A signal that came after the tap had ended still kept its refreshes from being applied.
    signal?.throwIfAborted();
    return summary;
  } finally {
    tap.stop();
  }
}
