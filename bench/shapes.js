/**
 * The tables that the benchmark loads. A column's `text(n, revision)` is its value in row number `n`, or null.
 * No value needs an escape in JSON or in COPY text, which is what keeps the generator fast.
 */

const DAY_SECONDS = 86_400;
const STATUSES = ['pending', 'paid', 'shipped', 'returned'];
const CITIES = ['Bogotá', 'Malmö', 'Montréal', 'Accra', 'Seoul', 'Adelaide', 'Győr'];

const TYPES = {
  integer: { sql: 'bigint', schema: { type: 'integer' } },
  number: { sql: 'numeric', schema: { type: 'number' } },
  boolean: { sql: 'boolean', schema: { type: 'boolean' } },
  string: { sql: 'text', schema: { type: 'string' }, quoted: true },
  uuid: { sql: 'uuid', schema: { type: 'string', format: 'uuid' }, quoted: true },
  time: { sql: 'timestamptz', schema: { type: 'string', format: 'date-time' }, quoted: true },
  object: { sql: 'jsonb', schema: { type: 'object', additionalProperties: true } },
};

const column = (name, type, text) => ({ name, ...TYPES[type], text });

/** 32 bits that look random. With one `salt`, no two `n` give the same bits. */
export function scramble(n, salt) {
  let bits = n + Math.imul(salt, 0x632be5ab);
  bits = Math.imul(bits ^ (bits >>> 16), 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
  return (bits ^ (bits >>> 16)) >>> 0;
}

const dates = new Map();
const TWO_DIGITS = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, '0'));

export function isoTime(seconds) {
  const [day, rest] = [Math.floor(seconds / DAY_SECONDS), seconds % DAY_SECONDS];
  if (!dates.has(day)) dates.set(day, new Date(day * DAY_SECONDS * 1000).toISOString().slice(0, 11));
  const clock = `${TWO_DIGITS[Math.floor(rest / 3600)]}:${TWO_DIGITS[Math.floor(rest / 60) % 60]}:${TWO_DIGITS[rest % 60]}`;
  return `${dates.get(day)}${clock}+00:00`;
}

export const startOfDay = (day) => 1_750_032_000 + day * DAY_SECONDS;
const createdAt = (n) => 1_580_000_000 + n * 7;
const hex = (n, salt) => scramble(n, salt).toString(16).padStart(8, '0');

function uuid(n) {
  const [middle, late] = [hex(n, 21), hex(n, 22)];
  return `${hex(n, 20)}-${middle.slice(0, 4)}-4${middle.slice(5)}-a${late.slice(1, 4)}-${late.slice(4)}${hex(n, 23)}`;
}

/** About 50 KB of JSON, which compresses about as well as an API's response. */
function document(n) {
  const items = Array.from({ length: 500 }, (_, line) => {
    const bits = scramble(n, 100 + line);
    const place = `"city":"${CITIES[bits % 7]}","status":"${STATUSES[bits % 4]}"`;
    return `{"line":${line},"sku":"${hex(bits, 1)}${hex(bits, 2)}","price":${(bits % 90_000) / 100},${place},"taxed":true}`;
  });
  return `{"items":[${items.join(',')}]}`;
}

const ID = column('id', 'integer', (n) => n);

const ORDER_FIELDS = [
  column('customer_id', 'integer', (n) => scramble(n, 1) % 250_000),
  column('status', 'string', (n, revision) => STATUSES[(scramble(n, 2) + revision) % 4]),
  column('email', 'string', (n) => `user${scramble(n, 3) % 900_000}@example.com`),
  column('city', 'string', (n) => CITIES[scramble(n, 4) % 7]),
  column('note', 'string', (n) => (scramble(n, 5) % 3 ? null : `Hand in at desk ${scramble(n, 6) % 500}, call me`)),
  column('amount', 'number', (n) => (scramble(n, 7) % 5_000_000) / 100),
  column('quantity', 'integer', (n) => 1 + (scramble(n, 8) % 9)),
  column('is_gift', 'boolean', (n) => scramble(n, 9) % 10 === 0),
  column('created_at', 'time', (n) => isoTime(createdAt(n))),
  column('updated_at', 'time', (n, revision) => isoTime(revision ? startOfDay(revision) : createdAt(n) + 3600)),
  column('attributes', 'object', (n) => {
    return `{"channel":"${scramble(n, 10) % 2 ? 'web' : 'app'}","coupon":${scramble(n, 11) % 40}}`;
  }),
];

/** More columns with the types and values of an order's. */
const extraFields = (count) =>
  Array.from({ length: count }, (_, index) => {
    const model = ORDER_FIELDS[index % ORDER_FIELDS.length];
    return { ...model, name: `${model.name}_${index}`, text: (n) => model.text(n + index + 1, 0) };
  });

function shape(name, { key = [ID], extra = [], streams = ['orders'], stateEvery = 10_000, shuffled = false } = {}) {
  const columns = [...key, ...ORDER_FIELDS, ...extra];
  return { name, key: key.map((part) => part.name), columns, streams, stateEvery, shuffled };
}

export const ORDERS = shape('orders');
export const UUID_KEYS = shape('uuid', { key: [column('id', 'uuid', uuid)] });
export const COMPOSITE_KEYS = shape('composite', {
  key: [
    column('shop', 'string', (n) => `shop-${scramble(n, 30) % 300}`),
    column('reference', 'string', (n) => `ORD-${String(n).padStart(9, '0')}`),
  ],
});
export const RANDOM_ORDER = shape('random', { shuffled: true });
export const WIDE = shape('wide', { extra: extraFields(200 - ORDERS.columns.length) });
export const DOCUMENTS = shape('documents', { extra: [column('document', 'object', document)] });
export const MANY_STREAMS = shape('streams', { streams: Array.from({ length: 500 }, (_, index) => `orders_${index}`) });
export const MANY_STATES = shape('states', { stateEvery: 1 });
