import { silentLog } from '../common/log.js';
import { type Input, keepingIntact } from '../pipeline/input.js';
import { type LoadOptions as PipelineOptions, loadWith } from '../pipeline/load.js';
import type { Summary } from '../pipeline/summary.js';
import { settingsFrom } from './shared/connect.js';
import { noteLoad } from './meltano/job-notes.js';
import type { Config, Options } from './shared/types.js';

export interface LoadOptions extends Options, PipelineOptions {
  /** As `--full-refresh`. */
  fullRefresh?: boolean;
  /** As `--effective-at`. */
  effectiveAt?: string;
}

/** Loads Singer messages. */
export function load(input: Input, config?: Config, options: LoadOptions = {}): Promise<Summary> {
  return keepingIntact(input, async () => {
    const settings = settingsFrom(config, options);
    const summary = await loadWith(input, settings, options);
    if (!options.dryRun) noteLoad(options.env ?? process.env, settings, summary.run, options.log ?? silentLog);
    return summary;
  });
}
