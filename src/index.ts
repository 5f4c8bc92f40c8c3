export { ExitCode, InputError, type Place, TargetError, UsageError } from './common/errors.js';
export type { Log } from './common/log.js';
export type { Input } from './pipeline/input.js';
export { type LoadOptions, load } from './pipeline/load.js';
export type { StreamSummary, Summary } from './pipeline/summary.js';
