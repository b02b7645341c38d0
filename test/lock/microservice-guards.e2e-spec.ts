import { BadRequestException, Controller, UseGuards, UseInterceptors } from '@nestjs/common';
import { EventPattern, MessagePattern, Payload, RpcException } from '@nestjs/microservices';
import { interval, lastValueFrom, Subject, timeout } from 'rxjs';
import {
  LockModule,
  LockSignal,
  Locked,
  Locks,
  Throttle,
  ThrottleModule,
} from '../../src/lib/index.js';
import { startMicroservice } from '../support/transports.js';
import { breakwaterOn, whileFull } from '../support/host-app.js';
import { freshRedis, HOUR_MS, latch, waitFor } from '../support/index.js';
import { lockKeys } from './locked-app.js';

const steps = {};
const guard = { canActivate: () => steps.guard() };
const pipe = { transform: (value) => steps.pipe(value) };
const impatient = { intercept: (_context, next) => next.handle().pipe(timeout(50)) };

function parseKey(raw) {
  if (!/^\d+$/.test(raw)) throw new BadRequestException('Not an id');
  return BigInt(raw).toString();
}

@Controller()
class Items {
  @MessagePattern('write')
  @UseGuards(guard)
  @Locked('item', { parseKey })
  write(@Payload(pipe) _payload, @LockSignal() signal) {
    return steps.handler(signal);
  }

  @MessagePattern('impatient')
  @Locked('item')
  @UseInterceptors(impatient)
  impatient() {
    return steps.handler();
  }

  @MessagePattern('capped')
  @Locked('capped')
  capped(@LockSignal() signal) {
    return waitFor(() => signal.aborted).then(() => signal.throwIfAborted());
  }

  @MessagePattern('counted')
  @Throttle('once')
  counted() {
    return 'done';
  }

  @EventPattern('paid')
  @Locked('queue', { key: 'order.id' })
  onPaid(@Payload() payload) {
    return steps.handler(payload);
  }

  @EventPattern('seen')
  @Throttle('once')
  onSeen() {
    return steps.handler();
  }

  @EventPattern('moved')
  @UseInterceptors({ intercept: (_context, next) => steps.bothLocked().then(() => next.handle()) })
  @Locked('item', { key: ({ from }) => from })
  onLeft(@LockSignal() signal) {
    return steps.handler(signal);
  }

  @EventPattern('moved')
  @UseInterceptors({ intercept: (_context, next) => steps.bothLocked().then(() => next.handle()) })
  @Locked('item', { key: ({ to }) => to })
  onArrived(@LockSignal() signal) {
    return steps.handler(signal);
  }
}

let redis, service;
const send = (pattern, payload) => lastValueFrom(service.client.send(pattern, payload));
const outcomeOf = (pattern, payload) => send(pattern, payload).catch(({ error }) => error);
const held = async () => (await lockKeys(redis)).length;

beforeAll(async () => {
  redis = await freshRedis();
  const long = { ttlMs: HOUR_MS, maxHoldMs: HOUR_MS };
  const locks = {
    item: { ...long, waitMs: 0 },
    queue: { ...long, waitMs: HOUR_MS },
    capped: { maxHoldMs: 50 },
  };
  service = await startMicroservice({
    imports: [
      breakwaterOn(redis),
      LockModule.forRoot({ locks }),
      ThrottleModule.forRoot({
        policies: { once: { limit: 1, windowMs: HOUR_MS } },
        clientOfCall: ({ tenant }) => tenant,
      }),
    ],
    controllers: [Items],
  });
});
beforeEach(() => {
  Object.assign(steps, { guard: () => true, pipe: (value) => value, handler: () => 'done' });
  return redis.client.flushall();
});
afterEach(() => waitFor(async () => (await held()) === 0));

it('boots without a warning', () => expect(service.log).toEqual([]));

describe('@Locked()', () => {
  it('refuses a second message of the same key, in any spelling, and no other', async () => {
    const [entered, finished] = [latch(), latch()];
    steps.handler = () => (entered.open(), finished.opened);
    const first = send('write', { id: 7 });
    await entered.opened;
    steps.handler = () => 'done';

    await expect(send('write', { id: '007' })).rejects.toEqual({
      status: 'error',
      statusCode: 409,
      error: 'lock-busy',
      message: 'Another request holds the item lock. Try again shortly.',
      retryAfterSeconds: 1,
    });
    expect(await outcomeOf('write', 7)).toBe('lock-busy');
    expect(await send('write', { id: 8 })).toBe('done');
    finished.open('first');
    expect(await first).toBe('first');
  });

  it.each([{}, { id: { a: 1 } }, { id: [7] }, { id: null }, { id: 'seven' }, true])(
    'refuses the payload %j',
    (payload) =>
      expect(send('write', payload)).rejects.toMatchObject({
        statusCode: 400,
        error: 'invalid-key',
      }),
  );

  it.each(['guard', 'pipe', 'handler'])('leaves no lock when the %s throws', async (step) => {
    steps[step] = () => Promise.reject(new RpcException('No'));
    await expect(send('write', { id: 7 })).rejects.toEqual({ status: 'error', message: 'No' });
    expect(await held()).toBe(0);
  });

  it("leaves a handler's other errors hidden", async () => {
    steps.handler = () => Promise.reject(new BadRequestException('A secret'));
    await expect(send('write', { id: 7 })).rejects.toEqual({
      status: 'error',
      message: 'Internal server error',
    });
  });

  it('tells the caller that the lock was lost, or cannot be taken', async () => {
    expect(await outcomeOf('capped', { id: 7 })).toBe('lock-lost');
    await whileFull(redis, async () =>
      expect(await outcomeOf('write', { id: 7 })).toBe('lock-unavailable'),
    );
  });

  it('passes on every value of a stream, and holds the lock until its end', async () => {
    const [stream, received] = [new Subject(), []];
    steps.handler = () => stream;
    const ended = service.client.send('write', { id: 7 }).forEach((value) => received.push(value));
    await waitFor(() => stream.observed);
    stream.next('a');
    await waitFor(() => received.length === 1);
    expect(await held()).toBe(1);
    stream.next('b');
    stream.complete();
    await ended;
    expect(received).toEqual(['a', 'b']);
  });

  it('gives back the lock of an endless stream whose caller has gone', async () => {
    steps.handler = () => interval(5);
    const [client, received] = [service.connect(), latch()];
    client.send('write', { id: 7 }).subscribe({ next: received.open, error: () => undefined });
    await received.opened;
    expect(await held()).toBe(1);
    await client.close();
    await waitFor(async () => (await held()) === 0);
  });

  it('keeps the lock while a handler runs on after a timeout', async () => {
    const finished = latch();
    steps.handler = () => finished.opened;
    await expect(send('impatient', { id: 7 })).rejects.toMatchObject({ status: 'error' });
    await waitFor(held);
    expect(await outcomeOf('write', { id: 7 })).toBe('lock-busy');
    finished.open();
  });

  it('lets the events of one key take turns', async () => {
    const order = [];
    steps.handler = async () => {
      order.push('in');
      await redis.client.ping();
      order.push('out');
    };
    for (let sent = 0; sent < 3; sent++) service.client.emit('paid', { order: { id: 7 } });
    await waitFor(() => order.length === 6);
    expect(order).toEqual(['in', 'out', 'in', 'out', 'in', 'out']);
  });

  it('gives each handler of one event the signal of its own lock', async () => {
    const [signals, both] = [[], latch()];
    steps.bothLocked = () => {
      if (service.app.get(Locks).stats().item.held === 2) both.open();
      return both.opened;
    };
    steps.handler = (signal) => signals.push(signal);
    service.client.emit('moved', { from: 1, to: 2 });
    await waitFor(() => signals.length === 2);
    expect(signals[0]).not.toBe(signals[1]);
  });
});

describe('@Throttle()', () => {
  it('gives each client that clientOfCall names a quota', async () => {
    expect(await send('counted', { tenant: 'ann' })).toBe('done');
    await expect(send('counted', { tenant: 'ann' })).rejects.toMatchObject({
      statusCode: 429,
      error: 'throttled',
      retryAfterSeconds: expect.any(Number),
    });
    expect(await send('counted', { tenant: 7 })).toBe('done');
    expect(await send('counted', {})).toBe('done');
  });

  it('gives all other messages one quota, whatever they hold', async () => {
    expect(await send('counted', {})).toBe('done');
    for (const payload of [{ ip: '192.0.2.1', headers: {} }, { tenant: { a: 1 } }]) {
      expect(await outcomeOf('counted', payload)).toBe('throttled');
    }
  });

  it('logs an event that it refuses', async () => {
    steps.handler = jest.fn();
    for (let sent = 0; sent < 2; sent++) service.client.emit('seen', {});
    const line = await waitFor(() => service.log.find((one) => one.startsWith('Items.onSeen')));
    expect(line).toMatch(/did not handle an event. Over the once limit/);
    expect(steps.handler).toHaveBeenCalledTimes(1);
  });
});
