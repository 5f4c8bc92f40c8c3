import { readFingerprintKey } from '../bookkeeping/secrets.js';
import type { Shortcuts } from '../config/shortcuts.js';
import type { SchemaChange } from '../merge/side-table.js';
import type { Database } from '../postgres/database.js';
import { hasCopies } from '../tables/distribution.js';
import { FingerprintBudget } from './budget.js';
import { type FingerprintCache, NO_FINGERPRINTS } from './cache.js';
import { isFingerprints } from './stored.js';
import { type CacheRequest, TableCache } from './table-cache.js';

/** For a table that keeps no fingerprints. Any that it once had would go out of date. */
const DROPS_FINGERPRINTS: FingerprintCache = {
  ...NO_FINGERPRINTS,
  afterEvolve: (_, { workTables }: SchemaChange) =>
    Promise.resolve(workTables.filter(isFingerprints).map((work) => work.drop())),
};

/** Gives each stream of a run its cache. They share the database's secret key, and a limit on memory. */
export class RunFingerprints {
  readonly #budget = new FingerprintBudget();

  private constructor(
    private readonly key: string,
    private readonly shortcuts: Shortcuts,
  ) {}

  static async open(db: Database, shortcuts: Shortcuts): Promise<RunFingerprints> {
    return new RunFingerprints(await readFingerprintKey(db), shortcuts);
  }

  /** They take so much memory that batches should be small. */
  get leaveLittleMemory(): boolean {
    return this.#budget.isTight;
  }

  /** Gives a cache that does nothing where no record can be skipped. */
  cacheFor(db: Database, request: CacheRequest): FingerprintCache {
    const { table, settings } = request;
    const { key, shortcuts } = this;
    // A fingerprint holds its row's xmin, and each of Citus's copies of a row has another.
    const canSkip = settings.skipUnchanged && table.canonicalKey && !table.appended && !hasCopies(table);
    if (!canSkip || shortcuts.fingerprints === Infinity) return DROPS_FINGERPRINTS;
    return new TableCache({ db, budget: this.#budget, shortcuts, fingerprintKey: key }, request);
  }
}
