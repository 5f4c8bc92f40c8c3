import { Ajv, type ValidateFunction } from 'ajv';
import { UsageError } from '../common/errors.js';
import { isObject } from '../common/is-object.js';
import { toInstant } from '../common/iso-time.js';
import { memberSchema, settingsSchema, typesOf, type SettingSchema } from './schema.js';
import type { WrittenSettings } from './written.js';

const MAX_NAME_BYTES = 63;

/** By the names of the settings that they check. */
const validators = new Map<string, ValidateFunction<WrittenSettings>>();

/** Every run compiles the schema, so only that of the settings it has. Checks of the schema are left to the tests. */
function compileFor(settings: unknown): ValidateFunction<WrittenSettings> {
  // `streams` refers to the others.
  const isNeeded = (name: string) => isObject(settings) && (name in settings || 'streams' in settings);
  const given = Object.entries(settingsSchema.properties).filter(([name]) => isNeeded(name));
  const names = given.map(([name]) => name).join();
  const known = validators.get(names);
  if (known) return known;
  const ajv = new Ajv({
    strict: false,
    meta: false,
    validateSchema: false,
    messages: false,
    code: { optimize: false },
  });
  const validator = ajv.compile<WrittenSettings>({ ...settingsSchema, properties: Object.fromEntries(given) });
  validators.set(names, validator);
  return validator;
}

function allowedValues(schema: SettingSchema): string {
  if (schema.enum) return `one of ${schema.enum.join(', ')}`;
  const { minimum = 0, maximum } = schema;
  const range = maximum === undefined ? `of at least ${minimum}` : `from ${minimum} to ${maximum}`;
  return {
    string: 'text, in quotes',
    integer: `a whole number ${range}`,
    number: `a number ${range}`,
    boolean: 'true or false',
    array: 'a list of different column names, such as ["id"]',
    object: 'an object, such as {"name": ...}',
  }[typesOf(schema)[0]!];
}

/** The value is never quoted: a secret may have been put under the wrong name. */
function invalidSetting(pointer: string): UsageError {
  const path: string[] = [];
  let schema: SettingSchema = settingsSchema;
  for (const part of pointer.split('/').slice(1)) {
    const name = part.replaceAll('~1', '/').replaceAll('~0', '~');
    const member = memberSchema(schema, name);
    if (!member) break;
    path.push(name);
    schema = member;
  }
  const problem = path.length > 0 ? `The setting ${path.join('.')} is not valid` : 'The settings are not valid';
  return new UsageError(problem, `Set it to ${allowedValues(schema)}.`);
}

export function validateSettings(settings: unknown): WrittenSettings {
  const validator = compileFor(settings);
  if (validator(settings)) return settings;
  throw invalidSetting(validator.errors![0]!.instancePath);
}

export function validInstant(text: string, setting: string): string {
  const instant = toInstant(text);
  if (instant === undefined) {
    throw new UsageError(
      `${setting} is not a time`,
      'Write it in ISO 8601, such as 2024-03-10 or 2024-03-10T06:30:00Z.',
    );
  }
  // Instants are compared as text, which needs a year of four digits.
  if (/^(?!0000)\d{4}-/.test(instant)) return instant;
  throw new UsageError(
    `${setting} is outside the years 1 to 9999 in UTC`,
    'The latest is 9999-12-31T23:59:59.999999Z.',
  );
}

/** Postgres would cut a longer name short without an error. */
export function validName(name: string, setting: string): string {
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES && !name.includes('\0')) return name;
  throw new UsageError(
    `${setting} is not a name that Postgres can take`,
    `Use at most ${MAX_NAME_BYTES} bytes, and no NUL.`,
  );
}
