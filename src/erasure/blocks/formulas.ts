// A block knows a key as it was stored. If a stream map computes that key differently, the block cannot match it.
import { isDeepStrictEqual } from 'node:util';
import { type Formulas, saveFormulas } from '../../bookkeeping/erasure-rules.js';
import type { TableEntry } from '../../bookkeeping/registry.js';
import { UsageError } from '../../common/errors.js';
import type { Transaction } from '../../postgres/database.js';
import { label } from '../../tables/names.js';
import type { Blocklist } from './blocklist.js';
import type { KeyPlaces } from './key-hasher.js';
import type { SentFields } from './sent-keys.js';

/** Blocks, and the columns in which a record has their key. */
interface Blocks {
  lists: Blocklist[];
  placeOf: KeyPlaces;
}

/** Several streams or pipelines may feed one table, each through a map of its own. */
export class FormulaChange {
  readonly #earlier: Formulas | undefined;
  readonly #all: Formulas[];

  constructor(
    private readonly tx: Transaction,
    private readonly entry: TableEntry,
    private readonly now: Formulas,
  ) {
    const { formulas } = entry;
    const own = formulas.find(({ pipeline, source }) => pipeline === now.pipeline && source === now.source);
    this.#earlier = formulas.length === 0 ? { ...now, fields: {} } : own;
    this.#all = [...formulas.filter((other) => other !== own), now];
  }

  async save(): Promise<void> {
    if (!isDeepStrictEqual(this.#earlier, this.now)) await this.tx.query(this.#saving);
  }

  /** Throws unless the blocks still know their keys. */
  check(blocks: Blocks[], sent: SentFields): void {
    const fields = blocks
      .flatMap(({ lists, placeOf }) =>
        lists.flatMap(({ isEmpty, hasher }) =>
          isEmpty ? [] : hasher.stored.columns.flatMap((part) => placeOf(part) ?? []),
        ),
      )
      .map((column) => sent.pathOf(column)[0] ?? column);
    const changedSince = (before: Formulas | undefined) =>
      fields.filter((field) => before?.fields[field] !== this.now.fields[field]);
    if (this.entry.formulas.some((before) => changedSince(before).length === 0)) return;

    // The gate also looks a key up as the tap sent it, if the map has only begun to hash it.
    const earlier = this.#earlier ?? this.entry.formulas[0]!;
    const field = changedSince(earlier).find((field) => field in earlier.fields || !sent.isHidden(field));
    if (field === undefined) return;
    throw new UsageError(
      `stream_maps would compute ${field} of table ${label(this.entry)} differently than before, so erased people could come back`,
      'Restore the map and stream_map_config, or give jobs with different maps each their own pipeline. ' +
        `To keep the change, erase those people again by their new keys, if the keys differ, and then run: ${this.#saving.inlined()}`,
    );
  }

  get #saving() {
    return saveFormulas(this.tx, this.entry.id, this.#all);
  }
}
