import type { HashedKey } from '../../bookkeeping/blocks.js';
import { UsageError } from '../../common/errors.js';
import type { Transaction } from '../../postgres/database.js';
import { label } from '../../tables/names.js';
import { type Condition, Filter } from '../search/filter.js';
import type { ErasableTable } from '../stores.js';
import { type Blocklist, readBlocklists } from './blocklist.js';
import { hashesOver, readHashers } from './key-hasher.js';
import { asRecords, collect } from './stored-values.js';

/** A key that was given in full, under each of its table's hashers. */
export type GivenKey = (HashedKey & { list: Blocklist })[];

/** Throws unless `conditions` spell out whole keys. `flag` is the option that needs them. */
export async function readGivenKeys(
  tx: Transaction,
  stored: ErasableTable,
  { conditions, secret, flag }: { conditions: Condition[]; secret: string | undefined; flag: string },
): Promise<GivenKey[]> {
  const { table } = stored;
  const filter = new Filter(tx, stored, conditions);
  const spelled = filter.spelledKeys();
  if (!spelled) throw new UsageError(`${flag} needs the whole key of ${label(table)}`, 'Give each part with --key.');
  const hashers = await readHashers(tx, table, secret);
  const lists = await readBlocklists(tx, hashers);
  const hashesOf = hashesOver(hashers, table.key);
  const withList = (key: HashedKey) => ({ ...key, list: lists.find(({ hasher }) => hasher.id === key.hasherId)! });
  await tx.together(filter.stage());
  const keys = await collect(asRecords(tx, table.key, spelled, (values) => [hashesOf(values).map(withList)]));
  await tx.together([filter.work.drop()]);
  return keys;
}
