import type { RequestThrottle, Throttles, ThrottleStats } from '../throttle/throttles.js';
import type { Public } from './public.js';

const ADMITS_ALL: Omit<Public<RequestThrottle>, 'stats'> = {
  admitNow: () => true,
  admit: () => Promise.resolve(true),
  admitCall: () => Promise.resolve(true),
  admitClient: () => Promise.resolve(true),
};

/** Admits every request under every policy, and sets no header. */
export class TestThrottles implements Public<Throttles> {
  named(): RequestThrottle {
    return ADMITS_ALL as RequestThrottle;
  }

  of(): undefined {}

  stats(): Record<string, ThrottleStats> {
    return {};
  }
}
