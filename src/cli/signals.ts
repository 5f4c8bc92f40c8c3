import { ExitCode } from '../common/errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Shorter than the time that Docker gives before it kills. */
const GRACE_MILLIS = 8000;

let handler: ((signal: NodeJS.Signals) => void) | undefined;
let signalled = false;

/**
 * A signal ends the program at once, which rolls back whatever is open, unless `onSignal` has asked for time. The
 * handlers are explicit because process 1 of a container gets no default ones.
 */
export function handleSignals(report: (signal: NodeJS.Signals) => void): void {
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      const quit = () => {
        report(signal);
        process.exit(ExitCode.Failure);
      };
      if (!handler || signalled) quit();
      signalled = true;
      setTimeout(quit, GRACE_MILLIS).unref();
      handler?.(signal);
    });
  }
}

export function onSignal(wrapUp: (signal: NodeJS.Signals) => void): void {
  handler = wrapUp;
}
