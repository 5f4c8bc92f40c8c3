// Knows the records of erased and redacted people when they arrive again.
import type { HashedKey, InheritedBlock } from '../../bookkeeping/blocks.js';
import type { ReplacedValues } from '../../bookkeeping/erasure-rules.js';
import { Kind } from '../../json/scan.js';
import type { Dropped, RecordTransform, RecordView } from '../../rows/record-transform.js';
import type { RecordValues } from '../../rows/record-values.js';
import type { Table } from '../../tables/table.js';
import type { Link } from '../rules.js';
import type { Arrivals } from './arrivals.js';
import type { Blocklist } from './blocklist.js';
import type { KeyPlaces } from './key-hasher.js';
import { Redactor } from './redactor.js';
import { type SentFields, overSentKey } from './sent-keys.js';
import { typedValues } from './typed-keys.js';

interface GateParts {
  table: Table;
  /** The table's own blocks, oldest hasher first. New ones go to the last. */
  lists: Blocklist[];
  parents: { link: Link; lists: Blocklist[] }[];
  sent: SentFields;
  arrivals: Arrivals;
  /** Undefined if an erased person's records are dropped. */
  onErase: Redactor | undefined;
  purge: Redactor | undefined;
  redactorFor: (values: ReplacedValues) => Redactor;
}

interface Lookup {
  list: Blocklist;
  hashOf: (record: RecordView) => string | undefined;
}

interface Parent {
  link: string;
  /** Where the link's columns are among a record's values. */
  indexes: number[];
  lookups: Lookup[];
}

type ListedKey = HashedKey & { list: Blocklist };

/** Null, absent, or the empty text that a tap sends in their place. */
function isBlank(values: RecordValues, index: number): boolean {
  const kind = values.kind(index);
  return kind === Kind.Null || (kind === Kind.String && values.ends[index]! - values.starts[index]! === '""'.length);
}

export class ErasureGate implements RecordTransform {
  /** Once it is swept, a blocked key has no fingerprint, so none of its records is skipped. */
  readonly signature = '';
  readonly seesEveryRecord = false;
  readonly #own: Lookup[];
  /** The one of those that hashes new blocks. */
  readonly #current: Lookup | undefined;
  readonly #parents: Parent[];
  /** By their stored JSON. */
  readonly #redactors = new Map<string, Redactor>();

  constructor(private readonly parts: GateParts) {
    const { loaded } = parts.table;
    const lookupsIn = (lists: Blocklist[], placeOf?: KeyPlaces) =>
      lists.flatMap((list) => {
        const hashOf = list.hasher.over(loaded, placeOf);
        return hashOf ? { list, hashOf: ({ values }: RecordView) => hashOf(values) } : [];
      });
    const lookupsBeforeMap = (lists: Blocklist[], placeOf: KeyPlaces = (name) => name) =>
      lists.flatMap((list) => {
        const hashOf = overSentKey(list.hasher, loaded, placeOf, parts.sent);
        return hashOf ? { list, hashOf } : [];
      });
    const own = lookupsIn(parts.lists);
    this.#current = own.at(-1);
    this.#own = [...lookupsBeforeMap(parts.lists), ...own];
    this.#parents = parts.parents.map(({ link, lists }) => ({
      link: link.id,
      indexes: link.columns.map((column) => loaded.indexOf(column)),
      lookups: [...lookupsBeforeMap(lists, link.placeOf), ...lookupsIn(lists, link.placeOf)],
    }));
    for (const { list } of this.#own) {
      for (const { redaction } of list.own.values()) {
        if (redaction === null || this.#redactors.has(redaction)) continue;
        this.#redactors.set(redaction, parts.redactorFor(JSON.parse(redaction) as ReplacedValues));
      }
    }
  }

  apply(record: RecordView): Dropped | undefined {
    const { values } = record;
    const { purge, onErase } = this.parts;
    const redactors = purge ? [purge] : [];
    const inherited: ListedKey[] = [];
    // After the loop, the hash for the last list.
    let hash: string | undefined;
    for (const { list, hashOf } of this.#own) {
      hash = list.isEmpty ? undefined : hashOf(record);
      if (hash === undefined) continue;
      const redaction = list.own.get(hash)?.redaction;
      if (redaction === null) return 'erased';
      if (redaction !== undefined) redactors.push(this.#redactors.get(redaction)!);
      if (list.inherited.has(hash)) inherited.push({ list, hash, hasherId: list.hasher.id });
    }
    if (this.#namesErasedParent(record, hash) || (inherited.length > 0 && !this.#release(inherited, values))) {
      if (!onErase) return inherited.length > 0 ? 'erased' : 'newlyErased';
      redactors.push(onErase);
    }
    if (redactors.length > 0) Redactor.applyAll(redactors, record);
    return undefined;
  }

  /** If it does, its own key inherits the block, which keeps its children out in turn. */
  #namesErasedParent(record: RecordView, ownHash: string | undefined): boolean {
    let namesOne = false;
    for (const { link, lookups } of this.#parents) {
      for (const { list, hashOf } of lookups) {
        const hash = list.isEmpty ? undefined : hashOf(record);
        if (hash === undefined || !list.isErased(hash)) continue;
        this.#inherit(record, ownHash, link, { hasherId: list.hasher.id, hash });
        namesOne = true;
      }
    }
    return namesOne;
  }

  #inherit(record: RecordView, ownHash: string | undefined, link: string, parent: HashedKey): void {
    const { table, arrivals } = this.parts;
    const current = this.#current;
    const hash = ownHash ?? current?.hashOf(record);
    if (!current || hash === undefined) return;
    const offered = { hasherId: current.list.hasher.id, hash, parent, link };
    const block = current.list.inherit(offered);
    if (block !== offered && !arrivals.isInDoubt(block)) return;
    const { orderedBy } = arrivals.linked;
    const noted = typedValues(record.values, table.loaded, orderedBy ? [...table.key, orderedBy] : table.key);
    arrivals.noteInherited({ block, list: current.list, values: noted });
  }

  /** A row that now names someone else is theirs. One that names no one, as a delete may, is still the person's. */
  #release(keys: ListedKey[], values: RecordValues): boolean {
    const namesSomeone = ({ indexes }: Parent) => indexes.every((index) => !isBlank(values, index));
    const hasMovedOn = ({ link }: InheritedBlock) => {
      const through = this.#parents.find((parent) => parent.link === link);
      if (through) return namesSomeone(through);
      // The link was replaced or removed. If it was a mistake, it has blocked other people's rows.
      return this.#parents.length === 0 || this.#parents.some(namesSomeone);
    };
    if (!keys.every(({ list, hash }) => list.inherited.get(hash)!.every(hasMovedOn))) return false;
    for (const key of keys) {
      key.list.inherited.delete(key.hash);
      this.parts.arrivals.noteReleased(key);
    }
    return true;
  }
}
