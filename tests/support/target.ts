import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { silentLog } from '../../src/common/log.js';
import { resolveSettings } from '../../src/config/resolve.js';
import { load } from '../../src/operations/load.js';
import { withDatabase } from '../../src/bookkeeping/open.js';
import { METADATA_TYPES } from '../../src/schema/sdc-columns.js';
import { sql } from '../../src/postgres/sql.js';
import { connectionSettings, hasServer, openSession } from './database.js';
import { inUtcOnWorkers, onCitus, withDistribution } from './distribution.js';
import { toText } from './singer.js';
import { shutDownEmbedded } from './warm-embedded.js';

export const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const folder = mkdtempSync(join(tmpdir(), 'target-scd-test-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** Sessions that have only read. Connecting costs more than most queries. */
const idleSessions = [];
afterAll(() => Promise.all(idleSessions.map((session) => session.close())));

/** Writes a file that lasts as long as the test file runs, and gives its path. */
export function tempFile(content, extension = '') {
  const path = join(folder, randomBytes(6).toString('hex') + extension);
  writeFileSync(path, content);
  return path;
}

/** A schema and a bookkeeping of its own in the shared test database, with the means to load and look. */
export class Target {
  schema = `t_${randomBytes(6).toString('hex')}`;
  metadataSchema = `${this.schema}_scd`;

  /** Whether its keyed streams get `distribute_by` without asking. */
  distributes = onCitus;

  constructor(public settings = {}) {}

  config(more = {}) {
    const place = { default_target_schema: this.schema, metadata_schema: this.metadataSchema };
    return { ...connectionSettings(), ...place, ...this.settings, ...more };
  }

  #configFor(messages, settings) {
    return this.distributes ? withDistribution(this.config(settings), messages) : this.config(settings);
  }

  /**
   * Loads in this process. `settings` go on top of the target's, `at` is the load time, and the rest are `load`'s
   * options. The summary, or the error that is thrown, also has the `states` that were given and the `logs`.
   */
  async load(messages, { settings, at, ...options } = {}) {
    const seen = { states: [], logs: [] };
    // On PGlite, every session starts by naming its folder.
    const note = (level) => (fields, message) => fields.embedded_path ?? seen.logs.push(`${level}: ${message}`);
    const input = messages[Symbol.asyncIterator] ? messages : [toText(messages)];
    try {
      const summary = await load(input, this.#configFor(messages, settings), {
        env: {},
        effectiveAt: at,
        log: { info: note('info'), warn: note('warn') },
        onState: (state) => void seen.states.push(state),
        ...options,
      });
      return { ...summary, ...seen };
    } catch (error) {
      throw Object.assign(error, seen);
    }
  }

  /** Gives `work` the database and the settings as a command other than a load has them, in this process. */
  using(work, more) {
    const settings = resolveSettings(this.config(more), { env: {}, log: silentLog, hasConfig: true });
    return withDatabase(settings, { log: silentLog, access: 'use' }, (db) => work(db, settings));
  }

  /** Starts the built command, with stdin open. `ended()` closes that and gives { code, stdout, stderr }. */
  async start(args = [], { settings, env, expected } = {}) {
    await shutDownEmbedded();
    const config = tempFile(JSON.stringify(this.#configFor(expected, settings)), '.json');
    const child = spawn(process.execPath, [COMMAND, '--config', config, ...args], {
      cwd: folder,
      env: { PATH: process.env.PATH, TZ: 'Pacific/Chatham', ...env },
    });
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output))
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    child.stdin.on('error', () => {});
    const closed = once(child, 'close');
    return {
      child,
      output,
      send: (messages) => child.stdin.write(toText(messages)),
      async printed(text) {
        while (!output.stdout.includes(text)) {
          const ended = await Promise.race([once(child.stdout, 'data').then(() => false), closed]);
          if (ended && !output.stdout.includes(text)) throw new Error(`It never printed ${text}: ${output.stderr}`);
        }
      },
      async ended() {
        child.stdin.end();
        const [code, signal] = await closed;
        return { code: code ?? signal, ...output };
      },
    };
  }

  /** Runs the built command to its end. */
  async command(args, { input = '', ...options } = {}) {
    const running = await this.start(args, { ...options, expected: input || undefined });
    running.send(input);
    return running.ended();
  }

  /** The rows that a command prints. It must succeed. */
  async printed(args, options) {
    const { code, stdout, stderr } = await this.command(args, options);
    if (code !== 0) throw new Error(`Exit ${code}: ${stderr}`);
    return stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  /** Runs statements with the target's schemas on the path. Gives the last one's rows as lists of Postgres's text. */
  async sql(...statements) {
    const reusable = hasServer && statements.every((statement) => /^\s*(SELECT|TABLE)\b/.test(statement));
    const session = (reusable && idleSessions.pop()) || (await openSession());
    try {
      await session.together([sql`SET search_path = ${sql.id(this.schema)}, ${sql.id(this.metadataSchema)}, public`]);
      const run = async () => {
        let result;
        for (const statement of statements) result = await session.text(sql.raw(statement));
        return result.rows;
      };
      return await (onCitus && reusable ? inUtcOnWorkers(session, run) : run());
    } finally {
      if (reusable) idleSessions.push(session);
      else await session.close();
    }
  }

  /** For a test that makes its own tables before the first load. */
  createSchema(...statements) {
    return this.sql(`CREATE SCHEMA ${this.schema}`, ...statements);
  }

  /**
   * Whole rows, as `to_jsonb` gives them. The metadata columns, which hold clock times, are left out unless the target's
   * settings name `add_record_metadata`. Use `sql` for numbers that a double cannot hold.
   */
  async rows(table, orderBy = 'id') {
    const hidden = 'add_record_metadata' in this.settings ? [] : [...METADATA_TYPES.keys()];
    const rows = await this.sql(
      `SELECT to_jsonb(whole.*) - '{${hidden.join()}}'::text[] FROM ${sql.id(table).inlined()} AS whole ORDER BY ${orderBy}`,
    );
    return rows.map(([json]) => JSON.parse(json));
  }
}

export const freshTarget = (settings) => new Target(settings);

/** The error of a load that must fail. */
export const failure = (loading) =>
  loading.then(
    () => Promise.reject(new Error('The load succeeded.')),
    (error) => error,
  );

/** Days, as `rows` gives their midnights. Each also serves as a load time. */
export const [MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY] = [2, 3, 4, 5, 6].map(
  (day) => `2025-06-0${day}T00:00:00+00:00`,
);
