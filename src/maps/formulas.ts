// What a computed field depends on beside the record, in a form that may be stored.
import { createHash } from 'node:crypto';
import { type Rule, changedFields } from './rules.js';

const HASH_DIGITS = 6;

/** It is short, so that it tells next to nothing of a salt. */
export const formulaDigest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, HASH_DIGITS);

/** `config`, with the member that follows it as `['salt']`, `.get('salt'` or `.salt`. */
const USE_OF_CONFIG = /\bconfig\b(?:(?:\[|\.get\()(['"])(.*?)\1[\]),]|\.(\w+))?/g;

/** A hash for each field that is changed. A setting that it does not read plays no part. */
export function formulasOf(rule: Rule, config: Record<string, unknown>, source: string) {
  const formulas = changedFields(rule).map(([field, expression]) => {
    const settings = [...expression.matchAll(USE_OF_CONFIG)].map(([, , quoted, dotted]) => {
      const member = quoted ?? dotted;
      return member !== undefined && Object.hasOwn(config, member) ? config[member] : config;
    });
    const usesSource = expression.includes('__original_stream_name__');
    return [field, formulaDigest(JSON.stringify([expression, settings, usesSource && source]))] as const;
  });
  return Object.fromEntries(formulas);
}
