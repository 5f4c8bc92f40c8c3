import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';

const { definitions } = JSON.parse(
  readFileSync(new URL('../../schemas/messages.schema.json', import.meta.url), 'utf8'),
) as { definitions: Record<string, object> };

const ajv = new Ajv({ strict: false, meta: false, validateSchema: false, code: { optimize: false } });

export const isKnownType = (type: string) => Object.hasOwn(definitions, type);

const lettersOf = (type: string) => type.normalize('NFKC').replace(/\P{L}/gu, '');

/** The known type that an unknown one differs from only in spaces, punctuation or the width of its letters. */
export const misspeltType = (type: string) =>
  Object.keys(definitions).find((known) => lettersOf(known) === lettersOf(type));

/** What is wrong with a message of a known type, if anything. */
export function shapeProblem(type: string, message: unknown): string | undefined {
  const validate = ajv.compile(definitions[type]!);
  return validate(message) ? undefined : ajv.errorsText(validate.errors, { dataVar: type });
}
