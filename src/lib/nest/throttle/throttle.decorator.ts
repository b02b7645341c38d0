import { UseFilters, UseGuards, applyDecorators } from '@nestjs/common';
import { GUARDS_METADATA } from '@nestjs/common/constants.js';
import { rpcRefusalFilter } from '../calls/refusals.js';
import { LockGuard } from '../lock/lock.guard.js';
import { markOnce } from '../support/wiring.js';
import { ThrottleGuard } from './throttle.guard.js';
import { THROTTLED } from '../../throttle/throttles.js';

/**
 * Counts the calls of a route, a resolver or a message handler against a policy. Guards on the
 * class, and those written below this decorator, run first; `@Locked()` runs afterwards, wherever
 * it is written.
 */
export function Throttle(policy: string): MethodDecorator {
  return applyDecorators(
    markOnce(THROTTLED, policy, '@Throttle()'),
    UseGuards(ThrottleGuard),
    UseFilters(rpcRefusalFilter),
    moveLockLast,
  );
}

/**
 * Nest runs a method's guards from the bottom up. Without this move, a client that is over its
 * limit could take a lock before it is refused.
 */
const moveLockLast: MethodDecorator = (_controller, _method, { value }: PropertyDescriptor) => {
  const guards: unknown[] = Reflect.getMetadata(GUARDS_METADATA, value);
  if (!guards.includes(LockGuard)) return;
  const others = guards.filter((guard) => guard !== LockGuard);
  Reflect.defineMetadata(GUARDS_METADATA, [...others, LockGuard], value);
};
