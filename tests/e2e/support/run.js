import { spawn } from 'node:child_process';
import { once } from 'node:events';

const NO_TRACKING = {
  MELTANO_SEND_ANONYMOUS_USAGE_STATS: 'false',
  MELTANO_DISABLE_TRACKING: 'true',
  MELTANO_CLI_DISABLE_VERSION_CHECK: 'true',
  DBT_SEND_ANONYMOUS_USAGE_STATS: 'false',
  DO_NOT_TRACK: '1',
};

/** Many images set this, and uv compiles nothing, so each start of a Python tool would compile it all again. */
const KEEP_BYTECODE = { PYTHONDONTWRITEBYTECODE: '' };

/** Pins all that the pinned tools depend on, in Meltano's own installs too. Move it on when a pin needs that. */
const NO_NEW_RELEASES = { UV_EXCLUDE_NEWER: '2026-12-26T00:00:00Z' };

/**
 * Starts a program with no shell, and with `env` on top of this process's. `output` grows as it prints, and `ended`
 * gives { code, stdout, stderr }, where `code` may be a signal's name.
 */
export function start(program, args = [], { env, ...options } = {}) {
  const child = spawn(program, args, {
    env: { ...process.env, ...NO_TRACKING, ...KEEP_BYTECODE, ...NO_NEW_RELEASES, ...env },
    ...options,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => {});
  const ended = once(child, 'close').then(([code, signal]) => ({ code: code ?? signal, ...output }));
  return { child, output, ended };
}

/** Runs a program to its end, however that turns out. */
export function attempt(program, args, { input = '', ...options } = {}) {
  const { child, ended } = start(program, args, options);
  child.stdin.end(input);
  return ended;
}

/** Runs a program that must succeed. */
export async function run(program, args = [], options = {}) {
  const result = await attempt(program, args, options);
  if (result.code === 0) return result;
  throw new Error(`${program} ${args.join(' ')} ended with ${result.code}:\n${result.stdout}${result.stderr}`);
}
