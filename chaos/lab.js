import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { startPostgres } from '../tests/support/postgres.js';
import { extract } from './source.js';

const SETTINGS = {
  // The machine stays up, so what the server wrote is safe without it.
  fsync: 'off',
  // A crash then loses the latest commits, unless the loader turns this on for itself.
  synchronous_commit: 'off',
  wal_writer_delay: '10s',
};

/** A throwaway server, and the files that jobs read. */
export class Lab {
  #folder = mkdtempSync(join(tmpdir(), 'scd-chaos-'));
  #extracts = new Map();
  #configs = 0;
  /** By database. A new connection costs more than most statements. */
  #clients = new Map();
  /** The loader's working and temporary folder, which must stay empty. */
  workFolder = join(this.#folder, 'work');

  static async start(rows) {
    const lab = Object.assign(new Lab(), { rows, server: await startPostgres({ settings: SETTINGS }) });
    process.on('exit', () => rmSync(lab.#folder, { recursive: true }));
    mkdirSync(lab.workFolder);
    await lab.query('postgres', 'CREATE ROLE loader LOGIN');
    return lab;
  }

  /** Runs statements as the superuser, and gives the last one's rows. */
  async query(database, ...statements) {
    const client = this.#clients.get(database) ?? (await this.#connect(database));
    let result;
    for (const statement of statements) result = await client.query(statement);
    return result.rows;
  }

  async #connect(database) {
    const options = '-c synchronous_commit=on -c TimeZone=UTC';
    const address = { host: '127.0.0.1', port: this.server.port, user: 'postgres', ssl: false };
    // If the server ends the connection, its next statement fails.
    const client = new pg.Client({ ...address, database, options }).on('error', () => {});
    await client.connect();
    this.#clients.set(database, client);
    return client;
  }

  async #disconnect(databases = [...this.#clients.keys()]) {
    for (const database of databases) {
      await this.#clients.get(database)?.end();
      this.#clients.delete(database);
    }
  }

  async crashServer() {
    await this.server.crashAndRestart();
    await this.#disconnect();
  }

  /** A load can have two. `which` is `both`, `first` or `last`. */
  async terminateBackends(which) {
    const chosen = { both: '', first: 'ORDER BY backend_start LIMIT 1', last: 'ORDER BY backend_start DESC LIMIT 1' };
    const backends = `SELECT pid FROM pg_stat_activity WHERE usename = 'loader' ${chosen[which]}`;
    await this.query('postgres', `SELECT pg_terminate_backend(pid) FROM (${backends}) AS backends`);
  }

  async createDatabase(name, template = 'template0', temporaryTables = true) {
    await this.#disconnect([name, template]);
    await this.query(
      'postgres',
      `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`,
      `CREATE DATABASE ${name} TEMPLATE ${template} OWNER loader`,
      ...(temporaryTables ? [] : [`REVOKE TEMPORARY ON DATABASE ${name} FROM PUBLIC, loader`]),
      // Until then, PostgreSQL does not log the next values of a copied sequence, and a crash would repeat them.
      'CHECKPOINT',
    );
    await this.query(name, 'GRANT CREATE ON SCHEMA public TO loader');
  }

  /** A crash empties the unlogged tables of every database, so a template keeps its fingerprints logged. */
  async setFingerprints(database, persistence) {
    const found = `SELECT tablename FROM pg_tables WHERE tablename LIKE 'scd_fingerprints_%'`;
    const tables = await this.query(database, found);
    if (tables.length === 0) throw new Error('The loads left no fingerprints, so no round would use them.');
    await this.query(database, ...tables.map(({ tablename }) => `ALTER TABLE _scd.${tablename} SET ${persistence}`));
  }

  extract(day, closes = false) {
    const file = join(this.#folder, `day-${day}-${closes}.jsonl`);
    if (!this.#extracts.has(file)) {
      const { bytes, streams } = extract(this.rows, day, closes);
      writeFileSync(file, bytes);
      this.#extracts.set(file, { file, streams });
    }
    return this.#extracts.get(file);
  }

  writeConfig(settings) {
    const file = join(this.#folder, `config-${this.#configs++}.json`);
    writeFileSync(file, JSON.stringify(settings));
    return file;
  }
}
