import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { finalize, load, verify } from '../dist/index.js';
import { METHODS, TAPS } from './plan.js';
import { loadTime } from './source.js';
import { COMMANDS } from './stories/command.js';

const COMMAND = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const TAP = fileURLToPath(new URL('tap.js', import.meta.url));
/** Batches here are small, and a first load must still use its second connection. */
const SHORTCUTS = 'headStart=100';
const HUNG_AFTER_MILLIS = 120_000;

/** The built command on one database, used as a scheduler would use it. */
export class Job {
  /** The command that is running, or that ran last. */
  current;

  constructor(lab, { method, tap, command }, database, port = lab.server.port) {
    this.lab = lab;
    this.tap = TAPS[tap];
    this.settings = {
      database_url: `postgresql://loader@127.0.0.1:${port}/${database}?sslmode=disable`,
      add_record_metadata: false,
      batch_size_rows: Math.ceil(lab.rows / 12),
      pipeline: 'chaos',
      ...METHODS[method],
      ...this.tap.settings,
      ...COMMANDS[command]?.settings,
    };
    this.config = lab.writeConfig(this.settings);
  }

  /** It ends only when a tap that it started has ended too, since that shares its stderr. */
  async command(args, stdin = 'ignore') {
    const { workFolder } = this.lab;
    const child = (this.current = spawn(process.execPath, [COMMAND, '--config', this.config, ...args], {
      cwd: workFolder,
      env: { TMPDIR: workFolder, SCD_SHORTCUTS: SHORTCUTS },
      stdio: [stdin, 'pipe', 'pipe'],
    }));
    // The loader has its own copy. With ours open, the tap would never notice that the loader is gone.
    stdin.destroy?.();
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output))
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    try {
      const [code, signal] = await once(child, 'close', { signal: AbortSignal.timeout(HUNG_AFTER_MILLIS) });
      return { code: code ?? signal, ...output };
    } catch (cause) {
      child.kill('SIGKILL');
      throw new Error(`The command did not end: ${output.stderr}`, { cause });
    }
  }

  /** Loads a day's extract. As under `meltano run`, `finalize` follows only if the tap and the loader succeeded. */
  async run(day, tapDiesAt) {
    const tap = [TAP, this.lab.extract(day, this.tap.closes).file, ...(tapDiesAt ? [String(tapDiesAt)] : [])];
    const args = [...this.tap.args, '--effective-at', loadTime(day)];
    if (this.tap.underRun) return summary(await this.command(['run', ...args, '--', process.execPath, ...tap]));

    const child = spawn(process.execPath, tap, { stdio: ['ignore', 'pipe', 'inherit'] });
    const [[tapCode], loaded] = await Promise.all([once(child, 'exit'), this.command(args, child.stdout)]);
    const confirmed = this.tap.finalizes && tapCode === 0 && loaded.code === 0;
    return summary(loaded, confirmed ? await this.command(['finalize']) : undefined);
  }

  /** The same job through the API, which spares the start of a process. Throws unless it succeeds. */
  async runHere(day) {
    const { closes, underRun, finalizes } = this.tap;
    const input = createReadStream(this.lab.extract(day, closes).file);
    const tap = underRun ? { interrupted: () => false } : undefined;
    const options = { env: {}, fullRefresh: !closes, effectiveAt: loadTime(day), tap };
    assert(!(await load(input, this.settings, options)).stoppedByGuard, 'The guard stopped an undisturbed run');
    const held = finalizes ? (await this.call(finalize)).tables.filter(({ result }) => result === 'held') : [];
    assert(held.length === 0, `finalize still holds deletes: ${held[0]?.why}`);
  }

  async verifyHere() {
    const broken = (await this.call(verify)).filter(({ violations }) => violations > 0);
    assert(broken.length === 0, `verify found: ${broken.map(({ table, invariant }) => `${table}: ${invariant}`)}`);
  }

  /** A function of the API, with the job's settings. */
  call(operation, options) {
    return operation(this.settings, { env: {}, ...options });
  }
}

function summary(loaded, finalize) {
  const lines = loaded.stdout.split('\n').slice(0, -1);
  return {
    loadCode: loaded.code,
    code: (finalize ?? loaded).code,
    finalizeRan: finalize !== undefined,
    states: lines.map((line) => JSON.parse(line)),
    log: loaded.stderr + (finalize?.stderr ?? ''),
  };
}
