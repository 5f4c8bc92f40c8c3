// History does not say what `_sdc_deleted_at` was before a row returned, and under `ignore` it knows of no delete at
// all. So for `undo`, a run notes each key that it brings back and, under `ignore`, each that it deletes.
import { asInstant, fromInstant } from '../../codecs/types.js';
import type { DeletedKeys } from '../../merge/side-table.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type ColumnRef, type Table, named, sameKey, slotList, slotted, valueList } from '../../tables/table.js';
import { type History, instant } from '../history.js';
import { unindexed } from './lookups.js';
import { NoteTable } from './note-table.js';

export const STAMPS = { role: 'stamps', lifetime: 'durable' } as const;

const MARK = unindexed(sql`note.mark`);

/** The stamp of the table's row under the alias `stored`. */
export const storedStamp = ({ deletedAt }: Table): Sql => asInstant(named('stored')(deletedAt), deletedAt.type);

/**
 * One row for each key and mark. `stamp_before` is the row's stamp before that run, or NULL if it had no stamp or no row.
 * `ends_deleted` says whether the run's last word was a delete.
 */
export class StampLog extends NoteTable {
  readonly ownColumns = { mark: 'integer', stamp_before: 'timestamptz', ends_deleted: 'boolean' };

  constructor(db: Database, history: History) {
    super(db, history, STAMPS);
  }

  create(): Sql[] {
    const { key } = this.history.table;
    const primaryKey = sql`PRIMARY KEY (${slotList(key)}, mark)`;
    return [...this.work.create([...this.columns(), primaryKey]), sql`CREATE INDEX ON ${this.work.ref} (mark)`];
  }

  /** For a round of a merge, whose plan has `stamp_before`. */
  noteMerged(planned: Sql, mark: number): Sql {
    const actions = this.history.mode === 'ignore' ? sql`'returned', 'deleted'` : sql`'returned'`;
    const source = sql`${planned} AS given WHERE action IN (${actions})`;
    return this.#note(slotted('given'), mark, sql`stamp_before, action = 'deleted' FROM ${source}`);
  }

  /** For the rows that a full refresh has just stamped, under `ignore`. */
  noteMissing({ keys, loadTime, mark }: DeletedKeys): Sql {
    const isStamped = sql`${this.rowsStampedAt(loadTime)} AND ${sameKey(this.history.table, named('stored'), slotted('given'))}`;
    return this.#note(slotted('given'), mark, sql`NULL::timestamptz, true FROM ${keys} AS given, ${isStamped}`);
  }

  /** For after FROM: the rows, as `stored`, that a full refresh with this load time may have stamped. */
  rowsStampedAt(loadTime: string): Sql {
    const { ref, deletedAt } = this.history.table;
    return sql`${ref} AS stored WHERE ${named('stored')(deletedAt)} = ${fromInstant(instant(loadTime), deletedAt.type)}`;
  }

  /** For a run from before there was such a log. */
  noteStampedAt(loadTime: string, mark: number): Sql {
    return this.#note(named('stored'), mark, sql`NULL::timestamptz, true FROM ${this.rowsStampedAt(loadTime)}`);
  }

  /** A lateral subquery for the note that `mark` made of a key. */
  noteOf(key: ColumnRef, mark: number): Sql {
    return this.#firstNote(key, sql`${MARK} = ${mark}`);
  }

  /** The same for the next note after that. */
  noteAfter(key: ColumnRef, mark: number): Sql {
    return this.#firstNote(key, sql`${MARK} > ${mark}`);
  }

  /** `keys` has the key's slots. */
  forget(mark: number, keys: Sql): Sql {
    return sql`
      DELETE FROM ${this.work.ref} AS note USING ${keys} AS given
      WHERE ${sameKey(this.history.table, slotted('note'), slotted('given'))} AND ${MARK} = ${mark}`;
  }

  #firstNote(key: ColumnRef, where: Sql): Sql {
    return sql`LATERAL (
      SELECT * FROM ${this.work.ref} AS note WHERE ${sameKey(this.history.table, slotted('note'), key)} AND ${where}
      ORDER BY ${MARK} LIMIT 1)`;
  }

  #note(key: ColumnRef, mark: number, rest: Sql): Sql {
    const parts = this.history.table.key;
    return sql`
      INSERT INTO ${this.work.ref} SELECT ${valueList(parts, key)}, ${mark}::integer, ${rest}
      ON CONFLICT (${slotList(parts)}, mark) DO UPDATE SET ends_deleted = excluded.ends_deleted`;
  }
}
