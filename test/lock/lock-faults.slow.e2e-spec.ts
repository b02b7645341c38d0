import { once } from 'node:events';
import { Logger } from '@nestjs/common';
import { whileFull } from '../support/host-app.js';
import { TcpProxy, atEndOfFile, eventually, freshRedis, waitFor } from '../support/index.js';
import { lockKeys, startLockedApp } from './locked-app.js';

const LEADER = { name: 'leader', waitMs: 0, maxHoldMs: Infinity };
const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, 'abort'));

let redis, proxy, one, other;
beforeAll(async () => {
  redis = await freshRedis();
  proxy = await TcpProxy.start(redis.url);
  atEndOfFile(() => proxy.stop());
  [one, other] = await Promise.all([startLockedApp(proxy), startLockedApp(redis)]);
});
afterEach(async () => {
  jest.restoreAllMocks();
  one.reset();
  proxy.restore();
  await one.redisIsUp();
  await redis.client.flushall();
});

/** Returns when the key is still there after the moment at which it was due to expire. */
async function outlivesItsTtl(key) {
  const dueAt = await redis.client.pexpiretime(key);
  await waitFor(() => Date.now() > dueAt);
  return (await redis.client.exists(key)) === 1;
}

/** Leads until the lock is lost. Resolves once elected. */
function elect({ locks }, policy = LEADER) {
  return new Promise((resolve, reject) => {
    const lead = (signal) => {
      resolve(signal);
      return aborted(signal);
    };
    locks.withLock(policy, 'all', lead).catch(reject);
  });
}

describe('a slow handler', () => {
  it('has its lock renewed, by a full Redis too', async () => {
    const holder = await one.begin('/brief/7');
    await whileFull(redis, async () => {
      expect(await outlivesItsTtl('test:v1:lock:brief:7')).toBe(true);
    });
    expect((await other.put('/brief/7')).status).toBe(409);
    expect(holder.signal.aborted).toBe(false);
    await holder.finish();
  });

  it("that lost its lock is told, keeps its result, and leaves the next holder's alone", async () => {
    const first = await one.begin('/brief/7');
    await redis.client.del('test:v1:lock:brief:7');
    const second = await other.begin('/brief/7');
    await aborted(first.signal);

    expect(await first.finish()).toMatchObject({ status: 200, text: 'committed' });
    expect(await lockKeys(redis)).toEqual(['test:v1:lock:brief:7']);
    expect(one.locks.stats().brief).toMatchObject({ held: 0, lost: 1 });
    await second.finish();
  });

  it('that never ends loses its lock at the maximum hold', async () => {
    const stuck = await one.begin('/capped/7');
    await aborted(stuck.signal);
    await eventually(async () => expect((await other.put('/capped/7')).status).toBe(200));
    expect(one.locks.stats().capped).toMatchObject({ held: 0, lost: 1 });
    await stuck.finish();
  });

  it('that heeds its signal answers 503 with Retry-After', async () => {
    one.steps.handler = (signal) => aborted(signal).then(() => signal.throwIfAborted());
    const reply = await one.put('/capped/7');
    expect(reply.json()).toMatchObject({ statusCode: 503, error: 'lock-lost' });
    expect(reply.headers['retry-after']).toBe('1');
  });

  it('keeps its result when Redis goes before the release', async () => {
    const holder = await one.begin('/item/7');
    proxy.cut();
    expect(await holder.finish()).toMatchObject({ status: 200, text: 'committed' });
  });
});

describe('each route follows its policy', () => {
  async function expectPolicies({ put }) {
    const warn = jest.spyOn(Logger.prototype, 'warn');
    const refused = await put('/item/7');
    expect(refused.json()).toMatchObject({ statusCode: 503, error: 'lock-unavailable' });
    expect(refused.headers['retry-after']).toBe('1');
    expect((await put('/lenient/7')).status).toBe(200);
    expect(warn.mock.calls.filter(([line]) => line.startsWith('Locks cannot'))).toHaveLength(1);
  }
  beforeEach(() => one.put('/item/1'));

  it('with Redis gone', async () => {
    proxy.cut();
    await expectPolicies(one);
    expect(one.locks.stats().item).toMatchObject({ unavailable: 1, unlocked: 1 });
  });

  it('with Redis full', async () => {
    // An app of its own: to the log, a second outage within a second is still the first.
    const other = await startLockedApp(proxy);
    await whileFull(redis, () => expectPolicies(other));
  });

  it('with Redis silent', async () => {
    const hasty = await startLockedApp(proxy, { breakwater: { redisTimeoutMs: 200 } });
    proxy.silence();
    await expectPolicies(hasty);
  });
});

it('locks again after Redis has lost its scripts', async () => {
  await one.put('/item/7');
  await redis.client.script('FLUSH');
  expect((await one.put('/item/7')).status).toBe(200);
  expect(await lockKeys(redis)).toEqual([]);
});

describe('a leader', () => {
  it('that is cut off is told before another is elected, within the TTL', async () => {
    const successor = await startLockedApp(redis);
    const signal = await elect(one);
    await expect(elect(successor)).rejects.toMatchObject({ code: 'lock-busy' });

    proxy.cut();
    expect(await redis.client.pttl('test:v1:lock:leader:all')).toBeLessThanOrEqual(2000);
    await eventually(() => elect(successor));
    expect(signal.reason).toMatchObject({ code: 'lock-lost' });
    await successor.close();
  });

  it('is told, and gives its lock back, on shutdown', async () => {
    const leaving = await startLockedApp(redis);
    const signal = await elect(leaving, { ...LEADER, ttlMs: 600_000 });
    await leaving.close();
    expect(signal.aborted).toBe(true);
    expect(await lockKeys(redis)).toEqual([]);
  });

  it('is not elected by an answer that arrives during shutdown', async () => {
    const leaving = await startLockedApp(proxy);
    await leaving.put('/item/1');
    const answer = proxy.holdReply(/lock:leader/);
    const election = elect(leaving, { ...LEADER, ttlMs: 600_000 });
    await answer.reached;
    await leaving.locks.close();
    answer.release();
    await expect(election).rejects.toMatchObject({ code: 'lock-unavailable' });
    expect(await lockKeys(redis)).toEqual([]);
  });
});

describe('a lock that an instance holds as a whole', () => {
  const SHARED = { name: 'shared', holder: 'instance', waitMs: 0, ttlMs: 60_000 };

  /** Holds the lock, and gives the way to finish. */
  function enter({ locks }, policy = SHARED) {
    return new Promise((entered, refused) => {
      const work = () =>
        new Promise((finish) => entered(() => Promise.resolve(finish(1)).then(() => done)));
      const done = locks.withLock(policy, '7', work).catch(refused);
    });
  }

  it('lets its calls in together, and keeps other instances out until the last has ended', async () => {
    const [first, second] = await Promise.all([enter(one), enter(one)]);

    await first();
    await expect(enter(other)).rejects.toMatchObject({ code: 'lock-busy' });
    await second();

    expect(await lockKeys(redis)).toEqual([]);
    const third = await enter(other);
    await third();
  });

  it('counts a refusal for each call that shared the wait', async () => {
    const holder = await enter(other);
    const busy = () => one.locks.stats().shared?.busy ?? 0;
    const before = busy();
    const calls = [enter(one), enter(one)];

    const refusals = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    expect(refusals).toEqual(['lock-busy', 'lock-busy']);
    expect(busy() - before).toBe(2);
    await holder();
  });

  it('stops taking in new calls, so that a busy instance cannot keep it for ever', async () => {
    const first = await enter(one);

    const refusal = await waitFor(() =>
      enter(one).then(
        (finish) => finish().then(() => undefined),
        (error) => error,
      ),
    );

    expect(refusal.code).toBe('lock-busy');
    await first();
  });
});
