import { sql } from '../../src/postgres/sql.js';

test('values of nested pieces are numbered in order', () => {
  const statement = sql`SELECT ${1} WHERE ${sql.and([sql`a = ${'x'}`, sql`b = ANY (${[2, 3]})`])}`;
  expect(statement.bound()).toStrictEqual({
    text: 'SELECT $1 WHERE (a = $2 AND b = ANY ($3))',
    values: [1, 'x', [2, 3]],
  });
});
