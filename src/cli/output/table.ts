import Table from 'cli-table3';
import { harmless } from './terminal.js';

/** A cell that is a list takes a line for each item. */
export type Cell = string | string[];

export function drawTable(head: string[], rows: Cell[][], rightAligned: boolean[] = []): string {
  const table = new Table({
    head: head.map(harmless),
    colAligns: head.map((_, i) => (rightAligned[i] ? 'right' : 'left')),
    style: { head: [], border: [], compact: true },
  });
  for (const row of rows) table.push(row.map((cell) => [cell].flat().map(harmless).join('\n')));
  return `${table.toString()}\n`;
}

/** The table, or if it is wider than `width`, each row as a block with a line for each column. */
export function drawToFit(head: string[], rows: string[][], rightAligned: boolean[], width: number): string {
  const table = drawTable(head, rows, rightAligned);
  if (table.indexOf('\n') <= width || rows.length === 0) return table;
  const names = head.map(harmless);
  const longest = Math.max(...names.map((name) => name.length));
  const rule = `${'─'.repeat(longest)}─┼${'─'.repeat(Math.max(0, width - longest - 2))}\n`;
  const block = (row: string[]) => row.map((cell, i) => `${names[i]!.padEnd(longest)} │ ${harmless(cell)}\n`);
  return rows.map((row) => rule + block(row).join('')).join('');
}
