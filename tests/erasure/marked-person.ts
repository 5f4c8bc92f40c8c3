// A person whose values hold a random mark, which a search of a database's files can find.
import { randomBytes } from 'node:crypto';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { integer, span, stream, text } from '../support/singer.js';
import { freshTarget } from '../support/target.js';
import { KEEP_REJECTS } from './support.js';

export const people = stream('people', { id: text, email: text, bio: text, age: integer });
export const newMark = () => `zq${randomBytes(8).toString('hex')}`;
/** The bio is too long for a heap page, and does not compress. */
export const person = (mark, age = 30) => ({
  id: `${mark}-id`,
  email: `${mark}@example.com`,
  bio: randomBytes(5000).toString('base64') + mark,
  age,
});
export const others = span(1, 20).map((n) => ({ id: `other-${n}`, email: `p${n}@example.com` }));

export function filesWith(folder, mark) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).includes(mark));
}

export function targetAt(connection, settings) {
  const target = freshTarget();
  target.distributes = false;
  target.config = (more) => ({ ...connection, load_method: 'scd2', ...KEEP_REJECTS, ...settings, ...more });
  return target;
}

export async function loadPerson(target, mark, rest = others) {
  await target.load(people.records([...rest, person(mark), person(mark, 31), person(mark, 'invalid')]));
}
