import { setImmediate as nextTurn } from 'node:timers/promises';
import { BatchedScript } from '../../src/lib/stores/redis/batched-script.js';
import { RedisConnection } from '../../src/lib/stores/redis/redis-connection.js';
import { freshRedis } from '../support/index.js';

const SET_BOTH = new BatchedScript(`
redis.call('MSET', KEYS[1], ARGV[1], KEYS[2], ARGV[2])
return { KEYS[2], #ARGV[1] }`);

let server, redis;
afterEach(() => redis.onApplicationShutdown());

beforeEach(async () => {
  server = await freshRedis();
  redis = new RedisConnection({ url: server.url, timeoutMs: 20_000 }, 'test');
  await redis.open();
});

const setBoth = (id, value) => redis.evalInBatch(SET_BOTH, [`{${id}}a`, `{${id}}b`], [value, id]);
const idsUpTo = (length) => Array.from({ length }, (_, id) => id);

it('sends the calls that arrive together as one command, and answers each', async () => {
  const commands = jest.spyOn(redis, 'eval');
  const ids = idsUpTo(5000);

  const replies = await Promise.all(ids.map((id) => setBoth(id, 'x'.repeat(id % 3))));

  expect(replies).toEqual(ids.map((id) => [`{${id}}b`, id % 3]));
  expect(await server.client.mget('{4997}a', '{4997}b')).toEqual(['xx', '4997']);
  expect(commands).toHaveBeenCalledTimes(1);
});

it('does not pile large values up in one command', async () => {
  const commands = jest.spyOn(redis, 'eval');
  await Promise.all(idsUpTo(4).map((id) => setBoth(id, 'x'.repeat(300_000))));
  expect(commands).toHaveBeenCalledTimes(4);
});

it('does not overtake a delete that is waiting to be sent', async () => {
  const slow = redis.run((client) => client.eval('for i = 1, 2e7 do end', 0));
  await nextTurn();
  await Promise.all([slow, redis.run((client) => client.del('{1}a')), setBoth(1, 'new')]);
  expect(await server.client.get('{1}a')).toBe('new');
});

it('tells every caller of a failure, and goes on afterwards', async () => {
  await server.client.config('SET', 'maxmemory', 1);
  const results = await Promise.allSettled([setBoth(1, 'a'), setBoth(2, 'b')]);
  expect(results.map(({ reason }) => reason.message)).toEqual([
    expect.stringContaining('OOM'),
    expect.stringContaining('OOM'),
  ]);

  await server.client.config('SET', 'maxmemory', 0);
  expect(await setBoth(1, 'a')).toEqual(['{1}b', 1]);
});
