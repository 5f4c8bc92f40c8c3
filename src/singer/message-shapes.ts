import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';

const { definitions } = JSON.parse(
  readFileSync(new URL('../../schemas/messages.schema.json', import.meta.url), 'utf8'),
) as { definitions: Record<string, object> };

const ajv = new Ajv({ strict: false, meta: false, validateSchema: false, code: { optimize: false } });

export const isKnownType = (type: string) => Object.hasOwn(definitions, type);

/** What is wrong with a message of a known type, if anything. */
export function shapeProblem(type: string, message: unknown): string | undefined {
  const validate = ajv.compile(definitions[type]!);
  return validate(message) ? undefined : ajv.errorsText(validate.errors, { dataVar: type });
}
