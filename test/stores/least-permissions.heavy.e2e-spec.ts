import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeCertificate } from '../../src/tools/launcher/redis-access.js';
import { draft } from '../support/app.js';
import {
  ensureBuilt,
  eventually,
  freshDatabase,
  freshFolder,
  PATIENCE,
  runBreakwater,
  startStack,
} from '../support/index.js';

const PAGE = readFileSync(join(import.meta.dirname, '../../docs/redis-and-mysql.md'), 'utf8');
const block = (name) =>
  new RegExp(`\`\`\`\\w+ ${name}\\n([^\`]+)`).exec(PAGE)[1].trim().replaceAll('\n', ' ');
const PASSWORD = 'p@ss/word';

/** The URL of a new account that has the page's grants on this database, and no others. */
async function accountOn(database, ...blocks) {
  const user = `${blocks[0]}_${database.name.slice(-12)}`;
  await database.query("CREATE USER ?@'%'", [user]);
  for (const grant of blocks.map(block)) {
    await database.query(
      grant.replace('breakwater.*', `${database.name}.*`).replace("'breakwater'", `'${user}'`),
    );
  }
  return Object.assign(new URL(database.url), { username: user }).href;
}

describe.each(['single', 'sentinel', 'cluster'])('on %s, with TLS and an ACL user', (topology) => {
  let stack, one, other;
  const until = (check) => eventually(check, PATIENCE);

  beforeAll(async () => {
    const certificate = await makeCertificate(await freshFolder());
    const rules = `${block('redis')} ${topology === 'cluster' ? block('cluster') : ''}`;
    const users = [`app on >${PASSWORD} ${rules}`];
    const redisAccess = { password: 'for-the-admin', users, certificate };
    stack = await startStack({ topology, redisAccess, instances: 0 });
    for (const sentinel of topology === 'sentinel' ? stack.sentinel.sentinels : []) {
      await sentinel.call('ACL', 'SETUSER', 'asker', 'on', '>question', block('sentinel'));
    }
    const inUrl = stack.redis.url.replace('//', `//app:${encodeURIComponent(PASSWORD)}@`);
    const beside = { REDIS_USERNAME: 'app', REDIS_PASSWORD: PASSWORD };
    const env = {
      DATABASE_URL: await accountOn(stack.database, 'serve', 'binlog'),
      REDIS_TLS_CA_FILE: certificate.file,
      REDIS_SENTINEL_USERNAME: 'asker',
      REDIS_SENTINEL_PASSWORD: 'question',
      REDIS_TIMEOUT_MS: '2000',
      BINLOG: 'on',
      AUDIT_PER_SECOND: '5',
      // A bucket's key expires once it is full again, which under a huge limit is at once.
      THROTTLE_WRITE_LIMIT: '10',
      THROTTLE_WINDOW_MS: '3600000',
    };
    [one, other] = await Promise.all([
      stack.addInstance({ ...env, ...beside, THROTTLE_ALGORITHM: 'fixed-window' }),
      stack.addInstance({ ...env, ...(topology === 'single' ? { REDIS_URL: inUrl } : beside) }),
    ]);
  });
  afterAll(() => stack.stop());

  async function keys(pattern) {
    const lists = stack.redisServers.map((one) => one.call('KEYS', `breakwater:v?:${pattern}`));
    return (await Promise.all(lists)).flat();
  }

  it('shares entries, and tells the other instance of a write', async () => {
    let id = 0;
    await until(async () => {
      await one.read(++id);
      expect((await other.read(id)).detail).toBe('redis');
    });
    await until(async () => expect((await other.read(id)).detail).toBe('local'));
    expect((await one.patch(id, { name: 'New' })).status).toBe(200);
    await eventually(async () => expect((await other.read(id)).json().name).toBe('New'));
  });

  it('filters missing ids, and finds new products and plain SQL', async () => {
    let missing = 10_000;
    await until(async () => expect((await other.read(missing++)).detail).toBe('bloom'));
    const { id } = (await one.http.send('POST', '/products', draft())).json();
    await eventually(async () => expect((await other.read(id)).status).toBe(200));
    await stack.database.query("UPDATE products SET name = 'By hand' WHERE id = ?", [id]);
    await eventually(async () => expect((await other.read(id)).json().name).toBe('By hand'));
  });

  it('keeps locks and throttles in Redis', async () => {
    const lock = 'breakwater:v1:lock:product:99';
    const server =
      topology === 'cluster'
        ? await stack.cluster.ownerOf(await stack.cluster.slotOf(lock))
        : stack.redis;
    await server.call('SET', lock, 'another holder');
    expect((await one.patch(99, { name: 'Blocked' })).status).toBe(409);
    await server.call('DEL', lock);
    expect((await other.patch(99, { name: 'Free' })).status).toBe(200);
    expect(await keys('throttle:*fixed-window*')).not.toEqual([]);
    expect(await keys('throttle:*token-bucket*')).not.toEqual([]);
  });

  it('is refused nothing, hot keys and the auditor included', async () => {
    await until(async () => {
      await Promise.all(Array.from({ length: 50 }, () => one.read(1)));
      expect([(await keys('hot:*'))[0], (await keys('audit:*'))[0]]).not.toContain(undefined);
    });
    const sentinels = topology === 'sentinel' ? stack.sentinel.sentinels : [];
    for (const server of [...stack.redisServers, ...sentinels]) {
      expect(await server.call('ACL', 'LOG')).toEqual([]);
    }
    expect(one.logs + other.logs).not.toMatch(/denied|NOPERM|hides run_id/);
  });
});

it('migrates, seeds and rolls back with the grants for each', async () => {
  await ensureBuilt();
  const database = await freshDatabase();
  await runBreakwater(['migrate'], { DATABASE_URL: await accountOn(database, 'migrate') });
  const DATABASE_URL = await accountOn(database, 'serve');
  await runBreakwater(['seed', '--count', '3'], { DATABASE_URL });
  expect(await database.query('SELECT id FROM products')).toHaveLength(3);
  await runBreakwater(['migrate', '--revert', 'CreateBaskets1798600100000'], {
    DATABASE_URL: await accountOn(database, 'rollback', 'migrate'),
  });
  expect(await database.query("SHOW TABLES LIKE 'baskets'")).toEqual([]);
});
