import { bitsFor, setBit } from '../common/bits.js';
import type { Round } from '../merge/stage.js';
import type { Versions } from '../merge/side-table.js';
import { IS_AUTOVACUUM_PAUSED, pauseAutovacuum, resumeAutovacuum } from '../postgres/autovacuum.js';
import { pagesIn } from '../postgres/catalog.js';
import { CopyBuffer } from '../postgres/copy/copy-buffer.js';
import { copyInto } from '../postgres/copy/copy-in.js';
import type { Database, Transaction } from '../postgres/database.js';
import { togetherAvoiding } from '../postgres/planner.js';
import { type Sql, sql } from '../postgres/sql.js';
import { type Batch, FIELDS_OFFSET, payloadOf } from '../rows/batch.js';
import { SHORT_HASH_MASK, shortHash } from '../rows/key-hash.js';
import { isOnCitus } from '../tables/distribution.js';
import { type ColumnRef, type Table, named, sameKey, slotList, slotted, valueList } from '../tables/table.js';
import { WorkTable, valueColumns } from '../tables/work-tables.js';
import type { Suspects } from './cache.js';
import { checksum, hashOf, hashOfKey } from './checksum.js';
import { FingerprintSet } from './fingerprint-set.js';

export const FINGERPRINTS = { role: 'fingerprints', lifetime: 'cache' } as const;
export const isFingerprints = ({ role }: WorkTable) => role === FINGERPRINTS.role;

/** A key's hash and a fingerprint, as they are read. */
const ENTRY_BYTES = 12;
const PAGES_IN_A_PACK = 128;
const MAX_SIEVE_BITS = 2 ** 20;
/** A COPY row of one bigint. */
const BIGINT_ROW_BYTES = 14;

/** Buffer's own method spends longer on checking its argument than on reading. */
const int32At = (bytes: Buffer, at: number) =>
  (bytes[at]! << 24) | (bytes[at + 1]! << 16) | (bytes[at + 2]! << 8) | bytes[at + 3]!;

const [print, stored, version] = [slotted('print'), named('stored'), named('version')];

/** True of these fingerprints, and of few others unless the list is long. It spares most rows a join. */
function mayBeAmong(halves: Int32Array): Sql {
  const mask = Math.min(2 ** Math.ceil(Math.log2(halves.length * 8 + 1)), MAX_SIEVE_BITS) - 1;
  const sieve = bitsFor(mask);
  for (let at = 0; at < halves.length; at += 2) setBit(sieve, halves[at]! & mask);
  return sql`get_bit(decode(${sieve.toString('hex')}, 'hex'), (fingerprint >> 32) & ${mask}) = 1`;
}

interface Counts {
  fingerprints: number;
  liveRows: number;
  /** Undefined if the table has no history. */
  liveVersions: number | undefined;
}

/** The SQL on a table's fingerprints. They are in an unlogged table of the bookkeeping, with a row for each key. */
export class StoredFingerprints {
  readonly work: WorkTable;

  constructor(
    private readonly db: Database,
    private readonly table: Table,
    private readonly versions?: Versions,
  ) {
    this.work = new WorkTable(db, table, FINGERPRINTS);
  }

  /**
   * `row_xmin` is the transaction that wrote the row, and `version_xmin` the one that wrote its live version. NULL stands
   * for the one that wrote the fingerprint. Any later write to either, by hand or otherwise, voids the fingerprint.
   */
  create(): Sql[] {
    const columns = [
      ...valueColumns(this.table.key),
      sql`key_hash integer`,
      sql`fingerprint bigint`,
      sql`row_xmin xid`,
      sql`version_xmin xid`,
    ];
    // With half of each page free, all its fingerprints can change at once without new index entries.
    const layout = sql`ALTER TABLE ${this.work.ref} SET (fillfactor = 48)`;
    return [...this.work.create(columns), layout, ...(isOnCitus(this.table) ? [] : [pauseAutovacuum(this.work.ref)])];
  }

  /** A merge needs the index on the key. */
  ensureIndex(): Sql {
    const { db, table, work } = this;
    const name = `scd_lookup_${table.id}`;
    const create = sql`CREATE UNIQUE INDEX IF NOT EXISTS ${sql.id(name)} ON ${work.ref} (${slotList(table.key)})`;
    // Citus needs such a statement on its own, and allows no triggers.
    if (isOnCitus(this.table)) return create;
    // IF NOT EXISTS alone would lock the table, and so end any autovacuum of it.
    // A key can be copied twice if a trigger dropped or removed its first row. That must not stop every later load.
    const steps = sql`
      BEGIN
        IF to_regclass(${sql.id(db.metadataSchema, name).inlined()}) IS NULL THEN
          BEGIN ${create}; EXCEPTION WHEN unique_violation THEN TRUNCATE ${work.ref}; ${create}; END;
        END IF;
        IF (SELECT ${IS_AUTOVACUUM_PAUSED} FROM pg_class WHERE oid = ${work.ref.inlined()}::regclass) THEN
          ${resumeAutovacuum(work.ref)};
        END IF;
      END`;
    return sql`DO ${steps.inlined()}`;
  }

  /** For rows that were copied straight into the table. */
  copy(batch: Batch): Sql {
    const { key } = this.table;
    const payload = payloadOf(batch, (out, row) => {
      if (!row.hasFingerprint) return;
      out.startRow(key.length + 2);
      out.appendFrom(batch.buffer, row.start + FIELDS_OFFSET, row.keyEnd);
      out.int32Field(shortHash(row.keyHash));
      out.halvesField(row.fingerprintHigh, row.fingerprintLow);
    });
    return copyInto(sql`${this.work.ref} (${slotList(key)}, key_hash, fingerprint)`, payload);
  }

  /** History must be written first. A late record did not write its row, so it leaves no fingerprint. */
  afterMerge({ decided, planned }: Round): Sql[] {
    const { table, versions } = this;
    const key = slotted('decided');
    const versionXmin = versions
      ? sql`
          CASE WHEN NOT ${versions.isOpenedBy('decided')} THEN (
            SELECT version.xmin FROM ${versions.ref} AS version
            WHERE ${sameKey(table, version, key)} AND ${versions.isLive('version')}) END`
      : sql`NULL::xid`;
    return [
      sql`
        INSERT INTO ${this.work.ref}
        SELECT ${valueList(table.key, key)}, key_hash & ${SHORT_HASH_MASK}, fingerprint,
          CASE WHEN action IS NULL THEN stored_xmin END, ${versionXmin}
        FROM ${decided} AS decided WHERE fingerprint IS NOT NULL AND action IS DISTINCT FROM 'late'
        ON CONFLICT (${slotList(table.key)}) DO UPDATE
        SET fingerprint = excluded.fingerprint, row_xmin = excluded.row_xmin, version_xmin = excluded.version_xmin`,
      this.clear(sql`(SELECT * FROM ${planned} AS planned WHERE fingerprint IS NULL OR action = 'late')`),
    ];
  }

  /**
   * For the staged `rows` of a batch that this transaction wrote to a table with no history. It is faster than
   * `afterMerge`, but passes over keys with no fingerprint yet. Gives how many it renewed.
   */
  async renew(tx: Transaction, rows: Sql): Promise<number> {
    const [renewed] = await tx.together([
      sql`
        UPDATE ${this.work.ref} AS print SET row_xmin = NULL, fingerprint = given.fingerprint FROM ${rows} AS given
        WHERE ${sameKey(this.table, print, slotted('given'))} AND given.fingerprint IS NOT NULL`,
    ]);
    return renewed!.count;
  }

  /** `keys` has the key's slots. */
  clear(keys: Sql): Sql {
    return sql`
      DELETE FROM ${this.work.ref} AS print USING ${keys} AS given
      WHERE ${sameKey(this.table, print, slotted('given'))}`;
  }

  /** The keys of the fingerprints that a set gave as `unmatched`. */
  keysOf(unmatched: Int32Array): Suspects {
    const list = new WorkTable(this.db, this.table, 'unmatched');
    const rows = new CopyBuffer((unmatched.length / 2) * BIGINT_ROW_BYTES);
    for (let at = 0; at < unmatched.length; at += 2) {
      rows.startRow(1);
      rows.halvesField(unmatched[at]!, unmatched[at + 1]!);
    }
    return {
      before: [...list.create([sql`bound bigint`]), copyInto(list.ref, rows.payload())],
      keys: sql`(
        SELECT ${slotList(this.table.key)} FROM ${this.work.ref}
        WHERE ${mayBeAmong(unmatched)} AND fingerprint # key_hash IN (SELECT bound FROM ${list.ref}))`,
      after: [list.drop()],
    };
  }

  /** Removes the fingerprints whose row or live version is gone or was written since, and counts what is left. */
  async prune(): Promise<Counts> {
    const { db, table, work, versions } = this;
    const sources = [
      {
        ref: table.ref,
        alias: 'stored',
        side: stored,
        isLive: sql`${stored(table.deletedAt)} IS NULL`,
        xmin: 'row_xmin',
      },
      ...(versions
        ? [
            {
              ref: versions.ref,
              alias: 'version',
              side: version,
              isLive: versions.isLive('version'),
              xmin: 'version_xmin',
            },
          ]
        : []),
    ].map(({ ref, alias, side, isLive, xmin }) => ({
      side,
      rows: sql`${ref} AS ${sql.raw(alias)} WHERE ${isLive}`,
      actual: sql.raw(`${alias}.xmin`),
      expected: sql.raw(`coalesce(print.${xmin}, print.xmin)`),
    }));
    // As a rule none is void, which checksums show much sooner than a join.
    const hash = (side: ColumnRef, xmin: Sql) => hashOfKey(table, side, hashOf(xmin, 'xid', sql`0`));
    const expectedSums = sources.map(({ expected }) => sql`sum(${hash(print, expected)})::text`);
    const [prints, ...results] = await db.together([
      sql`SELECT count(*), ARRAY[${sql.join(expectedSums)}] AS sums FROM ${work.ref} AS print`,
      ...sources.map(({ side, actual, rows }) => checksum(hash(side, actual), rows)),
    ]);
    const { count, sums } = prints!.rows[0] as { count: number; sums: (string | null)[] };
    const live = results.map(({ rows }) => rows[0] as { count: number; sum: string | null });

    const removals = sources
      .filter((_, i) => sums[i] !== live[i]!.sum)
      .map(
        ({ side, rows, actual, expected }) => sql`
          DELETE FROM ${work.ref} AS print WHERE NOT EXISTS (
            SELECT FROM ${rows} AND ${sameKey(table, print, side)} AND ${actual} = ${expected})`,
      );
    // Statistics from when few rows were live would have the planner scan them all for each fingerprint.
    const removed = removals.length > 0 ? await togetherAvoiding(db, ['nestloop'], removals) : [];
    const fingerprints = removed.reduce((left, result) => left - result.count, count);
    return { fingerprints, liveRows: live[0]!.count, liveVersions: live[1]?.count };
  }

  /** Reads up to `capacity` of them into memory. */
  async read(capacity: number, liveRows: number): Promise<FingerprintSet> {
    const set = new FingerprintSet(capacity, liveRows);
    await this.db.copyOut(this.#packs(), (bytes) => {
      for (let at = 0; at < bytes.length; at += ENTRY_BYTES) {
        set.add(int32At(bytes, at), int32At(bytes, at + 4), int32At(bytes, at + 8));
      }
    });
    set.seal();
    return set;
  }

  /** A query whose rows each hold the entries of some pages. A row for each entry would keep the client busy for longer. */
  #packs(): Sql {
    const { ref } = this.work;
    const entry = sql`int4send(key_hash) || int8send(fingerprint)`;
    if (!this.db.scansRanges || isOnCitus(this.table)) return sql`SELECT ${entry} FROM ${ref}`;
    const startOf = (page: Sql) => sql`format('(%s,0)', ${page})::tid`;
    return sql`
      SELECT (
        SELECT string_agg(${entry}, '') FROM ${ref}
        WHERE ctid >= ${startOf(sql`page`)} AND ctid < ${startOf(sql`page + ${PAGES_IN_A_PACK}`)})
      FROM generate_series(0, ${pagesIn(ref)}, ${PAGES_IN_A_PACK}) AS page`;
  }
}
