import type { z } from 'zod';
import { cacheSchema } from './cache.config.js';
import { databaseSchema } from './database.config.js';
import { edgeSchema } from './edge.config.js';
import { redisSchema } from './redis.config.js';
import { serverSchema } from './server.config.js';
import { throttleSchema } from './throttle.config.js';
import { parseEnvironment, type Environment } from './variables.js';

const schema = databaseSchema
  .and(redisSchema)
  .and(serverSchema)
  .and(edgeSchema)
  .and(throttleSchema)
  .and(cacheSchema);

export type Config = z.output<typeof schema>;

/** The injection token of the `Config`. */
export const CONFIG = Symbol('Config');

/** Everything that an instance needs. Throws a `ConfigError`. */
export function readConfig(env: Environment): Config {
  return parseEnvironment(schema, env);
}
