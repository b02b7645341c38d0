import { once } from 'node:events';
import { request } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BadRequestException, ForbiddenException } from '@nestjs/common';
import { ADAPTERS } from '../support/host-app.js';
import { eventually, freshRedis, latch } from '../support/index.js';
import { lockKeys, startLockedApp } from './locked-app.js';

let redis;
beforeAll(async () => (redis = await freshRedis()));
const expectNoLockLeft = () => eventually(async () => expect(await lockKeys(redis)).toEqual([]));

describe.each(ADAPTERS)('@Locked() on %s', (adapter) => {
  let one, other;
  beforeAll(async () => {
    [one, other] = await Promise.all([1, 2].map(() => startLockedApp(redis, { adapter })));
  });
  afterEach(async () => {
    one.reset();
    other.reset();
    await expectNoLockLeft();
  });

  /** A client that can hang up. `hangUp` returns when the server has noticed. */
  function fickleClient(meanwhile = () => undefined) {
    const reached = latch();
    let outgoing;
    one.steps.interceptor = (response) => {
      reached.open({ closed: once(response.raw ?? response, 'close') });
      return meanwhile();
    };
    return {
      send(path) {
        outgoing = request(one.url + path, { method: 'PUT', agent: false });
        outgoing.on('error', () => undefined).end();
      },
      async hangUp() {
        const { closed } = await reached.opened;
        outgoing.destroy();
        await closed;
        // A release would have been sent by now, and this is answered after it.
        await nextTurn();
        await one.redisIsUp();
      },
    };
  }

  it('answers 409 with Retry-After while another instance holds the key', async () => {
    const holder = await one.begin('/item/7');
    const busy = await other.put('/item/7');
    expect(busy.json()).toMatchObject({ statusCode: 409, error: 'lock-busy' });
    expect(busy.headers['retry-after']).toBe('1');
    expect((await other.put('/item/8')).status).toBe(200);

    expect((await holder.finish()).text).toBe('committed');
    expect(holder.signal.aborted).toBe(false);
    expect((await other.put('/item/7')).status).toBe(200);
    expect(other.locks.stats().item).toMatchObject({ held: 0, acquired: 2, busy: 1, lost: 0 });
  });

  it('takes 7 and 007 for one lock', async () => {
    const holder = await one.begin('/item/007');
    expect((await other.put('/item/7')).status).toBe(409);
    await holder.finish();
  });

  it.each([
    ['007', '7'],
    ['0E1F6A52-7C0B-4D6E-9A3F-5B8C2D4E6F70', '0e1f6a52-7c0b-4d6e-9a3f-5b8c2d4e6f70'],
  ])('takes %s and %s for one lock, without parseKey too', async (held, asked) => {
    const holder = await one.begin('/by-header/1', (path) => one.put(path, { 'x-key': held }));
    const { status } = await other.put('/by-header/1', { 'x-key': asked });
    const direct = await other.locks.withLock('item', held, () => 'ran').catch(() => 'refused');
    await holder.finish();
    expect([status, direct]).toEqual([409, 'refused']);
  });

  it('answers 400 for a malformed, missing or overlong key without asking Redis', async () => {
    await redis.client.config('RESETSTAT');
    expect((await one.put('/item/abc')).status).toBe(400);
    expect((await one.put('/by-header/1')).status).toBe(400);
    expect((await one.put('/by-header/1', { 'x-key': 'k'.repeat(513) })).status).toBe(400);
    expect(await redis.client.info('commandstats')).not.toContain('cmdstat_eval');
    expect((await one.put('/by-header/1', { 'x-key': 'k' })).status).toBe(200);
  });

  it('runs concurrent writers on several instances one at a time', async () => {
    let total = 0;
    one.steps.handler = other.steps.handler = async () => {
      const seen = total;
      await redis.client.ping();
      total = seen + 1;
    };
    await Promise.all(Array.from({ length: 20 }, (_, i) => [one, other][i % 2].put('/queue/1')));
    expect(total).toBe(20);
  });

  it.each([
    ['the handler throws', 'handler', () => Promise.reject(new Error('Broken')), 500],
    ['a pipe throws', 'pipe', () => Promise.reject(new BadRequestException()), 400],
    [
      'an outer interceptor throws',
      'interceptor',
      () => Promise.reject(new ForbiddenException()),
      403,
    ],
  ])('gives the lock back when %s', async (_, step, failure, status) => {
    let heldMeanwhile;
    one.steps[step] = async () => {
      heldMeanwhile = await lockKeys(redis);
      return failure();
    };
    expect((await one.put('/item/7')).status).toBe(status);
    expect(heldMeanwhile).toEqual(['test:v1:lock:item:7']);
    await expectNoLockLeft();
  });

  it('keeps the lock until the handler ends when its client hangs up', async () => {
    const client = fickleClient();
    const holder = await one.begin('/item/7', (path) => client.send(path));
    await client.hangUp();
    expect((await other.put('/item/7')).status).toBe(409);
    await holder.finish();
  });

  it('does not run the handler unlocked when the client hung up during an outer interceptor', async () => {
    const verdict = latch();
    const client = fickleClient(() => verdict.opened);
    one.steps.handler = jest.fn();
    client.send('/item/7');
    await client.hangUp();
    await expectNoLockLeft();

    verdict.open(true);
    await nextTurn();
    expect(one.steps.handler).not.toHaveBeenCalled();
  });

  it('keeps the lock until the handler ends when an outer interceptor times out', async () => {
    const holder = await one.begin('/impatient/7');
    expect((await holder.reply).status).toBe(500);
    expect((await other.put('/item/7')).status).toBe(409);
    await holder.finish();
  });
});

it('takes no declared lock when switched off, but still holds elections', async () => {
  const { begin, put, locks } = await startLockedApp(redis, { breakwater: { disable: ['lock'] } });
  const holder = await begin('/item/7');
  expect((await put('/item/7')).status).toBe(200);
  expect(await locks.withLock({ name: 'leader' }, 'all', () => lockKeys(redis))).toEqual([
    'test:v1:lock:leader:all',
  ]);
  await holder.finish();
});
