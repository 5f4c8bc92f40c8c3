// Each of these creates an embedded database, which takes seconds.
import { existsSync } from 'node:fs';
import { load } from '../../src/index.js';
import { filesWith, loadPerson, newMark, people, person, targetAt } from '../erasure/marked-person.js';
import { erase } from '../erasure/support.js';
import { toText } from '../support/singer.js';
import { tempFile } from '../support/target.js';

test("the bytes leave the embedded database's tables, and the key stays out", async () => {
  const folder = `${tempFile('')}-folder`;
  const target = targetAt({ embedded_path: folder });
  const mark = newMark();
  const markedFiles = () => filesWith(folder, mark).filter((path) => !path.includes('pg_wal'));
  await loadPerson(target, mark);
  expect(markedFiles()).not.toStrictEqual([]);

  expect(await erase(target, 'people', { key: `id=${mark}-id`, vacuum: true })).toStrictEqual([]);
  expect((await target.load(people.records([person(mark)]))).streams).toMatchObject([{ erased: 1 }]);
  expect(markedFiles()).toStrictEqual([]);
});

test('a dry run creates no embedded database', async () => {
  const path = `${tempFile('')}-folder`;
  const { streams } = await load(
    toText(people.records([{ id: '1' }])),
    { embedded_path: path },
    { env: {}, dryRun: true },
  );

  expect([streams[0].inserted, existsSync(path)]).toStrictEqual([1, false]);
});
