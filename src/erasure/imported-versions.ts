// Applies the standing blocks to versions that come from another tool, before they reach the history. Postgres does not
// have the secret, so their keys and links are read and hashed here, if there are blocks to compare them with.
import { insertInheritedBlocks } from '../bookkeeping/blocks.js';
import { type ReplacedValues, requestSweep } from '../bookkeeping/erasure-rules.js';
import { type TableEntry, readEntries } from '../bookkeeping/registry.js';
import type { FindStoredTable } from '../merge/side-table.js';
import { type Relation, findColumn } from '../postgres/catalog.js';
import { countOf } from '../postgres/count.js';
import type { Database, Transaction } from '../postgres/database.js';
import { type Sql, sql } from '../postgres/sql.js';
import { mayShareValues } from '../schema/flattening.js';
import { type Column, type Table, named, valueList } from '../tables/table.js';
import { Arrivals } from './blocks/arrivals.js';
import { type Blocklist, readBlocklists } from './blocks/blocklist.js';
import { type KeyPlaces, currentHasher, hashesOver, readHashers } from './blocks/key-hasher.js';
import { asRecords, collect } from './blocks/stored-values.js';
import { stageTexts, textsOf, typedValues } from './blocks/typed-keys.js';
import type { ErasureSettings } from './erase-table.js';
import { keepsExtraFields } from './fields.js';
import { type Assignment, Replacements, assignmentsOnErase } from './replacements.js';
import { type Link, linksOf, rulesOf } from './rules.js';
import { sweep } from './sweep.js';

interface ImportedVersions {
  entry: TableEntry;
  table: Table;
  history: Sql;
  historyRelation: Relation;
  /** A work table, which has `columns` under their own names. */
  ref: Sql;
  columns: Column[];
  /** Its column that orders a key's versions. */
  start: Sql;
}

const stored = named('stored');

function assignmentsOf(values: ReplacedValues, relation: Relation): Assignment[] {
  return Object.entries(values).map(([column, json]) => {
    if (json === 'null') return { column };
    const isPlainText = json.startsWith('"') && !/^jsonb?$/.test(findColumn(relation, column)?.type ?? '');
    return { column, value: isPlainText ? (JSON.parse(json) as string) : json };
  });
}

class Screening {
  readonly counts = { erased: 0, redacted: 0 };

  constructor(
    private readonly tx: Transaction,
    private readonly versions: ImportedVersions,
    private readonly settings: ErasureSettings,
    /** The work table's columns. */
    private readonly relation: Relation,
  ) {}

  async run(): Promise<void> {
    const { entry, table } = this.versions;
    const rules = rulesOf(entry, this.settings);
    const lists = await this.#blocksOf(entry);
    const onErase = assignmentsOnErase(rules);
    const links = linksOf(entry, table, rules, rules.parents.length > 0 ? await readEntries(this.tx) : []);

    // Links go first, since a redaction may overwrite them.
    for (const link of links) await this.#followLink(link, lists, onErase);
    const blocked = await this.#find(table.key, lists, (list, hash) => list.own.get(hash)?.redaction);
    for (const [redaction, keys] of blocked) {
      const assignments =
        redaction === null ? [] : assignmentsOf(JSON.parse(redaction) as ReplacedValues, this.relation);
      await this.#among(table.key, keys, (isBlocked) => this.#change(isBlocked, assignments));
    }
    if (Object.keys(rules.purged).length > 0) await this.#change(sql`true`, assignmentsOf(rules.purged, this.relation));
  }

  /**
   * A version goes with the parent that it names. One that names none goes with its key: with the block that the key
   * has inherited, or with the last parent that it named.
   */
  async #followLink(link: Link, ownLists: Blocklist[], onErase: Assignment[]): Promise<void> {
    const { table, ref, start } = this.versions;
    const key = valueList(table.key, stored);
    const namesOne = sql.and(link.columns.map((column) => sql`${stored(column)} IS NOT NULL`));
    const inherits = (list: Blocklist, hash: string) =>
      list.inherited.get(hash)?.some((block) => block.link === link.id) ? true : undefined;
    const heirs = ownLists.filter((list) => list.inherited.size > 0);
    for (const keys of (await this.#find(table.key, heirs, inherits)).values()) {
      await this.#among(table.key, keys, (isHeir) => this.#change(sql`${isHeir} AND NOT ${namesOne}`, onErase));
    }

    const isErased = (list: Blocklist, hash: string) => (list.isErased(hash) ? true : undefined);
    const erased = await this.#find(link.columns, await this.#blocksOf(link.parent), isErased, link.placeOf);
    for (const parents of erased.values()) {
      await this.#among(link.columns, parents, async (namesErased) => {
        const owned = sql`
          (SELECT DISTINCT ON (${key}) * FROM ${ref} AS stored WHERE ${namesOne} ORDER BY ${key}, ${start} DESC) AS stored
          WHERE ${namesErased}`;
        await this.#blockNewKeys(link, owned, namesOne);
        await this.#change(sql`NOT ${namesOne} AND (${key}) IN (SELECT ${key} FROM ${owned})`, onErase);
        await this.#change(namesErased, onErase);
      });
    }
  }

  /** Keys that only the old table shows to be an erased person's inherit the block, so that their children go too. */
  async #blockNewKeys(link: Link, owned: Sql, namesOne: Sql): Promise<void> {
    const { tx, settings } = this;
    const { table, history } = this.versions;
    const columns = [...new Set([...table.key, ...link.columns])];
    const key = valueList(table.key, stored);
    const known = sql`SELECT ${key} FROM ${history} AS stored WHERE ${namesOne}`;
    const pairs = sql`
      SELECT ${valueList(columns, stored)} FROM ${owned} AND (${key}) IN (SELECT ${key} FROM ${owned} EXCEPT ${known})`;
    const ownHashes = hashesOver([await currentHasher(tx, table, settings.erasureSecret)], columns);
    const parentHashes = hashesOver(await readHashers(tx, link.parent, settings.erasureSecret), columns, link.placeOf);
    const pages = asRecords(tx, columns, pairs, (values) =>
      ownHashes(values).flatMap((own) => parentHashes(values).map((parent) => ({ ...own, parent, link: link.id }))),
    );
    let added = 0;
    for await (const blocks of pages) added += (await tx.query(insertInheritedBlocks(tx, blocks))).count;
    if (added > 0) await tx.query(requestSweep(tx, table.id));
  }

  async #blocksOf(entry: TableEntry): Promise<Blocklist[]> {
    const lists = await readBlocklists(this.tx, await readHashers(this.tx, entry, this.settings.erasureSecret));
    return lists.filter((list) => !list.isEmpty);
  }

  /** The values of `columns` of which `judge` has something to say, by what it says. Each is a JSON list of texts. */
  async #find<Verdict>(
    columns: Column[],
    lists: Blocklist[],
    judge: (list: Blocklist, hash: string) => Verdict | undefined,
    placeOf?: KeyPlaces,
  ): Promise<Map<Verdict, string[]>> {
    const groups = new Map<Verdict, string[]>();
    for (const list of lists) {
      const hashOf = list.hasher.over(columns, placeOf);
      const distinct = sql`SELECT DISTINCT ${valueList(columns, stored)} FROM ${this.versions.ref} AS stored`;
      const pages = asRecords(this.tx, columns, distinct, (values) => {
        const verdict = judge(list, hashOf?.(values) ?? '');
        const texts = verdict !== undefined && textsOf(typedValues(values, columns), columns);
        return texts ? [{ verdict, texts }] : [];
      });
      for (const { verdict, texts } of await collect(pages)) {
        if (!groups.has(verdict)) groups.set(verdict, []);
        groups.get(verdict)!.push(texts);
      }
    }
    return groups;
  }

  /** Gives `work` the condition that `columns` of `stored` have one of these values. */
  async #among(columns: Column[], texts: string[], work: (isAmong: Sql) => Promise<void>): Promise<void> {
    const given = stageTexts(this.tx, this.versions.table, columns, texts);
    await this.tx.together(given.fill);
    await work(sql`(${valueList(columns, stored)}) IN (SELECT ${valueList(columns, given.value)} FROM ${given.from})`);
    await this.tx.together([given.drop]);
  }

  /** Overwrites the versions that meet `where`. With no `assignments`, it removes them. */
  async #change(where: Sql, assignments: Assignment[]): Promise<void> {
    const { tx, relation, counts } = this;
    const { entry, table, ref } = this.versions;
    if (assignments.length === 0) {
      counts.erased += (await tx.query(sql`DELETE FROM ${ref} AS stored WHERE ${where}`)).count;
      return;
    }
    // The other tool may have kept a redacted value under another spelling, in parts, or inside its object.
    const copies = relation.columns
      .filter(({ name }) => !table.data.some((column) => column.name === name))
      .filter(({ name }) => assignments.some(({ column }) => mayShareValues(column, name)))
      .map(({ name }) => ({ column: name }));
    const present = assignments.filter(({ column }) => findColumn(relation, column) ?? keepsExtraFields(entry));
    const all = [...copies, ...present];
    if (all.length === 0) return;
    const replacements = new Replacements({ entry, ...relation }, all, this.settings.forStream(entry.stream));
    counts.redacted += await countOf(tx, sql`${ref} AS stored WHERE ${where} AND ${replacements.remainIn(relation)}`);
    await tx.query(sql`UPDATE ${ref} AS stored SET ${replacements.assignmentsIn(relation)} WHERE ${where}`);
  }
}

/** Removes the versions of erased people and overwrites redacted values. Gives how many versions it did each to. */
export async function screenVersions(tx: Transaction, versions: ImportedVersions, settings: ErasureSettings) {
  const columns = versions.columns.map(({ name, type }, position) => {
    return { name, type, position, looseCollation: null, fixed: false, generated: null };
  });
  const screening = new Screening(tx, versions, settings, { ...versions.historyRelation, columns });
  await screening.run();
  return screening.counts;
}

/** Removes the stored rows that the imported versions have shown to be an erased person's. Call it once they are committed. */
export function sweepAfterImport(db: Database, table: Table, settings: ErasureSettings, findStored: FindStoredTable) {
  const arrivals = new Map([[table.id, new Arrivals({ table, links: [], orderedBy: undefined })]]);
  return sweep({ db, settings, findStored, arrivals });
}
