import {
  UseGuards,
  UseInterceptors,
  applyDecorators,
  createParamDecorator,
  type ExecutionContext,
} from '@nestjs/common';
import type { HttpRequest } from '../../support/http.js';
import { markOnce } from '../support/wiring.js';
import { LockGuard } from './lock.guard.js';
import { LockInterceptor } from './lock.interceptor.js';
import { LOCKED, handovers, type LockedOptions, type LockedRoute } from './locked-route.js';

/**
 * Lets one request at a time run the handler for a key, across instances. Guards on the
 * controller, and those written below this decorator, run before the lock is taken.
 */
export function Locked(name: string, options: LockedOptions = {}): MethodDecorator {
  return applyDecorators(
    markOnce(LOCKED, { ...options, name } satisfies LockedRoute, '@Locked()'),
    UseGuards(LockGuard),
    UseInterceptors(LockInterceptor),
  );
}

/** Gives a `@Locked()` handler the `AbortSignal` that aborts when its lock is lost. */
export const LockSignal = createParamDecorator((_: unknown, context: ExecutionContext) => {
  const handover = handovers.get(context.getArgByIndex<HttpRequest>(0));
  if (!handover) throw new Error('@LockSignal() needs @Locked() on the same route.');
  return handover.hold.signal;
});
