export { LockGuard } from './lock/lock.guard.js';
export { LockModule } from './lock/lock.module.js';
export type { LockOptions, LockPolicy, NamedLockPolicy } from './lock/lock.options.js';
export type { LockedOptions } from './lock/locked-route.js';
export { LockSignal, Locked } from './lock/locked.decorator.js';
export { Locks, type LockStats } from './lock/locks.js';

export type { ThrottleStats } from './throttle/limiter.js';
export type { RequestThrottle } from './throttle/request-throttle.js';
export { Throttle } from './throttle/throttle.decorator.js';
export { ThrottleGuard } from './throttle/throttle.guard.js';
export { ThrottleModule } from './throttle/throttle.module.js';
export {
  MAX_SLIDING_WINDOW_LIMIT,
  MAX_THROTTLE_LIMIT,
  THROTTLE_ALGORITHMS,
  type ThrottleAlgorithm,
  type ThrottleOptions,
  type ThrottlePolicy,
} from './throttle/throttle.options.js';
export { Throttles } from './throttle/throttles.js';
