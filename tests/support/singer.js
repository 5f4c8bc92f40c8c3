// Singer messages for tests. A string among them is sent as it is, for JSON that JavaScript would change.

const nullable = (type, rest) => ({ type: [type, 'null'], ...rest });

export const integer = nullable('integer');
export const number = nullable('number');
export const text = nullable('string');
export const boolean = nullable('boolean');
export const object = nullable('object');
export const date = nullable('string', { format: 'date' });
export const dateTime = nullable('string', { format: 'date-time' });

export const state = (value) => ({ type: 'STATE', value });

/** Every SCHEMA that `stream` has made in this test file. */
export const declaredSchemas = [];

/** The messages of one stream. `key` is its key_properties; other options go into the SCHEMA message. */
export function stream(name, properties, { key = ['id'], ...options } = {}) {
  const schema = {
    type: 'SCHEMA',
    stream: name,
    schema: { type: 'object', properties },
    key_properties: key,
    ...options,
  };
  declaredSchemas.push(schema);
  const record = (fields, version) => {
    const json = typeof fields === 'string' ? fields : JSON.stringify(fields);
    const tail = version === undefined ? '' : `,"version":${version}`;
    return `{"type":"RECORD","stream":${JSON.stringify(name)},"record":${json}${tail}}`;
  };
  const activate = (version) => ({ type: 'ACTIVATE_VERSION', stream: name, version });
  /** The SCHEMA and some records, which may be objects or JSON text. */
  const records = (rows, version) => [schema, ...rows.map((row) => record(row, version))];
  /** A full refresh that a closing ACTIVATE_VERSION confirms. */
  const refresh = (version, rows) => [...records(rows, version), activate(version)];
  return { name, schema, record, activate, records, refresh };
}

export function toText(messages) {
  if (!Array.isArray(messages)) return messages;
  return messages.map((message) => `${typeof message === 'string' ? message : JSON.stringify(message)}\n`).join('');
}

/** The whole numbers from `first` through `last`. */
export const span = (first, last) => [...Array(last - first + 1).keys()].map((offset) => first + offset);
