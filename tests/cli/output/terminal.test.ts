import { drawToFit } from '../../../src/cli/output/table.js';
import { ago, wrap } from '../../../src/cli/output/terminal.js';

const head = ['id', 'note'];
const rows = [
  ['1', 'in the shade'],
  ['2', '\x1b[2J'],
];

test('rows that are too wide for the terminal become blocks', () => {
  expect(drawToFit(head, rows, [], 21).split('\n')[3]).toBe('│ 1  │ in the shade │');
  expect(drawToFit(head, rows, [], 20).split('\n')).toStrictEqual([
    '─────┼──────────────',
    'id   │ 1',
    'note │ in the shade',
    '─────┼──────────────',
    'id   │ 2',
    'note │ \\u001b[2J',
    '',
  ]);
});

test('text is broken between words, and never inside one', () => {
  expect(wrap('see the file /a/very/long/path now', 12)).toBe('see the file\n/a/very/long/path\nnow');
});

test.each([
  ['2025-06-04T12:00:05.000000Z', '0s ago'],
  ['2025-06-04T11:58:01.000000Z', '119s ago'],
  ['2025-06-04T11:58:00.000000Z', '2m ago'],
  ['2025-06-03T11:00:00.000000Z', '25h ago'],
  ['2025-05-04T12:00:00.000000Z', '31d ago'],
])('at noon on 4 June, %s is %s', (instant, expected) => {
  expect(ago(instant, Date.parse('2025-06-04T12:00Z'))).toBe(expected);
});
