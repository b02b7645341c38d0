import fc from 'fast-check';
import { FilterStore } from '../../src/lib/core/penetration/filter-store.js';
import { buildFilter } from '../../src/lib/core/penetration/filter-build.js';
import { RedisConnection } from '../../src/lib/index.js';
import { chunks } from '../../src/lib/support/chunks.js';
import { describeBackends } from './bloom-backends.js';
import { whileFull } from '../support/host-app.js';
import { atEndOfFile, waitFor } from '../support/index.js';

const [LIVE, LIVE_INFO, NEXT, NEXT_INFO] = ['live', 'live-info', 'next', 'next-info'].map(
  (part) => `test:v3:filter:{things}:${part}`,
);

const range = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);

const stampAt = (position, epoch = 'one') => ({ epoch, position, token: `token${position}` });
const LOST = 'its lock, or a part of its work, was lost';

describeBackends((backend, startRedis) => {
  let redis, client, filter;

  beforeAll(async () => {
    redis = await startRedis();
    client = redis.client;
    const connection = new RedisConnection({ url: redis.url, timeoutMs: 30_000 }, 'test');
    atEndOfFile(() => connection.onApplicationShutdown());
    await waitFor(() => connection.state === 'up');
    filter = new FilterStore(connection, 'things');
  });
  beforeEach(() => client.flushall());

  /** `meanwhile` runs once the scan that feeds the new filter has passed every key. */
  function build(keys, { epoch = 'one', falsePositiveRate = 0.001, meanwhile, logged = [] } = {}) {
    let scans = 0;
    async function* pages() {
      yield* chunks(keys, 1000);
      if (++scans === 2) await meanwhile?.();
    }
    const source = { stamp: stampAt(1, epoch), pages, loggedAfter: () => logged.splice(0) };
    return buildFilter(filter, source, { backend, falsePositiveRate });
  }

  async function passing(keys) {
    const verdicts = await Promise.all(keys.map((key) => filter.ask(key)));
    return keys.filter((_key, index) => verdicts[index].kind === 'maybe');
  }

  it('passes the keys that exist, in any spelling, and rejects others', async () => {
    expect(await build(['a', 'b'])).toEqual({ kind: 'built', keys: 2 });
    expect(await passing(['a', 'b', 'c', 'A'])).toEqual(['a', 'b', 'A']);
    expect(await filter.ask('c')).toEqual({ kind: 'not-added', stamp: stampAt(1), last: 'b' });
    expect(await filter.status()).toMatchObject({ backend, count: 2, capacity: 10_000 });
    expect(await client.type(LIVE)).toBe(backend === 'bitmap' ? 'string' : 'MBbloom--');
  });

  it('never rejects a key that was built in or added', async () => {
    const keys = fc.array(fc.oneof(fc.string({ unit: 'grapheme' }), fc.bigInt().map(String)));
    const property = fc.asyncProperty(keys, keys, keys, async (built, during, after) => {
      await build(built, { meanwhile: () => filter.add(during) });
      await filter.add(after);
      const all = [...built, ...during, ...after];
      expect(await passing([...all, 'a key that nobody added'])).toEqual(all);
    });
    await fc.assert(property, { seed: 7, numRuns: 40 });
  });

  it('passes about the chosen share of other keys when it is at capacity', async () => {
    await build(range('built', 5000), { falsePositiveRate: 0.02 });
    for (const some of chunks(range('added', 5000), 250)) await filter.add(some);
    const share = (await passing(range('other', 5000))).length / 5000;
    // BF.RESERVE aims at half the rate, to leave room for growing.
    expect(share).toBeGreaterThan(0.005);
    expect(share).toBeLessThan(0.028);
  });

  it('is not created by an add', async () => {
    await filter.add(['a']);
    expect(await client.dbsize()).toBe(0);
    expect(await passing(['b'])).toEqual(['b']);
  });

  const replace = (key, command, ...args) =>
    client.del(key).then(() => client.call(command, key, ...args));
  const blankData = async () =>
    backend === 'bitmap'
      ? client.set(LIVE, Buffer.alloc(await client.strlen(LIVE)))
      : replace(LIVE, 'BF.ADD', 'x');
  const FIELDS = ['backend', 'bits', 'hashes', 'capacity', 'count', 'last', 'builtAt', 'edition'];

  it.each([
    ['its data is evicted', () => client.del(LIVE)],
    ['its description is evicted', () => client.del(LIVE_INFO)],
    ['its data is garbage', () => replace(LIVE, 'SET', 'garbage')],
    ['its data has another type', () => replace(LIVE, 'RPUSH', 'garbage')],
    ['its data is a blank filter', blankData],
    ['its description has another type', () => replace(LIVE_INFO, 'SET', 'garbage')],
    ['its description names more hashes', () => client.hincrby(LIVE_INFO, 'hashes', 5)],
    ...FIELDS.map((name) => [`"${name}" is garbage`, () => client.hset(LIVE_INFO, name, 'junk')]),
  ])('passes everything, takes adds and can be rebuilt when %s', async (_what, damage) => {
    await build(['a']);
    await damage();
    await filter.add(['b']);
    expect(await passing(['a', 'b', 'c'])).toEqual(['a', 'b', 'c']);
    expect(await filter.status()).toBeUndefined();

    await build(['a', 'b']);
    expect(await passing(['a', 'b', 'c'])).toEqual(['a', 'b']);
  });

  it('keeps a key that is added during a rebuild, in both filters, and forgets deleted ones', async () => {
    await build(['deleted', 'kept']);
    const meanwhile = async () => {
      await filter.add(['new']);
      expect(await passing(['deleted', 'new', 'other'])).toEqual(['deleted', 'new']);
    };
    await build(['kept'], { meanwhile });
    expect(await passing(['deleted', 'kept', 'new'])).toEqual(['kept', 'new']);
    expect([await client.pttl(LIVE), await client.pttl(LIVE_INFO)]).toEqual([-1, -1]);
  });

  it('has one builder at a time', async () => {
    const meanwhile = async () => expect(await build(['b'])).toEqual({ kind: 'busy' });
    await build(['a'], { meanwhile });
    expect(await passing(['a', 'b'])).toEqual(['a']);
  });

  it.each([
    ['its lock', NEXT_INFO],
    ['its data', NEXT],
  ])('swaps nothing in when a build loses %s, and so misses an add', async (_what, key) => {
    const meanwhile = () => client.del(key).then(() => filter.add(['new']));
    await expect(build(['a'], { meanwhile })).rejects.toThrow(LOST);
    expect(await passing(['new', 'other'])).toEqual(['new', 'other']);
  });

  it("does not let a builder whose lock expired swap in its successor's half-built filter", async () => {
    let successor: Promise<unknown> | undefined;
    let reached, proceed;
    const halfBuilt = new Promise((resolve) => (reached = resolve));
    const pause = () => (reached(), new Promise((resolve) => (proceed = resolve)));
    const meanwhile = async () => {
      await client.del(NEXT, NEXT_INFO);
      successor = build(['b'], { meanwhile: pause });
      await halfBuilt;
    };
    await expect(build(['a'], { meanwhile })).rejects.toThrow(LOST);
    expect(await filter.status()).toBeUndefined();
    proceed();
    await successor;
    expect(await passing(['a', 'b'])).toEqual(['b']);
  });

  it('takes the keys of later log rows and moves its stamp, once', async () => {
    await build(['a']);

    expect(await filter.advance(stampAt(1), stampAt(3), ['b'])).toBe(true);
    expect(await filter.advance(stampAt(1), stampAt(2), ['c'])).toBe(false);
    expect(await passing(['a', 'b', 'c'])).toEqual(['a', 'b']);
    expect((await filter.status()).stamp).toEqual(stampAt(3));
  });

  it('takes in the keys that are logged while it is being built', async () => {
    await build(['a'], { logged: [{ keys: ['b'], stamp: stampAt(2) }] });

    expect(await passing(['a', 'b', 'c'])).toEqual(['a', 'b']);
    expect((await filter.status()).stamp).toEqual(stampAt(2));
  });

  /** Gives a function that puts the keys back as they are now. */
  async function backUp(...keys) {
    const dumps = await Promise.all(keys.map((key) => client.dumpBuffer(key)));
    return () => Promise.all(keys.map((key, at) => client.restore(key, 0, dumps[at], 'REPLACE')));
  }

  it('is gone when its data alone is put back from before a key that its stamp covers', async () => {
    await build(['a']);
    const restore = await backUp(LIVE);
    await filter.add(['b']);
    await filter.advance(stampAt(1), stampAt(2), ['b']);
    await restore();

    expect(await passing(['b', 'c'])).toEqual(['b', 'c']);
  });

  it('swaps nothing in when Redis loses some steps of a build and keeps its lock', async () => {
    let scans = 0;
    async function* pages() {
      yield ['a'];
      const restore = ++scans === 2 && (await backUp(NEXT, NEXT_INFO));
      yield ['b'];
      if (restore) await restore();
    }
    const source = { stamp: stampAt(1), pages, loggedAfter: () => [] };

    await expect(
      buildFilter(filter, source, { backend, falsePositiveRate: 0.001 }),
    ).rejects.toThrow(LOST);
    expect(await passing(['b'])).toEqual(['b']);
  });

  it("lets a new epoch's build push an older one aside", async () => {
    const meanwhile = () => build(['a', 'b'], { epoch: 'two' });
    await expect(build(['a'], { meanwhile })).rejects.toThrow(LOST);
    expect(await passing(['a', 'b', 'c'])).toEqual(['a', 'b']);
  });

  it('does not move its stamp past a key that a full Redis refuses, and is not built', async () => {
    await build(['a']);
    await whileFull(redis, async () => {
      await filter.add(['a']);
      await expect(filter.advance(stampAt(1), stampAt(2), ['new'])).rejects.toThrow('OOM');
      await expect(build(['a', 'new'])).rejects.toThrow('OOM');
    });
    expect(await filter.ask('new')).toMatchObject({ kind: 'not-added', stamp: stampAt(1) });
  });
});
