import type { Locks } from '../lock/locks.js';
import type { Throttles } from '../throttle/throttles.js';
import { by, each, one, type Series, series } from './samples.js';

export function lockSeries(locks: Locks): Series[] {
  return [
    series('locks_held', 'Locks held now.', () =>
      each('lock', locks.stats(), ({ held }) => one(held)),
    ),
    series('lock_attempts_total', 'Attempts to take a lock.', () =>
      each('lock', locks.stats(), ({ acquired, busy, unavailable, unlocked }) =>
        by('outcome', { acquired, busy, unavailable, unlocked }),
      ),
    ),
    series('locks_lost_total', 'Locks that ended before their work did.', () =>
      each('lock', locks.stats(), ({ lost }) => one(lost)),
    ),
  ];
}

export function throttleSeries(throttles: Throttles): Series[] {
  return [
    series('throttle_requests_total', 'Requests that met a throttle.', () =>
      each('policy', throttles.stats(), ({ admitted, refused }) =>
        by('outcome', { admitted, refused }),
      ),
    ),
    series('throttle_without_redis_total', 'Requests that this instance decided alone.', () =>
      each('policy', throttles.stats(), ({ withoutRedis }) => one(withoutRedis)),
    ),
    series('throttle_clients', 'Clients that this instance remembers.', () =>
      each('policy', throttles.stats(), ({ clients }) => one(clients)),
    ),
  ];
}
