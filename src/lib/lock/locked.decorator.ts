import {
  UseFilters,
  UseGuards,
  UseInterceptors,
  applyDecorators,
  createParamDecorator,
  type ExecutionContext,
} from '@nestjs/common';
import type { HttpRequest } from '../support/http.js';
import { rpcRefusalFilter } from '../nest/outside-http.js';
import { markOnce } from '../nest/wiring.js';
import { LockGuard, LockInterceptor, signalOf } from './lock.guard.js';
import { LOCKED, type LockedMetadata, type LockedOptions } from './lock.options.js';

/**
 * Lets one caller at a time run a route, a resolver or a message handler for a key, across
 * instances. Every other guard runs before the lock is taken, wherever it is written.
 */
export function Locked<Input = HttpRequest>(
  name: string,
  options: LockedOptions<Input> = {},
): MethodDecorator {
  return applyDecorators(
    markOnce(LOCKED, { ...options, name } satisfies LockedMetadata, '@Locked()'),
    UseGuards(LockGuard),
    UseInterceptors(LockInterceptor),
    UseFilters(rpcRefusalFilter),
  );
}

/** Gives a `@Locked()` handler the `AbortSignal` that aborts when its lock is lost. */
export const LockSignal = createParamDecorator((_: unknown, context: ExecutionContext) => {
  const signal = signalOf(context);
  if (!signal) throw new Error('@LockSignal() needs a working @Locked() on the same handler.');
  return signal;
});
