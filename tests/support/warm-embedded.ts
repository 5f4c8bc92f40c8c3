// PGlite takes seconds to start, and a test opens it for every load and query. So where it is the shared test database,
// it stays up between sessions. A command, being another process, still opens the folder for itself.
import { connectionSettings, hasServer } from './database.js';

let warm;

/** Call it before another process opens the shared database. */
export async function shutDownEmbedded() {
  const running = warm;
  warm = undefined;
  await running?.shutDown();
}

if (!hasServer) {
  const { PGlite } = await import('@electric-sql/pglite');
  const create = PGlite.create.bind(PGlite);
  PGlite.create = async (folder, options) => {
    if (!String(folder).startsWith(connectionSettings().embedded_path)) return create(folder, options);
    if (warm) return warm;
    const database = await create(folder);
    const endSession = async () => {
      await database.exec('ROLLBACK');
      await database.exec('DISCARD ALL');
    };
    return (warm = Object.assign(database, { shutDown: database.close.bind(database), close: endSession }));
  };
  afterAll(shutDownEmbedded);
}
