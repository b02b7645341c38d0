import { z } from 'zod';
import {
  MAX_SLIDING_WINDOW_LIMIT,
  MAX_THROTTLE_LIMIT,
  THROTTLE_ALGORITHMS,
} from '../../lib/index.js';
import type { ThrottlePolicy } from '../../lib/throttle/throttle.options.js';
import { choice, integer, refuse } from './variables.js';

/** In the default window, 20,000 reads and 1,000 writes a second: about what one instance can do. */
const DEFAULT_LIMITS = { READ: 1_200_000, WRITE: 60_000 };
const count = integer(1, MAX_THROTTLE_LIMIT).optional();

export const throttleSchema = z
  .object({
    THROTTLE_ALGORITHM: choice(THROTTLE_ALGORITHMS).default('token-bucket'),
    THROTTLE_WINDOW_MS: integer(1, 86_400_000).default(60_000),
    THROTTLE_READ_LIMIT: count,
    THROTTLE_WRITE_LIMIT: count,
    THROTTLE_READ_BURST: count,
    THROTTLE_WRITE_BURST: count,
  })
  .transform((env, context) => {
    const { THROTTLE_ALGORITHM: algorithm, THROTTLE_WINDOW_MS: windowMs } = env;
    const max = algorithm === 'sliding-window' ? MAX_SLIDING_WINDOW_LIMIT : MAX_THROTTLE_LIMIT;
    const policy = (kind: 'READ' | 'WRITE'): ThrottlePolicy => {
      const limit = env[`THROTTLE_${kind}_LIMIT`] ?? Math.min(DEFAULT_LIMITS[kind], max);
      const burst = env[`THROTTLE_${kind}_BURST`];
      if (limit > max) {
        refuse(context, `THROTTLE_${kind}_LIMIT`, `must be at most ${max} with ${algorithm}`);
      }
      if (burst !== undefined && algorithm !== 'token-bucket') {
        refuse(context, `THROTTLE_${kind}_BURST`, 'needs THROTTLE_ALGORITHM=token-bucket');
      }
      return { algorithm, windowMs, limit, burst };
    };
    return { throttle: { read: policy('READ'), write: policy('WRITE') } };
  });
