import { unlessCitus } from '../support/distribution.js';
import { integer, stream } from '../support/singer.js';
import { freshTarget } from '../support/target.js';

// Its subject is a database without Citus. The rest of distribution is tested in tests/citus.
unlessCitus()('distribute_by without Citus is refused before any write', async () => {
  const target = freshTarget({ streams: { users: { distribute_by: 'id' } } });
  await expect(target.load(stream('users', { id: integer }).records([{ id: 1 }]))).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringContaining('distribute_by needs Citus'),
  });
  expect(await target.sql(`SELECT to_regclass('users')`)).toEqual([[null]]);
});
