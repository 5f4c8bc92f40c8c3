// A loader that leaves the session's zone alone has filled `timestamp` columns with the server's local time.
import { TIMESTAMP, parseType } from '../codecs/types.js';
import { UsageError } from '../common/errors.js';
import type { Log } from '../common/log.js';
import type { Database } from '../postgres/database.js';
import { sql } from '../postgres/sql.js';
import type { Evolution } from './evolve.js';
import { label } from './names.js';
import type { Column } from './table.js';

/** Those of `columns` that were just taken over and may hold local times, with their zone. */
async function findLocalTimes(db: Database, { table, adopted }: Evolution, columns: Column[]) {
  const zoneless = columns.filter(({ name, type }) => adopted.includes(name) && parseType(type).base === TIMESTAMP);
  if (zoneless.length === 0) return undefined;
  const { rows } = await db.query<{ zone: string }>(sql`
    SELECT reset_val AS zone FROM pg_settings
    WHERE name = 'TimeZone' AND EXISTS (SELECT 1 FROM ${table.ref} LIMIT 1)`);
  const zone = rows[0]?.zone;
  if (zone === undefined || /^(Etc\/)?(UTC|UCT|GMT|Universal|Zulu)[+-]?0?$/i.test(zone)) return undefined;
  return { names: zoneless.map(({ name }) => name), zone };
}

/** Call it before the takeover is committed. A record would miss its row, and add a second or overwrite another. */
export async function refuseLocalKey(db: Database, evolution: Evolution): Promise<void> {
  const { table } = evolution;
  const local = await findLocalTimes(db, evolution, table.appended ? [] : table.key);
  if (!local) return;
  const { names, zone } = local;
  const changes = names.map(
    (name) => sql`ALTER ${sql.id(name)} TYPE timestamptz USING ${sql.id(name)} AT TIME ZONE ${zone}`,
  );
  throw new UsageError(
    `The key of table ${label(table)} may hold times of the server's zone, ${zone}, in ${names.join(', ')}, so records in UTC could miss their rows`,
    `Convert it, with UTC as the zone if the tap's times have no offset: ${sql`ALTER TABLE ${table.ref} ${sql.join(changes)}`.inlined()}`,
  );
}

export async function warnOfLocalTimes(db: Database, evolution: Evolution, log: Log): Promise<void> {
  const { entry, table } = evolution;
  const local = await findLocalTimes(db, evolution, table.data);
  if (!local) return;
  const { names, zone } = local;
  log.warn(
    { stream: entry.stream, columns: names, zone },
    `Table ${label(table)} gets times in UTC from now on, but its rows may hold those of the server's zone, ${zone}, in ${names.join(', ')}. A load that sends every row again corrects them.`,
  );
}
