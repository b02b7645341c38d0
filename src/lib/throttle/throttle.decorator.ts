import { UseFilters, UseGuards, applyDecorators } from '@nestjs/common';
import { rpcRefusalFilter } from '../nest/outside-http.js';
import { markOnce } from '../nest/wiring.js';
import { ThrottleGuard } from './throttle.guard.js';
import { THROTTLED } from './throttles.js';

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
  );
}
