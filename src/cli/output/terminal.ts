import Table from 'cli-table3';

/** Control characters, and those that reorder text: a terminal would act on them. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_FORMS = new Map([
  ['\n', '\\n'],
  ['\r', '\\r'],
  ['\t', '\\t'],
]);

export const unicodeEscape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Text that a terminal shows and does not obey. */
export const harmless = (text: string) =>
  text.replace(UNSAFE, (found) => SHORT_FORMS.get(found) ?? unicodeEscape(found));

/** The same for JSON, where it is also what keeps a value on its line. */
export const harmlessJson = (json: string) =>
  json.replace(UNSAFE, (found) => (SHORT_FORMS.has(found) ? ' ' : unicodeEscape(found)));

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

export const formatCount = (count: number) => Math.round(count).toLocaleString('en-US');
