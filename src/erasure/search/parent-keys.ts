// The values that a table is searched for: for each of its links, the keys of that parent which are the person's.
import { isInteger } from '../../codecs/types.js';
import { CopyBuffer } from '../../postgres/copy/copy-buffer.js';
import { copyInto } from '../../postgres/copy/copy-in.js';
import type { Database } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import type { Column, ColumnRef } from '../../tables/table.js';
import { WorkTable, onCoordinator } from '../../tables/work-tables.js';
import { familyOf } from '../blocks/key-forms.js';
import type { Member } from '../family.js';
import type { Link } from '../rules.js';

export const sqlNumber = (value: number) => sql.raw(String(value));

type Cast = (value: Sql) => Sql;

const castTo =
  (type: string): Cast =>
  (value) =>
    sql`${value}::${sql.raw(type)}`;

/** How a column and the text of its parent's key are compared. Where it can, it leaves the column's index usable. */
export function castsFor(child: Column, parent: Column): [ofChild: Cast, ofParent: Cast] {
  const asItIs: Cast = (value) => value;
  const families = [child, parent].map(({ type }) => familyOf(type));
  if (child.codec.valueType === parent.codec.valueType) return [asItIs, castTo(child.codec.valueType)];
  if (isInteger(child.type) && isInteger(parent.type)) return [asItIs, castTo('bigint')];
  if (families.includes('uuid') || families.includes('citext')) {
    const folded: Cast = (value) => sql`lower(${value}::text)`;
    return [folded, folded];
  }
  const cast = castTo(families[0] === families[1] ? families[0]! : 'text');
  return [cast, cast];
}

/** Each value is a JSON list of texts, since the types of a link need not be those of its parent's key. */
export class ParentKeys {
  readonly work: WorkTable;

  /** `keyOf` gives the key of a link's parent. */
  constructor(
    db: Database,
    private readonly member: Member,
    private readonly keyOf: (link: Link) => Column[],
  ) {
    this.work = new WorkTable(db, onCoordinator(member.table), 'parents');
  }

  create(): Sql[] {
    return this.work.create([sql`link integer`, sql`step integer`, sql`texts json`]);
  }

  /** `query` selects the slots of the parent's key. */
  addFrom(link: Link, step: number, query: Sql): Sql[] {
    const texts = sql.raw(
      this.keyOf(link)
        .map(({ slot }) => `${slot}::text`)
        .join(', '),
    );
    const add = sql`
      INSERT INTO ${this.work.ref}
      SELECT ${this.#numberOf(link)}, ${sqlNumber(step)}, json_build_array(${texts}) FROM (${query}) AS parent`;
    return [add, this.#analyze()];
  }

  add(link: Link, step: number, values: string[]): Sql[] {
    const out = new CopyBuffer();
    for (const texts of values) {
      out.startRow(3);
      out.int32Field(this.member.links.indexOf(link));
      out.int32Field(step);
      out.bytesField(Buffer.from(texts));
    }
    return [copyInto(this.work.ref, out.payload()), this.#analyze()];
  }

  /** Whether a row names one of them through `link`. With a `step`, only those that were added in it count. */
  areNamedBy(link: Link, row: ColumnRef, step?: number): Sql {
    const key = this.keyOf(link);
    const casts = link.columns.map((column, part) => castsFor(column, key[part]!));
    const named = link.columns.map((column, part) => casts[part]![0](row(column)));
    const given = casts.map(([, ofParent], part) => ofParent(sql`(parent.texts ->> ${sqlNumber(part)})`));
    const inStep = step === undefined ? sql.empty : sql`AND parent.step = ${sqlNumber(step)}`;
    return sql`(${sql.join(named)}) IN (
      SELECT ${sql.join(given)} FROM ${this.work.ref} AS parent WHERE parent.link = ${this.#numberOf(link)} ${inStep})`;
  }

  #numberOf(link: Link): Sql {
    return sqlNumber(this.member.links.indexOf(link));
  }

  /** Not the values, which would be left in pg_statistic's file. */
  #analyze(): Sql {
    return sql`ANALYZE ${this.work.ref} (link, step)`;
  }
}
