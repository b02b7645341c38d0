import { z } from 'zod';
import type { RedisAddress, RedisOptions } from '../../lib/stores/redis/redis.options.js';
import { caFile, hostOf, integer, list, onOrOff, refuse, variable } from './variables.js';

export interface RedisConfig {
  redis: RedisOptions;
  keyPrefix: string;
}

function readUrl(text: string): string | undefined {
  const url = new URL(text);
  // Throws at a stray %, which ioredis would otherwise meet later.
  decodeURIComponent(url.username + url.password);
  const isPlain = url.hostname && /^\/?\d*$/.test(url.pathname) && !url.search && !url.hash;
  return isPlain && ['redis:', 'rediss:'].includes(url.protocol) ? url.href : undefined;
}

function addresses(defaultPort: number): z.ZodType<RedisAddress[]> {
  return list('host:port', (text) => {
    const url = new URL(`redis://${text}`);
    if (url.host !== text) return;
    return { host: hostOf(url), port: Number(url.port || defaultPort) };
  });
}

const variables = z.object({
  REDIS_URL: variable(
    'redis://[user:password@]host:port[/db] or rediss://…, with special characters percent-encoded',
    readUrl,
  ).optional(),
  REDIS_SENTINELS: addresses(26379).optional(),
  REDIS_SENTINEL_NAME: z.string().optional(),
  REDIS_CLUSTER_NODES: addresses(6379).optional(),
  REDIS_USERNAME: z.string().optional(),
  REDIS_PASSWORD: z.string().optional(),
  REDIS_TLS: onOrOff.optional(),
  REDIS_TLS_CA_FILE: caFile.optional(),
  REDIS_SENTINEL_USERNAME: z.string().optional(),
  REDIS_SENTINEL_PASSWORD: z.string().optional(),
  REDIS_SENTINEL_TLS: onOrOff.optional(),
  REDIS_SENTINEL_TLS_CA_FILE: caFile.optional(),
  REDIS_TIMEOUT_MS: integer(10, 10_000).default(200),
  // Braces would become the hash tag of every key, and put a whole Cluster's data in one slot.
  REDIS_KEY_PREFIX: variable('up to 64 letters, digits and . _ : -', (text) =>
    /^[\w.:-]{1,64}$/.test(text) ? text : undefined,
  ).default('breakwater'),
});

function toOptions(env: z.output<typeof variables>, context: z.RefinementCtx): RedisOptions {
  const topologies = ['REDIS_URL', 'REDIS_SENTINELS', 'REDIS_CLUSTER_NODES'] as const;
  const [first, second] = topologies.filter((name) => env[name]);
  if (second) return refuse(context, second, `cannot be set together with ${first}: keep one`);

  const ca = env.REDIS_TLS_CA_FILE;
  const impliesTls = ca !== undefined || env.REDIS_URL?.startsWith('rediss:');
  if (impliesTls && env.REDIS_TLS === false) {
    return refuse(context, 'REDIS_TLS', 'must be on with rediss:// or REDIS_TLS_CA_FILE');
  }
  const tls = impliesTls || env.REDIS_TLS ? { ca } : undefined;
  const common = {
    username: env.REDIS_USERNAME,
    password: env.REDIS_PASSWORD,
    tls,
    timeoutMs: env.REDIS_TIMEOUT_MS,
  };

  if (env.REDIS_URL) return { ...common, url: env.REDIS_URL };
  if (env.REDIS_CLUSTER_NODES) return { ...common, cluster: env.REDIS_CLUSTER_NODES };
  if (!env.REDIS_SENTINELS) {
    const choices = 'set it to redis://host:port, or set REDIS_SENTINELS or REDIS_CLUSTER_NODES';
    return refuse(context, 'REDIS_URL', `is required: ${choices}`);
  }
  if (!env.REDIS_SENTINEL_NAME) {
    return refuse(context, 'REDIS_SENTINEL_NAME', "is required: set it to the primary's name");
  }
  const sentinelCa = env.REDIS_SENTINEL_TLS_CA_FILE;
  const sentinelsUseTls = env.REDIS_SENTINEL_TLS ?? Boolean(sentinelCa ?? tls);
  return {
    ...common,
    sentinels: env.REDIS_SENTINELS,
    name: env.REDIS_SENTINEL_NAME,
    sentinelCredentials: {
      username: env.REDIS_SENTINEL_USERNAME,
      password: env.REDIS_SENTINEL_PASSWORD,
      tls: sentinelsUseTls ? { ca: sentinelCa ?? ca } : undefined,
    },
  };
}

export const redisSchema = variables.transform((env, context): RedisConfig => ({
  redis: toOptions(env, context),
  keyPrefix: env.REDIS_KEY_PREFIX,
}));
