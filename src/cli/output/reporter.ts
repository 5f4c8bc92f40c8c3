import type { Log } from '../../common/log.js';
import { asMeltanoUtility, underMeltano } from '../../config/environment.js';
import type { Summary } from '../../pipeline/summary.js';

/** All that a command says on stderr. */
export interface Reporter extends Log {
  error(fields: object, message: string): void;
  /** Shows how a load goes, until `summarize`. */
  follow(progress: () => Summary): void;
  /** Takes the line of progress away, as stdout may be the same terminal. */
  makeRoom(): void;
  summarize(summary: Summary): void;
}

export async function createReporter(): Promise<Reporter> {
  if (process.stderr.isTTY) return new (await import('./terminal-reporter.js')).TerminalReporter();
  // `meltano run` never parses the log of a utility, whatever its capabilities say.
  if (asMeltanoUtility(process.env)) return (await import('./plain-reporter.js')).plainReporter;
  return (await import('./json-reporter.js')).jsonReporter(underMeltano(process.env));
}
