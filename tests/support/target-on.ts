import { sql } from '../../src/postgres/sql.js';
import { openSession, serverSettings } from './database.js';
import { Target } from './target.js';

/** A target on a server that the test has started, and may crash. */
export class TargetOn extends Target {
  distributes = false;

  constructor(public server) {
    super({ embedded_path: undefined, database_url: server.url });
  }

  async sql(statement) {
    const session = await openSession(serverSettings(this.server.url));
    await session.together([sql`SET search_path = ${sql.id(this.schema)}, ${sql.id(this.metadataSchema)}`]);
    return (await session.text(sql.raw(statement)).finally(() => session.close())).rows;
  }
}
