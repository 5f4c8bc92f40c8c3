import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run as runTap, undo } from '../../src/index.js';
import { ownServerTest } from '../support/database.js';
import { startPostgres } from '../support/postgres.js';
import { ROOT, emptyFolder } from './support/checkout.js';
import { attempt, run } from './support/run.js';
import { venv } from './support/venv.js';

ownServerTest("dbt's source freshness follows the run log of the example's table", async () => {
  const dbt = join(await venv('dbt-core==1.10.23', 'dbt-postgres==1.10.2'), 'dbt');
  const cwd = emptyFolder();
  cpSync(join(ROOT, 'examples', 'dbt'), cwd, { recursive: true });
  const server = await startPostgres();
  const env = { PGHOST: '127.0.0.1', PGPORT: String(server.port), PGUSER: 'postgres', PGDATABASE: 'postgres' };
  const psql = async (statement) => (await run(server.program('psql'), ['-AtXc', statement], { env })).stdout;
  const tap = [process.execPath, join(ROOT, 'examples', 'tap-plants.mjs')];
  const loadDay = (...args) =>
    runTap({ database_url: server.url, load_method: 'scd2' }, { env: {}, tap: [...tap, ...args] });
  const freshness = async () => {
    const { code, stdout } = await attempt(dbt, ['source', 'freshness'], { cwd, env });
    expect(stdout).not.toContain('Deprecat');
    return [code, JSON.parse(readFileSync(join(cwd, 'target', 'sources.json'), 'utf8')).results[0].status];
  };

  try {
    await loadDay('1');
    await loadDay('2');
    await psql(`UPDATE _scd.run_tables SET ended_at = ended_at - interval '4 days'`);
    await expect(loadDay('2', '--crash')).rejects.toMatchObject({ exitCode: 5 });
    expect(await freshness()).toStrictEqual([1, 'error']);

    await undo({ database_url: server.url }, { env: {}, run: (await loadDay('2')).run });
    expect(await freshness()).toStrictEqual([1, 'error']);

    // A load that changes no row is still a fresh one.
    expect((await loadDay('2')).streams).toMatchObject([{ records: 3, unchanged: 3 }]);
    expect(await freshness()).toStrictEqual([0, 'pass']);

    await run(dbt, ['run'], { cwd, env });
    expect(await psql('SELECT name FROM analytics.live_plants ORDER BY id')).toBe('fern\nivy\nsage\n');
  } finally {
    await server.stop();
  }
});
