import { z } from 'zod';
import { choice, integer } from './variables.js';

export const throttleSchema = z
  .object({
    THROTTLE_ALGORITHM: choice(['token-bucket', 'fixed-window', 'sliding-window']).default(
      'token-bucket',
    ),
    THROTTLE_WINDOW_MS: integer(1, 86_400_000).default(60_000),
    THROTTLE_READ_LIMIT: integer(1, 1e9).default(1_200_000),
    THROTTLE_WRITE_LIMIT: integer(1, 1e9).default(60_000),
    THROTTLE_READ_BURST: integer(1, 1e9).optional(),
    THROTTLE_WRITE_BURST: integer(1, 1e9).optional(),
  })
  .transform((env) => {
    const common = { algorithm: env.THROTTLE_ALGORITHM, windowMs: env.THROTTLE_WINDOW_MS };
    return {
      throttle: {
        read: { ...common, limit: env.THROTTLE_READ_LIMIT, burst: env.THROTTLE_READ_BURST },
        write: { ...common, limit: env.THROTTLE_WRITE_LIMIT, burst: env.THROTTLE_WRITE_BURST },
      },
    };
  });
