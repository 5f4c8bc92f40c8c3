import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { type SideKind, WorkTable, existingAmong, valueColumns } from '../../tables/work-tables.js';
import type { History } from '../history.js';

/** A table of notes on a history's keys. It is made when it is first needed. */
export abstract class NoteTable {
  readonly work: WorkTable;
  /** The types of the columns that follow the key's slots, by name. */
  abstract readonly ownColumns: Record<string, string>;

  constructor(
    private readonly db: Database,
    readonly history: History,
    kind: SideKind,
  ) {
    this.work = new WorkTable(db, history.table, kind);
  }

  abstract create(): Sql[];

  columns(): Sql[] {
    const own = Object.entries(this.ownColumns).map(([name, type]) => sql.raw(`${name} ${type}`));
    return [...valueColumns(this.history.table.key), ...own];
  }

  async exists(): Promise<boolean> {
    return (await existingAmong(this.db, [this.work])).length > 0;
  }

  async createIfMissing(): Promise<Sql[]> {
    return (await this.exists()) ? [] : this.create();
  }
}
