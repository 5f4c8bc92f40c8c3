import { integer, stream, text } from '../support/singer.js';
import { MONDAY, TUESDAY, WEDNESDAY, freshTarget } from '../support/target.js';

const plants = stream('plants', { id: integer, name: text });
const [fern, moss] = [
  { id: 1, name: 'fern' },
  { id: 2, name: 'moss' },
];

test('a row that full refreshes lack is stamped by the first of them', async () => {
  const target = freshTarget();
  await target.load(plants.refresh(1, [fern, moss]), { at: MONDAY });
  await target.load(plants.refresh(2, [fern]), { at: TUESDAY });
  await target.load(plants.refresh(3, [fern]), { at: WEDNESDAY });

  expect(await target.rows('plants')).toStrictEqual([
    { ...fern, _sdc_deleted_at: null },
    { ...moss, _sdc_deleted_at: TUESDAY },
  ]);
  expect(await target.printed(['status'])).toMatchObject([{ live: 1, deleted: 1 }]);
});
