import { BadRequestException, Controller, Param, Put, UseInterceptors } from '@nestjs/common';
import { timeout } from 'rxjs';
import { LockModule, LockSignal, Locked, Locks } from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { latch } from '../support/index.js';

const LOCKS = {
  // Far longer than any test, so that a lock which is gone was released and did not expire.
  item: { ttlMs: 600_000, maxHoldMs: 600_000, waitMs: 0 },
  queue: { ttlMs: 600_000, maxHoldMs: 600_000, waitMs: 60_000 },
  brief: { ttlMs: 2000, maxHoldMs: 600_000, waitMs: 100 },
  capped: { ttlMs: 400, maxHoldMs: 50, waitMs: 0 },
};

function parseKey(raw) {
  if (!/^\d+$/.test(raw)) throw new BadRequestException('Not an id');
  return BigInt(raw).toString();
}

/** `PUT /LOCK/:id`. A test decides what its outer interceptor, pipe and handler do, through `steps`. */
export async function startLockedApp(redis, { breakwater, ...options } = {}) {
  const steps = {};
  const reset = () =>
    Object.assign(steps, {
      interceptor: () => undefined,
      pipe: (value) => value,
      handler: () => 'done',
    });
  reset();
  const outer = {
    async intercept(context, next) {
      await steps.interceptor(context.getArgByIndex(1));
      return next.handle();
    },
  };
  const pipe = { transform: (value) => steps.pipe(value) };
  const impatient = { intercept: (_context, next) => next.handle().pipe(timeout(50)) };

  const route = (path, lock, { interceptors = [], ...lockOptions } = {}) => {
    @Controller(path)
    @UseInterceptors(outer, ...interceptors)
    class LockedController {
      @Put(':id')
      @Locked(lock, { parseKey, ...lockOptions })
      write(@Param('id', pipe) _id, @LockSignal() signal) {
        return steps.handler(signal);
      }
    }
    return LockedController;
  };
  const controllers = [
    ...Object.keys(LOCKS).map((lock) => route(lock, lock)),
    route('lenient', 'item', { withoutRedis: 'proceed' }),
    route('impatient', 'item', { interceptors: [impatient] }),
    route('by-header', 'item', { key: ({ headers }) => headers['x-key'], parseKey: undefined }),
  ];
  // In this order Nest would close Redis first, were the locks given back by a global module.
  const imports = [LockModule.forRoot({ locks: LOCKS }), breakwaterOn(redis, breakwater)];
  const host = await startHostApp({ imports, controllers }, options);
  const put = (path, headers) => host.http.send('PUT', path, undefined, headers);

  /** Sends a request, and returns once its handler is running. That ends on `finish()`. */
  async function begin(path, send = put) {
    const [entered, finished] = [latch(), latch()];
    steps.handler = (signal) => {
      steps.handler = () => 'done';
      entered.open(signal);
      return finished.opened;
    };
    const reply = send(path);
    const signal = await entered.opened;
    const finish = () => {
      finished.open('committed');
      return reply;
    };
    return { signal, reply, finish };
  }

  return { ...host, locks: host.app.get(Locks), steps, reset, put, begin };
}

export const lockKeys = ({ client }) => client.keys('test:v1:lock:*');
