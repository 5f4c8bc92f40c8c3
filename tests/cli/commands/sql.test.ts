import { loadedTarget } from '../../refresh/support.js';
import { freshTarget } from '../../support/target.js';

const query = (text, format) => freshTarget().command(['sql', text, '--format', format]);

test('jsonl keeps every digit, gives times in UTC, and escapes what a terminal would obey', async () => {
  const { stdout } = await query(
    `SELECT 9007199254740993 AS big, 1.10 AS price, 'NaN'::numeric AS nan, '{"n": 0.12345678901234567890}'::jsonb AS doc,
      ARRAY[9007199254740993, NULL] AS list, '2025-06-02 12:00:00.000001+02'::timestamptz AS at, true AS yes,
      '0001-01-01 00:00+01'::timestamptz AS least, NULL AS nothing, E'a\\n\\x1b\\u009b' AS text;`,
    'jsonl',
  );
  expect(stdout).toBe(
    '{"big":9007199254740993,"price":1.10,"nan":"NaN","doc":{"n": 0.12345678901234567890},' +
      '"list":[9007199254740993,null],"at":"2025-06-02T10:00:00.000001Z","yes":true,' +
      '"least":"0000-12-31T23:00:00Z","nothing":null,"text":"a\\n\\u001b\\u009b"}\n',
  );
});

test('csv keeps formulas as text, negative numbers as numbers, and NULL apart from the empty string', async () => {
  const { stdout } = await query(
    `SELECT '=1+1' AS "@a", '-2' AS b, -2 AS c, '' AS d, NULL AS e, E'x,"y"\\n' AS f, E'\\n=1' AS g`,
    'csv',
  );
  expect(stdout).toBe(`'@a,b,c,d,e,f,g\n'=1+1,'-2,-2,"",,"x,""y""\n","'\n=1"\n`);
});

test('a table aligns numbers and shows control characters', async () => {
  const { stdout } = await query(`SELECT 7 AS amount, E'\\x1b[2J\\n' AS note`, 'table');
  expect(stdout.split('\n')).toStrictEqual([
    '┌────────┬─────────────┐',
    '│ amount │ note        │',
    '├────────┼─────────────┤',
    '│      7 │ \\u001b[2J\\n │',
    '└────────┴─────────────┘',
    '',
  ]);
});

test('a long result comes in pages under one header, and ends quietly when its reader leaves', async () => {
  const running = await freshTarget().start(['sql', 'SELECT generate_series(1, 1000000000) AS n', '--format', 'csv']);
  await running.printed('\n500\n');
  running.child.stdout.destroy();
  const { code, stdout, stderr } = await running.ended();

  expect([code, stdout.match(/^n$/gm)]).toStrictEqual([0, ['n']]);
  expect(stderr).not.toContain('error');
});

test.each([
  ['DELETE FROM %s', 2],
  ['SELECT 1; COMMIT; DELETE FROM %s', 1],
  ['WITH gone AS (DELETE FROM %s RETURNING id) TABLE gone', 1],
  ['EXPLAIN ANALYZE DELETE FROM %s', 1],
])('%j writes nothing', async (text, code) => {
  const target = await loadedTarget([1]);
  expect(await target.command(['sql', text.replace('%s', `${target.schema}.plants`)])).toMatchObject({ code });
  expect(await target.sql('SELECT id FROM plants')).toStrictEqual([['1']]);
});
