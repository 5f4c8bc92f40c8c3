import pg from 'pg';
import { copyInto } from '../../src/postgres/copy/copy-in.js';
import { sql } from '../../src/postgres/sql.js';

const BINARY_HEADER = Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), Buffer.alloc(8)]);
const BINARY_TRAILER = Buffer.from([0xff, 0xff]);

function binaryRow(bytes) {
  const head = Buffer.from([0, 1, 0, 0, 0, 0]);
  head.writeInt32BE(bytes.length, 2);
  return Buffer.concat([head, bytes]);
}

/** A COPY in any format. The loader's own are all binary. */
export const anyCopy = ({ parts }, chunks) => Object.assign(copyInto(sql.empty, chunks), { parts });

export const copyIn = (session, statement, chunks) => session.together([anyCopy(statement, chunks)]);

async function gather(session, statement) {
  const all = [];
  await session.copyOut(statement, (bytes) => all.push(Buffer.from(bytes)));
  return Buffer.concat(all);
}

/** What every session must do, whatever is behind it. */
export function testSessionBehaviour(open) {
  let session;
  const stored = async () => (await session.query(sql`SELECT n FROM numbers ORDER BY n`)).rows.map(({ n }) => n);
  const insert = (n) => sql`INSERT INTO numbers VALUES (${n})`;
  const copyNumbers = sql`COPY numbers FROM STDIN`;

  beforeAll(async () => {
    session = await open();
    await session.query(sql`CREATE TEMP TABLE numbers (n integer PRIMARY KEY)`);
  });
  beforeEach(() => session.query(sql`TRUNCATE numbers`));
  afterAll(() => session?.close());

  test('statements that go together give one result each', async () => {
    const statements = [sql`SELECT 'a' AS first -- a comment`, insert(2), sql`SELECT count(*) AS total FROM numbers`];
    expect(await session.transaction(() => session.together(statements))).toEqual([
      { rows: [{ first: 'a' }], count: 1 },
      { rows: [], count: 1 },
      { rows: [{ total: 1 }], count: 1 },
    ]);
    expect(await session.together([])).toEqual([]);
  });

  test("BEGIN and COMMIT share the message of a transaction's only statements", async () => {
    const [{ rows }] = await session.transaction(() => session.commitWith([sql`SELECT current_query() AS message`]));
    expect(rows[0].message).toMatch(/^BEGIN.*COMMIT$/s);
  });

  test('BEGIN goes ahead of a statement with bound values', async () => {
    const work = () => session.query(insert(1)).then(() => Promise.reject(new Error('stop')));
    await expect(session.transaction(work)).rejects.toThrow('stop');
    expect(await stored()).toEqual([]);
  });

  test('text is what Postgres prints, in ISO forms and UTC', async () => {
    const { rows } = await session.text(sql`
      SELECT 9007199254740993, NULL, true, ${'2024-03-10T06:30:00+02:00'}::timestamptz,
        interval '1 day', 'a'::bytea, 0.1::float8 + 0.2`);
    expect(rows).toEqual([
      ['9007199254740993', null, 't', '2024-03-10 04:30:00+00', 'P1D', '\\x61', '0.30000000000000004'],
    ]);
  });

  test('text refuses two statements', async () => {
    await expect(session.text(sql`INSERT INTO numbers VALUES (1); SELECT 1`)).rejects.toMatchObject({ code: '42601' });
    expect(await stored()).toEqual([]);
  });

  test("Postgres's errors come through unchanged", async () => {
    await session.query(insert(1));
    const error = await session.query(insert(1)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(pg.DatabaseError);
    expect(error).toMatchObject({ code: '23505', constraint: 'numbers_pkey' });
  });

  test('overlapping calls are refused', async () => {
    const first = stored();
    await expect(stored()).rejects.toThrow('must not overlap');
    expect(await first).toEqual([]);
  });

  test('a transaction commits when its work returns', async () => {
    expect(await session.transaction(() => session.query(insert(1)).then(() => 'done'))).toBe('done');
    expect(await stored()).toEqual([1]);
  });

  test('a transaction that throws keeps only what came before it', async () => {
    await session.query(insert(1));
    const work = async () => {
      await session.query(insert(2));
      throw new Error('stop');
    };
    await expect(session.transaction(work)).rejects.toThrow('stop');
    expect(await stored()).toEqual([1]);
  });

  test('a transaction fails if its work swallows an error', async () => {
    const work = () => session.together([insert(1), insert(1)]).catch(() => 'ignored');
    await expect(session.transaction(work)).rejects.toThrow('rolled the transaction back');
    expect(await stored()).toEqual([]);
  });

  test('nothing commits after a syntax error has stopped BEGIN', async () => {
    const work = async () => {
      await session.query(sql`SELEC`).catch(() => 'ignored');
      await session.query(insert(1));
    };
    await expect(session.transaction(work)).rejects.toThrow('rolled the transaction back');
    expect(await stored()).toEqual([]);
  });

  test('a savepoint lets a transaction outlive a failed COPY', async () => {
    await session.transaction(async () => {
      await session.together([insert(1), sql`SAVEPOINT attempt`]);
      await copyIn(session, copyNumbers, [Buffer.from('2\nx\n')]).catch(() => session.query(sql`ROLLBACK TO attempt`));
      await copyIn(session, copyNumbers, [Buffer.from('3\n')]);
    });
    expect(await stored()).toEqual([1, 3]);
  });

  test.each([
    [undefined, ['read committed', 'off']],
    ['read only', ['repeatable read', 'on']],
  ])('a transaction in mode %s is %j', async (mode, expected) => {
    const show = sql`SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only')`;
    expect((await session.transaction(() => session.text(show), mode)).rows).toEqual([expected]);
  });

  test('binary COPY carries small and large rows in and out', async () => {
    const rows = Array.from({ length: 20_000 }, (_, i) => binaryRow(Buffer.alloc(i % 90, i)));
    const large = binaryRow(Buffer.alloc(17 * 2 ** 20, 'large'));
    const chunks = [BINARY_HEADER, Buffer.concat(rows), Buffer.alloc(0), large, BINARY_TRAILER];
    await session.query(sql`CREATE TEMP TABLE blobs (id serial, bytes bytea)`);
    await copyIn(session, sql`COPY blobs (bytes) FROM STDIN (FORMAT binary)`, chunks);
    const read = await gather(session, sql`COPY (SELECT bytes FROM blobs ORDER BY id) TO STDOUT (FORMAT binary)`);
    expect(read.equals(Buffer.concat(chunks))).toBe(true);
  });

  test('COPYs take their place among other statements', async () => {
    const copy = (text) => anyCopy(copyNumbers, [Buffer.from(text)]);
    const [, ...results] = await session.together([
      copy('1\n'),
      sql`SELECT count(*) FROM numbers`,
      copy('2\n3\n'),
      sql`DELETE FROM numbers WHERE n = 2`,
    ]);

    expect(results).toEqual([
      { rows: [{ count: 1 }], count: 1 },
      { rows: [], count: 2 },
      { rows: [], count: 1 },
    ]);
    expect(await stored()).toEqual([1, 3]);
  });

  test('statements that need several messages still take effect together or not at all', async () => {
    const statements = [insert(1), anyCopy(copyNumbers, [Buffer.from('2\n')]), insert(2)];
    await expect(session.together(statements)).rejects.toMatchObject({ code: '23505' });
    expect(await stored()).toEqual([]);
  });

  test('the input of a COPY that an earlier failure kept from starting goes nowhere', async () => {
    const many = Buffer.from(Array.from({ length: 300_000 }, (_, n) => `${n}\n`).join(''));
    const work = () => session.together([anyCopy(copyNumbers, [Buffer.from('x\n')]), anyCopy(copyNumbers, [many])]);

    await expect(session.transaction(work)).rejects.toMatchObject({ code: '22P02' });
    await copyIn(session, copyNumbers, [Buffer.from('7\n')]);
    expect(await stored()).toEqual([7]);
  });

  test('the memory of a chunk may be used for the next', async () => {
    function* chunks() {
      const chunk = Buffer.alloc(2);
      for (const n of [1, 2, 3]) yield chunk.fill(`${n}\n`);
    }
    await copyIn(session, copyNumbers, chunks());
    expect(await stored()).toEqual([1, 2, 3]);
  });

  test('COPY works with no rows', async () => {
    await copyIn(session, copyNumbers, []);
    expect(await gather(session, sql`COPY numbers TO STDOUT`)).toHaveLength(0);
  });

  test.each([
    ['a bad first row', copyNumbers, ['x\n', ...Array(8).fill('1\n'.repeat(500_000))], '22P02'],
    ['a bad last row', copyNumbers, ['1\n', '1\n'], '23505'],
    ['no table', sql`COPY nowhere FROM STDIN`, ['1\n'], '42P01'],
    ['no table and no rows', sql`COPY nowhere FROM STDIN`, [], '42P01'],
  ])('a COPY with %s fails and leaves the session usable', async (_, statement, texts, code) => {
    const chunks = texts.map((text) => Buffer.from(text));
    await expect(copyIn(session, statement, chunks)).rejects.toMatchObject({ code });
    expect(await stored()).toEqual([]);
  });

  test.each([0, 2])('a source that throws after %i chunks cancels its COPY', async (count) => {
    function* chunks() {
      for (let n = 0; n < count; n++) yield Buffer.from(`${n}\n`);
      throw new Error('no more');
    }
    await expect(copyIn(session, copyNumbers, chunks())).rejects.toThrow('no more');
    expect(await stored()).toEqual([]);
  });

  test('a COPY out that fails midway leaves the session usable', async () => {
    const copy = sql`COPY (SELECT 1 / (n - 50000) FROM generate_series(1, 60000) AS n) TO STDOUT`;
    await expect(gather(session, copy)).rejects.toMatchObject({ code: '22012' });
    expect(await stored()).toEqual([]);
  });
}
