import { CopyBuffer, copyInput } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import type { Round } from '../../merge/stage.js';
import { type Table, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, wireColumns, wireTypes } from '../../tables/work-tables.js';

/** The key of each of some records, as COPY rows. */
export interface SentKeys {
  buffer: CopyBuffer;
  count: number;
}

export function halves({ buffer, count }: SentKeys): SentKeys[] {
  const first = Math.ceil(count / 2);
  let middle = 0;
  for (let row = 0; row < first; row++) {
    const fields = buffer.view.getInt16(middle);
    middle += 2;
    for (let field = 0; field < fields; field++) middle += 4 + Math.max(0, buffer.view.getInt32(middle));
  }
  const part = (start: number, end: number, rows: number) => {
    const out = new CopyBuffer(end - start);
    out.appendFrom(buffer, start, end);
    return { buffer: out, count: rows };
  };
  return [part(0, middle, first), part(middle, buffer.length, count - first)];
}

/**
 * The keys that a run has carried: a row for each record, with a NULL `added`. A second row has it true if the record
 * added or revived a row, and under a refresh_scope false if the record was rejected.
 */
export class SeenKeys {
  readonly work: WorkTable;
  #exists = false;
  #sent = 0;
  /** Keys that are set aside, a whole COPY of them in each row. They are not among the others until `unpack`. */
  readonly #aside: WorkTable;
  /** How many keys each of those rows has. */
  #packs: number[] = [];

  constructor(
    readonly db: Database,
    table: Table,
  ) {
    this.work = new WorkTable(db, table, 'seen');
    this.#aside = new WorkTable(db, table, 'skipped');
  }

  /** Statements that make the table, unless it is there. They go with the first keys, and fail with them. */
  create({ key }: Table): Sql[] {
    return this.#exists ? [] : this.work.create([...wireColumns(key), sql`added boolean`]);
  }

  async add(table: Table, { buffer, count }: SentKeys): Promise<void> {
    const target = sql`${this.work.ref} (${slotList(table.key)})`;
    await this.#send(table, [copyInto(target, buffer.payload(), wireTypes(table.key))]);
    this.#sent += count;
  }

  /** As `add`, for keys that may never be needed. Postgres takes them much faster as one value. */
  async setAside(table: Table, keys: SentKeys): Promise<void> {
    const aside = this.#aside;
    if (!aside.temporary) return this.add(table, keys);
    const row = new CopyBuffer();
    row.startRow(2);
    row.int32Field(this.#packs.length);
    row.int32(keys.buffer.length);
    const pack = copyInput([row, keys.buffer].map(({ bytes, length }) => bytes.subarray(0, length)));
    const create = () => [
      ...aside.create([sql`number integer`, sql`keys bytea`]),
      sql`ALTER TABLE ${aside.ref} ALTER keys SET STORAGE EXTERNAL`,
    ];
    await this.#send(table, [...(this.#packs.length === 0 ? create() : []), copyInto(aside.ref, pack)]);
    this.#packs.push(keys.count);
  }

  /** Adds the keys that were set aside. */
  async unpack(table: Table): Promise<void> {
    if (this.#packs.length === 0) return;
    const buffer = new CopyBuffer();
    for (const [number, count] of this.#packs.entries()) {
      const [found] = await this.db.together([sql`SELECT keys FROM ${this.#aside.ref} WHERE number = ${number}`]);
      const keys = found!.rows[0]!.keys as Buffer;
      buffer.length = 0;
      buffer.append(keys, 0, keys.length);
      await this.add(table, { buffer, count });
    }
    await this.db.together([this.#aside.drop()]);
    this.#packs = [];
  }

  drop(): Sql[] {
    return [this.work.drop(), ...(this.#packs.length > 0 ? [this.#aside.drop()] : [])];
  }

  /** Each of `keys` is the COPY fields of one. */
  async noteRejected({ key }: Table, keys: Buffer[]): Promise<void> {
    const rows = new CopyBuffer();
    for (const fields of keys) {
      rows.startRow(key.length + 1);
      rows.append(fields, 0, fields.length);
      rows.booleanField(false);
    }
    await this.db.together([copyInto(this.work.ref, rows.payload())]);
  }

  noteAdded({ key }: Table, { planned }: Round): Sql {
    return sql`
      INSERT INTO ${this.work.ref}
      SELECT ${valueList(key, slotted('planned'))}, true FROM ${planned} AS planned
      WHERE action IN ('inserted', 'returned') OR (action = 'deleted' AND NOT existed)`;
  }

  get records(): Sql {
    return sql`(SELECT * FROM ${this.work.ref} WHERE added IS NULL)`;
  }

  get added(): Sql {
    return sql`(SELECT * FROM ${this.work.ref} WHERE added)`;
  }

  get rejected(): Sql {
    return sql`(SELECT * FROM ${this.work.ref} WHERE NOT added)`;
  }

  /** A temporary table is lost only with its connection. An unlogged one is emptied when its server crashes. */
  async areAllThere(): Promise<boolean> {
    if (this.work.temporary) return true;
    const { rows } = await this.db.query<{ count: number }>(sql`SELECT count(*) FROM ${this.records} AS records`);
    return rows[0]!.count === this.#sent;
  }

  async #send(table: Table, statements: Sql[]): Promise<void> {
    if (this.#exists) await this.db.together(statements);
    else await this.db.transaction((tx) => tx.commitWith([...this.create(table), ...statements]));
    this.#exists = true;
  }
}
