// One person's part of one table: their keys, and the rows, versions and rejects that are theirs.
//
// A key that the filter finds is theirs, with all its versions. A key that is found through a link is theirs if the last
// parent that it named is theirs, and each of its versions goes with the parent that it names.
import { findColumn } from '../../postgres/catalog.js';
import type { Transaction } from '../../postgres/database.js';
import { type Sql, sql } from '../../postgres/sql.js';
import { EXTRA } from '../../schema/sdc-columns.js';
import { type Column, type ColumnRef, slotList, slotted, valueList } from '../../tables/table.js';
import { WorkTable, existingWorkTables, valueColumns } from '../../tables/work-tables.js';
import { stageTexts } from '../blocks/typed-keys.js';
import type { Member } from '../family.js';
import type { Link } from '../rules.js';
import type { Source, Store } from '../stores.js';
import type { Filter, Lookup } from './filter.js';
import { ParentKeys, sqlNumber } from './parent-keys.js';
import { type Rejects, stageRejects } from './rejects.js';

/**
 * What is known of a key. It is `touched` if it has ever named the person, and `owned` if it is theirs now. In the end
 * it is either `whole`, so that all of its versions are theirs, or `shared` with someone else.
 */
type Standing = 'touched' | 'owned' | 'whole' | 'shared';

/** Which of the keys that were found. `through` is a link, or the filter. */
interface Keys {
  standing: Standing;
  through?: Link | 'filter';
  step?: number;
}

export const OWNED: Keys = { standing: 'owned' };
export const SHARED: Keys = { standing: 'shared' };

const anyIsNull = (columns: Column[], row: ColumnRef) => sql.or(columns.map((column) => sql`${row(column)} IS NULL`));
const union = (queries: Sql[]) =>
  sql.join(
    queries.map((query) => sql`(${query})`),
    ' UNION ',
  );

const lookupIn =
  ({ relation }: Store, key: Column[]): Lookup =>
  ({ name, path }) => {
    const canBeExtra = findColumn(relation, EXTRA) && path.length > 0 && !key.some((part) => part.name === name);
    return {
      column: findColumn(relation, name) && sql`stored.${sql.id(name)}`,
      field: canBeExtra ? sql`(stored.${sql.id(EXTRA)} #> ${path}::text[])` : undefined,
    };
  };

/**
 * The keys that are found for one person in one table, for one transaction. Its queries use IN, because Citus refuses
 * EXISTS between tables that are not colocated.
 */
export class Selection {
  /** Null for a table with no key. These two are set by `conclude`. */
  keyCount: number | null = null;
  sharesKeys = false;
  readonly #key: Column[];
  readonly #found: WorkTable;

  private constructor(
    readonly tx: Transaction,
    readonly member: Member,
    readonly filter: Filter | undefined,
    readonly parentKeys: ParentKeys,
    readonly rejects: Rejects,
    /** Tables that have only keys, such as a hold. A key can outlast its row there. */
    readonly keyNotes: Source[],
  ) {
    this.#key = member.table.key;
    this.#found = new WorkTable(tx, member.table, 'found');
  }

  /** `keyOf` gives the key of a link's parent. */
  static async begin(tx: Transaction, member: Member, filter: Filter | undefined, keyOf: (link: Link) => Column[]) {
    const rejects = await stageRejects(tx, member, filter?.searchedFields ?? []);
    const workTables = member.table.key.length > 0 ? await existingWorkTables(tx, member.table, member.sideKinds) : [];
    const keyNotes = workTables.map(({ ref }) => ({ ref, value: slotted('stored') }));
    const selection = new Selection(tx, member, filter, new ParentKeys(tx, member, keyOf), rejects, keyNotes);
    const columns = [...valueColumns(member.table.key), sql`standing text`, sql`through integer`, sql`step integer`];
    await tx.together([
      ...(filter?.stage() ?? []),
      ...selection.parentKeys.create(),
      ...selection.#found.create(columns),
    ]);
    return selection;
  }

  /** Statements that drop its tables. */
  end(): Sql[] {
    return [this.#found, this.parentKeys.work, this.rejects.work, this.filter?.work].flatMap(
      (work) => work?.drop() ?? [],
    );
  }

  get sources(): Source[] {
    return [...this.member.stores, this.rejects];
  }

  areInKey(columns: { name: string }[]): boolean {
    return columns.every(({ name }) => this.#key.some((part) => part.name === name));
  }

  /** Everything that has these columns. */
  sourcesWith(columns: { name: string }[]): Source[] {
    return this.areInKey(columns) ? [...this.sources, ...this.keyNotes] : this.sources;
  }

  /** A query for the slots of some keys. It may give a key twice. */
  keys({ standing, through, step }: Keys): Sql {
    const conditions = [
      sql`standing = ${sql.raw(`'${standing}'`)}`,
      ...(through === undefined ? [] : [sql`through = ${this.#numberOf(through)}`]),
      ...(step === undefined ? [] : [sql`step = ${sqlNumber(step)}`]),
    ];
    return sql`SELECT ${slotList(this.#key)} FROM ${this.#found.ref} WHERE ${sql.and(conditions)}`;
  }

  isAmong(keys: Keys, row: ColumnRef): Sql {
    return sql`(${valueList(this.#key, row)}) IN (${this.keys(keys)})`;
  }

  /** Takes the keys that the filter matches. Like the other `find` methods, it says whether any became the person's. */
  async findByFilter(step: number): Promise<boolean> {
    if (!this.filter || this.#key.length === 0) return false;
    const sources = this.sourcesWith(this.filter.searchedFields);
    const queries = sources.map((source) => this.#keysIn(source, this.#matchesFilter(source)));
    // Last, so that where a type has several spellings of a key, the one that the tap sent is kept.
    const spelled = this.filter.spelledKeys();
    return this.#own('filter', step, spelled ? [...queries, spelled] : queries);
  }

  /** Takes keys that are known to have inherited a block. Each is a JSON list of texts. */
  async findGiven(through: Link, step: number, keys: string[]): Promise<boolean> {
    const given = stageTexts(this.tx, this.member.table, this.#key, keys);
    await this.tx.together(given.fill);
    const isNew = await this.#own(through, step, [sql`SELECT ${valueList(this.#key, given.value)} FROM ${given.from}`]);
    await this.tx.together([given.drop]);
    return isNew;
  }

  /** Looks for the parent's keys that were added in `step`. */
  async findByLink(link: Link, step: number): Promise<boolean> {
    if (this.#key.length === 0) return false;
    const touched: Keys = { standing: 'touched', through: link, step };
    const naming = this.sourcesWith(link.columns).map((source) =>
      this.#keysIn(source, this.parentKeys.areNamedBy(link, source.value, step)),
    );
    if (!(await this.#add(touched, naming))) return false;
    const others =
      this.member.stores.length > 0 ? [this.#keysNamingOthers(link, this.#lastNamings(link, touched))] : [];
    return this.#own(link, step, [sql.join([this.keys(touched), ...others], ' EXCEPT ')]);
  }

  /** Call it once no more keys are found. */
  async conclude(): Promise<void> {
    if (this.#key.length === 0) return;
    const { links, stores } = this.member;
    if (links.length > 0) {
      const ownedWithOthers = links.flatMap((link) =>
        stores.map((store) => this.#keysNamingOthers(link, this.#namings(link, store, { ...OWNED, through: link }))),
      );
      const leftBehind = sql`${this.keys({ standing: 'touched' })} EXCEPT ${this.keys(OWNED)}`;
      const shared = sql`(${union([leftBehind, ...ownedWithOthers])}) EXCEPT ${this.keys({ ...OWNED, through: 'filter' })}`;
      this.sharesKeys = await this.#add(SHARED, [shared]);
    }
    await this.#add({ standing: 'whole' }, [sql`${this.keys(OWNED)} EXCEPT ${this.keys(SHARED)}`]);
    const distinct = sql`SELECT count(*) FROM (SELECT DISTINCT * FROM (${this.keys(OWNED)}) AS owned) AS keys`;
    this.keyCount = (await this.tx.query<{ count: number }>(distinct)).rows[0]!.count;
  }

  /**
   * Conditions on `stored`, of which each of the person's rows meets exactly one. Joined by OR, they could use no index.
   * `withLive`: the live version of an owned key is theirs whomever it names, as it must agree with its row.
   */
  conditionsFor(source: Source, withLive = false): Sql[] {
    const row = source.value;
    const finders = [
      ...(this.filter ? [this.#matchesFilter(source)] : []),
      ...this.member.links.map((link) => this.parentKeys.areNamedBy(link, row)),
    ];
    const byValue = finders.map((finds, i) =>
      sql.and([finds, ...finders.slice(0, i).map((earlier) => sql`(${earlier}) IS NOT TRUE`)]),
    );
    if (this.#key.length === 0) return byValue;
    return [
      this.isAmong({ standing: 'whole' }, row),
      ...(this.sharesKeys ? [sql`${this.isAmong(SHARED, row)} AND ${this.#isTheirShare(source, withLive)}`] : []),
      // A reject, or a table that someone else filled, can have a NULL in its key.
      ...byValue.map((finds) => sql`${anyIsNull(this.#key, row)} AND ${finds}`),
    ];
  }

  async rejectIds(): Promise<number[]> {
    const queries = this.conditionsFor(this.rejects).map(
      (where) => sql`SELECT id FROM ${this.rejects.ref} AS stored WHERE ${where}`,
    );
    if (queries.length === 0) return [];
    return (await this.tx.query<{ id: number }>(union(queries))).rows.map(({ id }) => id);
  }

  #isTheirShare(source: Source, withLive: boolean): Sql {
    const store = this.member.stores.find((candidate) => candidate === source);
    const isTheRow = store?.counts === 'rows' && !this.member.table.appended;
    const isCurrent = withLive && store?.versions ? store.versions.isLive('stored') : sql.raw(String(isTheRow));
    return sql.or(
      this.member.links.flatMap((link) => [
        this.parentKeys.areNamedBy(link, source.value),
        sql`${this.isAmong({ ...OWNED, through: link }, source.value)} AND (${anyIsNull(link.columns, source.value)} OR ${isCurrent})`,
      ]),
    );
  }

  #matchesFilter(source: Source): Sql {
    const store = this.member.stores.find((candidate) => candidate === source);
    if (store) return this.filter!.matches(lookupIn(store, this.#key));
    if (source === this.rejects) return this.filter!.matches(this.rejects.lookup);
    return this.filter!.matches(({ name }) => ({
      column: source.value(this.#key.find((part) => part.name === name)!),
    }));
  }

  #keysIn({ ref, value }: Source, where: Sql): Sql {
    return sql`SELECT ${valueList(this.#key, value)} FROM ${ref} AS stored WHERE ${where} AND NOT ${anyIsNull(this.#key, value)}`;
  }

  /** The rows of `keys` that name a parent: the key in its slots, the link in `p0` and on, and the row's place in time. */
  #namings(link: Link, { ref, value, versions }: Store, keys: Keys): Sql {
    const [from, revision] = versions?.position('stored') ?? [sql`NULL::timestamptz`, sql`NULL::integer`];
    const outputs = [
      ...this.#key.map((column) => sql`${value(column)} AS ${sql.raw(column.slot)}`),
      ...link.columns.map((column, part) => sql`${value(column)} AS p${sqlNumber(part)}`),
    ];
    return sql`
      SELECT ${sql.join(outputs)}, ${from} AS since, ${revision} AS revision FROM ${ref} AS stored
      WHERE ${this.isAmong(keys, value)} AND NOT ${anyIsNull(link.columns, value)}`;
  }

  /** For each key, its rows if they name a parent, and otherwise the last version that does. */
  #lastNamings(link: Link, keys: Keys): Sql {
    const all = sql.join(
      this.member.stores.map((store) => this.#namings(link, store, keys)),
      ' UNION ALL ',
    );
    return sql`
      SELECT * FROM (
        SELECT *, rank() OVER (PARTITION BY ${slotList(this.#key)} ORDER BY since DESC, revision DESC) AS recency
        FROM (${all}) AS naming
      ) AS ranked WHERE recency = 1`;
  }

  /** Not NOT IN, whose time is quadratic once the parent's keys outgrow work_mem. */
  #keysNamingOthers(link: Link, namings: Sql): Sql {
    const parent: ColumnRef = (column) => sql`naming.p${sqlNumber(link.columns.indexOf(column))}`;
    const all = sql`SELECT * FROM (${namings}) AS naming`;
    return sql`
      SELECT ${slotList(this.#key)} FROM (${all} EXCEPT ${all} WHERE ${this.parentKeys.areNamedBy(link, parent)}) AS others`;
  }

  #own(through: Link | 'filter', step: number, queries: Sql[]): Promise<boolean> {
    return this.#add({ ...OWNED, through, step }, queries, { ...OWNED, through });
  }

  /** Adds the keys that `queries` select, unless they are among `known`. Says whether there were any. */
  async #add(keys: Keys, queries: Sql[], known = keys): Promise<boolean> {
    const { standing, through, step = 0 } = keys;
    const labels = sql`${sql.raw(`'${standing}'`)}, ${through ? this.#numberOf(through) : sql`NULL::integer`}, ${sqlNumber(step)}`;
    const inserts = queries.map(
      (query) =>
        sql`INSERT INTO ${this.#found.ref} SELECT *, ${labels} FROM ((${query}) EXCEPT ${this.keys(known)}) AS added`,
    );
    // Unless it knows that the keys are few, the planner scans the whole history for them. Samples of the keys
    // themselves would be left in pg_statistic's file.
    const results = await this.tx.together([...inserts, ...this.#found.analyze(sql`standing, through, step`)]);
    return results.slice(0, inserts.length).some(({ count }) => count > 0);
  }

  #numberOf(through: Link | 'filter'): Sql {
    return sqlNumber(through === 'filter' ? -1 : this.member.links.indexOf(through));
  }
}
