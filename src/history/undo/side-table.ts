// The stamp log and the feed's corrections, as a side table. They hold keys and times, and no other value.
import { saveHistoryLimits } from '../../bookkeeping/history.js';
import type { DeletedKeys, ErasedKeys, SchemaChange, SideTable } from '../../merge/side-table.js';
import type { Database, Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { slotted, valueList } from '../../tables/table.js';
import { WorkTable } from '../../tables/work-tables.js';
import type { History } from '../history.js';
import { CORRECTIONS, Corrections } from './corrections.js';
import type { NoteTable } from './note-table.js';
import { STAMPS, StampLog } from './stamp-log.js';

const isNotes = ({ role }: WorkTable) => role === STAMPS.role || role === CORRECTIONS.role;

/** Whether the version `v` is of the key that `note` had before the key gained that many columns. */
function hasFormerKey(history: History, gained: number): Sql {
  const [v, note] = [history.version('v'), slotted('note')];
  return sql.and(history.table.key.slice(0, -gained).map((part) => sql`${v.value(part)} = ${note(part)}`));
}

/** A key that an undo removed has no version to complete it. Readers that have yet to get its delete must be warned. */
async function noteLostCorrections(tx: Transaction, { history, work }: Corrections, gained: number): Promise<Sql[]> {
  const { rows } = await tx.query<{ mark: number | null }>(sql`
    SELECT max(note.mark) AS mark FROM ${work.ref} AS note
    WHERE NOT EXISTS (SELECT FROM ${history.ref} AS v WHERE ${hasFormerKey(history, gained)})`);
  const { mark } = rows[0]!;
  return mark === null ? [] : [saveHistoryLimits(tx, history.table.id, { lostCorrectionMark: mark })];
}

/** Makes `notes` again with the key's new columns, whose values come from history. A key with no version is left out. */
function withWholeKey(tx: Transaction, notes: NoteTable, gained: number): Sql[] {
  const { history, work, ownColumns } = notes;
  const { table, ref } = history;
  const copy = new WorkTable(tx, table, 'plan');
  const v = history.version('v');
  const own = Object.keys(ownColumns).map((name) => sql.raw(`note.${name}`));
  return [
    ...copy.create(notes.columns()),
    sql`
      INSERT INTO ${copy.ref} SELECT DISTINCT ${valueList(table.key, v.value)}, ${sql.join(own)}
      FROM ${work.ref} AS note JOIN ${ref} AS v ON ${hasFormerKey(history, gained)}`,
    work.drop(),
    ...notes.create(),
    sql`INSERT INTO ${work.ref} SELECT * FROM ${copy.ref}`,
    copy.drop(),
  ];
}

export class UndoNotes implements SideTable {
  #existing: WorkTable[];

  /** A load gives no `workTables`, since `afterEvolve` is told of them. */
  constructor(
    private readonly db: Database,
    private readonly history: History | undefined,
    workTables: WorkTable[] = [],
  ) {
    this.#existing = workTables.filter(isNotes);
  }

  async afterEvolve(tx: Transaction, { found, evolution, workTables }: SchemaChange): Promise<Sql[]> {
    const { history } = this;
    const existing = workTables.filter(isNotes);
    // Notes belong to one history, and go when it does.
    const kept = history && found.historyRelation ? existing : [];
    const statements = existing.filter((work) => !kept.includes(work)).map((work) => work.drop());
    if (!history) return statements;

    const [stamps, corrections] = [new StampLog(tx, history), new Corrections(tx, history)];
    const isKept = ({ work }: NoteTable) => kept.some(({ role }) => role === work.role);
    const gained = evolution.keyGained.length;
    if (gained > 0 && isKept(corrections)) statements.push(...(await noteLostCorrections(tx, corrections, gained)));
    for (const notes of gained > 0 ? [stamps, corrections].filter(isKept) : []) {
      statements.push(...withWholeKey(tx, notes, gained));
    }
    this.#existing = isKept(stamps) ? kept : [...kept, stamps.work];
    return [...statements, ...(isKept(stamps) ? [] : stamps.create())];
  }

  afterDelete(deleted: DeletedKeys): Sql[] {
    if (this.history?.mode !== 'ignore') return [];
    const stamps = new StampLog(this.db, this.history);
    // A `finalize` can be the first to write a table that format 1 loaded.
    const exists = this.#existing.some(({ role }) => role === STAMPS.role);
    return [...(exists ? [] : stamps.create()), stamps.noteMissing(deleted)];
  }

  afterErase({ includes, redacted }: ErasedKeys): Sql[] {
    if (!this.history) return this.#existing.map((work) => work.drop());
    // A redacted row keeps its key.
    if (!includes || redacted) return [];
    return this.#existing.map(({ ref }) => sql`DELETE FROM ${ref} AS note WHERE ${includes(slotted('note'))}`);
  }
}
