import { isoTime, scramble, startOfDay } from './shapes.js';

/**
 * What a tap sends on one day. `numbers` are the row numbers that each stream sends, in order, and `revision(n)` is the
 * day on which a row last changed. `dropped` counts the rows that left the source since the first day, in all streams.
 */
function extract(shape, rows, kind, { day, numbers, revision, dropped = 0, full = true }) {
  return { name: `${shape.name}-${rows}-${kind}`, shape, rows, day, numbers, revision, dropped, full };
}

const perStream = (shape, rows) => Math.ceil(rows / shape.streams.length);
const upTo = (count) => new Uint32Array(count).map((_, index) => index + 1);

const isChanged = (n) => n % 100 === 3;
const isDropped = (n) => n % 200 === 2;
/** `isDropped` in SQL, for loaders that leave such rows in the table. */
export const droppedSql = (rows) => `id <= ${rows} AND id % 200 = 2`;

export function firstDay(shape, rows) {
  return extract(shape, rows, 'first', { day: 0, numbers: () => upTo(perStream(shape, rows)), revision: () => 0 });
}

/** 1% of the rows have changed, 0.5% are gone and 0.5% are new. */
export function nextDay(shape, rows) {
  const count = perStream(shape, rows);
  const before = upTo(count);
  const gone = before.filter(isDropped).length;
  const differing = extract(shape, rows, 'next', {
    day: 1,
    numbers: () => upTo(count + gone).filter((n) => n > count || !isDropped(n)),
    revision: (n) => (n <= count && isChanged(n) ? 1 : 0),
    dropped: gone * shape.streams.length,
  });
  return { ...differing, changed: before.filter(isChanged).length * shape.streams.length };
}

export function allChanged(shape, rows) {
  return { ...firstDay(shape, rows), name: `${shape.name}-${rows}-all`, day: 1, revision: () => 1 };
}

/** An incremental sync of `count` rows from all over the table. Odd numbers are never dropped. */
export function increment(shape, rows, count, day) {
  const numbers = () => upTo(count).map((n) => ((n - 1) * Math.floor(rows / count)) | 1);
  return extract(shape, rows, `increment-${count}-${day}`, { day, numbers, revision: () => day, full: false });
}

/** The same extract, less the rows that `isLeftOut`. */
export function without(original, label, isLeftOut) {
  const numbers = () => original.numbers().filter((n) => !isLeftOut(n));
  return { ...original, name: `${original.name}-without-${label}`, numbers };
}

function inOrder({ shape, day, numbers }) {
  return shape.shuffled ? numbers().sort((a, b) => scramble(a, 40 + day) - scramble(b, 40 + day)) : numbers();
}

function schemaOf({ columns, key }) {
  const property = ({ name, schema }) => (key.includes(name) ? schema : { ...schema, type: [schema.type, 'null'] });
  return { type: 'object', properties: Object.fromEntries(columns.map((column) => [column.name, property(column)])) };
}

const line = (message) => `${JSON.stringify(message)}\n`;

/** The extract as Singer messages. A full one ends each stream with an ACTIVATE_VERSION, as singer-io's taps do. */
export function* singerLines(source) {
  const { shape, day, revision, full } = source;
  const [time, version] = [isoTime(startOfDay(day)), startOfDay(day) * 1000];
  const bookmark = full ? { version } : { replication_key: 'updated_at', replication_key_value: time };
  const labels = shape.columns.map(({ name }, index) => `${index ? ',' : ''}"${name}":`);
  const tail = `}${full ? `,"version":${version}` : ''},"time_extracted":"${time}"}\n`;
  for (const stream of shape.streams) {
    const state = (syncing) =>
      line({ type: 'STATE', value: { currently_syncing: syncing, bookmarks: { [stream]: bookmark } } });
    yield line({ type: 'SCHEMA', stream, schema: schemaOf(shape), key_properties: shape.key });
    if (!full) yield state(stream);
    let sent = 0;
    for (const n of inOrder(source)) {
      const revised = revision(n);
      let record = `{"type":"RECORD","stream":"${stream}","record":{`;
      shape.columns.forEach(({ text, quoted }, index) => {
        const value = text(n, revised);
        record += labels[index] + (quoted && value !== null ? `"${value}"` : value);
      });
      yield record + tail;
      if (++sent % shape.stateEvery === 0) yield state(stream);
    }
    if (full) yield line({ type: 'ACTIVATE_VERSION', stream, version });
    yield state(null);
  }
}

/** The rows of one stream as COPY text. Every stream of a shape has the same rows. */
export function* copyLines(source) {
  for (const n of inOrder(source)) {
    const revised = source.revision(n);
    yield `${source.shape.columns.map(({ text }) => text(n, revised) ?? '\\N').join('\t')}\n`;
  }
}

/** Joins lines into pieces that are worth a write. */
export function* inChunks(lines) {
  let chunk = '';
  for (const text of lines) {
    chunk += text;
    if (chunk.length < 64 * 1024) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}
