// The run log for a terminal: a line for each run and table, with anything unusual beneath it.
import stringWidth from 'string-width';
import { type UndoDetails, isUndoDetails } from '../../bookkeeping/run-log.js';
import type { RunLogRow } from '../../operations/runs.js';
import { print } from './stdout.js';
import { formatCount, harmless, wrap } from './terminal.js';

const HEAD = ['run', 'started (UTC)', 'command', 'table', 'result', 'inserted', 'updated', 'deleted'];
const RIGHT_ALIGNED = new Set(['run', 'inserted', 'updated', 'deleted']);
const RARE_COUNTS = ['returned', 'held', 'late', 'rejected', 'erased', 'redacted'] as const;
const ROWS_PER_TABLE = 200;
const INDENT = '     ';

const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];

const shortTime = (time: string) =>
  `${MONTHS[Number(time.slice(5, 7)) - 1]!} ${time.slice(8, 10)} ${time.slice(11, 16)}`;

function cellsOf({ run, started_at, command, table, result, inserted, updated, deleted }: RunLogRow): string[] {
  const counts = [inserted, updated, deleted].map((count) => (count === null ? '' : formatCount(count)));
  return [String(run), shortTime(started_at), command, harmless(table ?? ''), result, ...counts];
}

const countsIn = <Name extends string>(counts: Partial<Record<Name, number | null>>, names: readonly Name[]) =>
  names.filter((name) => counts[name]).map((name) => `${formatCount(counts[name]!)} ${name}`);

/** Its other counts are those of the row, under other names. */
function describeUndo(details: UndoDetails): string {
  const what = `took back ${details.deletes_only ? 'the deletes of ' : ''}run ${details.undone_run}`;
  return [what, ...countsIn(details, ['restored', 'mended', 'skipped'])].join(', ');
}

function notesOn(row: RunLogRow): string[] {
  if (isUndoDetails(row.details)) return [describeUndo(row.details)];
  const facts = countsIn(row, RARE_COUNTS);
  if (row.refresh === 'held' || row.refresh === 'broken')
    facts.push(`refresh ${row.refresh}: ${row.why ?? 'no reason'}`);
  for (const [name, value] of Object.entries(row.details ?? {})) {
    if (value) facts.push(`${name.replaceAll('_', ' ')} ${typeof value === 'string' ? value : JSON.stringify(value)}`);
  }
  return [facts.join(', '), row.schema_changes.join(', ')].filter(Boolean);
}

/** The text of some rows. An error that the tables of one run share is given once. */
export function drawRunLog(rows: RunLogRow[], width: number): string {
  const lines = [HEAD, ...rows.map(cellsOf)];
  const widths = HEAD.map((_, i) => Math.max(...lines.map((cells) => stringWidth(cells[i]!))));
  const align = (cells: string[]) => {
    const padded = cells.map((cell, i) => {
      const gap = ' '.repeat(widths[i]! - stringWidth(cell));
      return RIGHT_ALIGNED.has(HEAD[i]!) ? gap + cell : cell + gap;
    });
    return `${padded.join('  ').trimEnd()}\n`;
  };
  const beneath = (note: string) => `${wrap(harmless(note), width - INDENT.length).replace(/^/gm, INDENT)}\n`;
  const carriesError = (row: RunLogRow) => {
    const sharing = rows.filter(({ run, error }) => run === row.run && error !== null);
    return row === (sharing.find(({ result }) => result === 'failed') ?? sharing.at(-1));
  };
  const drawn = rows.map((row, i) => {
    const notes = [...notesOn(row), ...(carriesError(row) ? [row.error!] : [])];
    return align(lines[i + 1]!) + notes.map(beneath).join('');
  });
  return align(HEAD) + drawn.join('');
}

/** Gives the number of rows. */
export async function printRunLog(log: AsyncIterable<RunLogRow>): Promise<number> {
  const rows: RunLogRow[] = [];
  const draw = () => print(drawRunLog(rows.splice(0), process.stdout.columns || Infinity));
  let count = 0;
  for await (const row of log) {
    count++;
    if (rows.push(row) === ROWS_PER_TABLE) await draw();
  }
  if (rows.length > 0) await draw();
  return count;
}
