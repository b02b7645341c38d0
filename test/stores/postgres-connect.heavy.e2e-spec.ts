import pg from 'pg';
import { TcpProxy } from '../../src/tools/rig/index.js';
import { Database } from '../../src/lib/index.js';
import { atEndOfFile, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

it('a pg pool without a connection timeout recovers from logins that are never answered', async () => {
  const proxy = await TcpProxy.start((await startPostgres()).url);
  const pool = new pg.Pool({ connectionString: proxy.url, max: 3 });
  atEndOfFile(() => proxy.stop().then(() => pool.end()));
  const database = new Database(pool);
  const reads = () => database.read('SELECT 1').then(Boolean, () => false);

  proxy.silence();
  expect(await Promise.all([reads(), reads(), reads()])).toEqual([false, false, false]);
  proxy.strand();
  proxy.restore();

  expect(await reads()).toBe(false);
  await waitFor(reads, { timeoutMs: 25_000 });
});
