// One row's versions, each with what it changed.
import type { TextResult } from '../../postgres/session.js';
import { print } from './stdout.js';
import { type Cell, drawTable } from './terminal.js';
import { TypeId, toJson, toText } from './values.js';

type Row = TextResult['rows'][number];
type Event = 'inserted' | 'updated' | 'deleted' | 'returned';

/** A row of the timeline query ends in these. */
const [FROM, TO, IS_TOMBSTONE, OWN_FIELDS] = [-4, -3, -2, 4];
const LONGEST_VALUE = 60;

interface Step {
  row: Row;
  previous: Row | undefined;
  event: Event;
  /** The indexes of the data columns that differ from the version before. */
  changed: number[];
}

function eventOf(row: Row, previous: Row | undefined): Event {
  if (row.at(IS_TOMBSTONE) === 't') return 'deleted';
  if (!previous) return 'inserted';
  return previous.at(IS_TOMBSTONE) === 't' || previous.at(TO) !== row.at(FROM) ? 'returned' : 'updated';
}

async function* stepsOf(pages: AsyncIterable<TextResult>, keyParts: number) {
  let previous: Row | undefined;
  for await (const { fields, rows } of pages) {
    const compared = [...fields.keys()].slice(keyParts, -OWN_FIELDS);
    const steps = rows.map((row): Step => {
      const step = {
        row,
        previous,
        event: eventOf(row, previous),
        changed: compared.filter((i) => row[i] !== (previous?.[i] ?? null)),
      };
      previous = row;
      return step;
    });
    yield { fields, steps };
  }
}

/** The versions, with `_sdc_event` and the names in `_sdc_changed`. */
export async function* annotated(pages: AsyncIterable<TextResult>, keyParts: number): AsyncIterable<TextResult> {
  for await (const { fields, steps } of stepsOf(pages, keyParts)) {
    yield {
      fields: [...fields, { name: '_sdc_event', typeId: TypeId.text }, { name: '_sdc_changed', typeId: TypeId.json }],
      rows: steps.map(({ row, event, changed }) => [
        ...row,
        event,
        JSON.stringify(changed.map((i) => fields[i]!.name)),
      ]),
    };
  }
}

/** For a terminal: a line for each change. A version that just ends, as under `invalidate`, shows as a delete. */
export async function printTimeline(pages: AsyncIterable<TextResult>, keyParts: number): Promise<void> {
  let lines: Cell[][] = [];
  let ending: Cell[] | undefined;
  const draw = () => print(drawTable(['from', 'event', 'changes'], lines));
  for await (const { fields, steps } of stepsOf(pages, keyParts)) {
    const time = (text: string) => toText(text, fields.at(FROM)!.typeId);
    const shown = (row: Row, i: number) => {
      const json = toJson(row[i]!, fields[i]!.typeId);
      return json.length > LONGEST_VALUE ? `${json.slice(0, LONGEST_VALUE).replace(/\p{Surrogate}$/u, '')}…` : json;
    };
    if (lines.length > 200) {
      await draw();
      lines = [];
    }
    for (const { row, previous, event, changed } of steps) {
      if (ending && previous!.at(TO) !== row.at(FROM)) lines.push(ending);
      const change = (i: number) => `${fields[i]!.name}: ${previous ? `${shown(previous, i)} → ` : ''}${shown(row, i)}`;
      lines.push([time(row.at(FROM)!), event, changed.map(change)]);
      ending = row.at(TO) === null ? undefined : [time(row.at(TO)!), 'deleted', ''];
    }
  }
  if (ending) lines.push(ending);
  await draw();
}
