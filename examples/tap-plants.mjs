// A small Singer tap over sample data: `node examples/tap-plants.mjs DAY [--crash]`, where DAY is 1 to 4.
// It sends the whole table, and a closing ACTIVATE_VERSION to say that it has finished.
import { parseArgs } from 'node:util';

const fern = { id: 1, name: 'fern', price: 12.5 };
const moss = { id: 2, name: 'moss', price: 4 };
const ivy = { id: 3, name: 'ivy', price: 8.25 };
const sage = { id: 4, name: 'sage', price: 3.75 };
const dearerIvy = { ...ivy, price: 9.5 };

const SOURCE_BY_DAY = new Map([
  ['1', [fern, moss, ivy, sage]],
  ['2', [fern, dearerIvy, sage]],
  ['3', [fern, moss, dearerIvy, sage]],
  ['4', [fern, moss, dearerIvy, sage]],
]);

const { positionals, values } = parseArgs({ allowPositionals: true, options: { crash: { type: 'boolean' } } });
const rows = SOURCE_BY_DAY.get(positionals[0]);
const send = (message) => console.log(JSON.stringify(message));

function extract(version) {
  const stream = 'plants';
  const properties = { id: { type: 'integer' }, name: { type: 'string' }, price: { type: 'number' } };
  send({ type: 'SCHEMA', stream, schema: { type: 'object', properties }, key_properties: ['id'] });
  for (const record of rows) {
    send({ type: 'RECORD', stream, record, version });
    if (values.crash) throw new Error('lost the connection to the source');
  }
  send({ type: 'ACTIVATE_VERSION', stream, version });
}

try {
  if (!rows) throw new Error('give a day from 1 to 4');
  extract(Date.now());
} catch (error) {
  console.error(`tap-plants: ${error.message}`);
  process.exitCode = 1;
}
