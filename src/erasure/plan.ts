import type { ErasureCounts } from '../bookkeeping/receipt.js';
import type { Run } from '../bookkeeping/runs.js';
import type { ErasureSettings } from './erase-table.js';
import type { Reason } from './reason.js';
import type { Assignment } from './replacements.js';
import type { Condition } from './search/filter.js';

export interface ErasureRequest {
  /** None means every row, which only `set` or `lift` can go with. */
  conditions: Condition[];
  /** Columns to overwrite, instead of removing rows. */
  set: Assignment[];
  lift: boolean;
  settings: ErasureSettings;
}

/** What an erasure, a purge or a lift would do. It lasts for the transaction that made it. */
export interface Plan {
  counts: ErasureCounts[];
  /** Has `reason` mask whatever it quotes of the values that are about to go. */
  mask?: (reason: Reason) => Promise<void>;
  carryOut: (receipt: number, run: Run) => Promise<void>;
}
