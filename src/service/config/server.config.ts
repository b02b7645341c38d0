import { isIP } from 'node:net';
import { z } from 'zod';
import { choice, findName, integer, list, onOrOff, variable } from './variables.js';

const PROXY_RANGES = ['loopback', 'linklocal', 'uniquelocal'] as const;
const addressOrRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);

/** A range of /0 would believe everybody, and let each client choose its own address. */
function readProxy(text: string): string | undefined {
  if (addressOrRange.safeParse(text).success) return text.endsWith('/0') ? undefined : text;
  return findName([...PROXY_RANGES, 'none'], text);
}

const MIN_KEY_LENGTH = 16;
/** How shells and templates name a value: `${A}`, `$(a)`, `{{a}}`, `$A`, `%A%` and `<a>`. */
const PLACEHOLDER = /\$[{(]|\{\{.*\}\}|^\$[a-z_]\w*$|\$[A-Z_][A-Z\d_]{3,}$|^%\w+%$|^<.*>$/;

/** A key that was cut short, or never filled in, would be easy to guess. */
const keys = list('keys, each of printable ASCII without spaces or quotes', (key) =>
  /^[!-~]+$/.test(key) && !/["']/.test(key) ? key : undefined,
)
  .refine((all) => !all.some((key) => PLACEHOLDER.test(key)), {
    message: 'must hold the keys themselves. One is a placeholder, and nothing has expanded it',
    abort: true,
  })
  .refine(
    (all) => all.every((key) => key.length >= MIN_KEY_LENGTH),
    `must have keys of ${MIN_KEY_LENGTH} characters or more. In .env, a # ends a value that is ` +
      'not in quotes. Make a key with: openssl rand -hex 24',
  );

export const serverSchema = z
  .object({
    HOST: variable('an IP address or a host name', (text) =>
      isIP(text) || z.hostname().safeParse(text).success ? text : undefined,
    ).default('127.0.0.1'),
    PORT: integer(0, 65_535).default(3000),
    TRUST_PROXY: list(`addresses, CIDR ranges, ${PROXY_RANGES.join(', ')}`, readProxy).default([]),
    API_KEYS: keys,
    ADMIN_KEYS: keys.optional(),
    METRICS_KEYS: keys.default([]),
    SHUTDOWN_DRAIN_MS: integer(0, 600_000).default(1000),
    HTTP_TIMEOUT_MS: integer(1000, 3_600_000).default(30_000),
    HTTP_MAX_CONNECTIONS: integer(1, 1e6).default(10_000),
    HTTP_MAX_UNSENT_BYTES: integer(2 ** 20, 2 ** 34).default(64 * 2 ** 20),
    HTTP_MAX_LIST_BYTES: integer(2 ** 19, 2 ** 28).default(2 * 2 ** 20),
    HTTP_MAX_LAG_MS: integer(0, 60_000).default(500),
    SERVER_TIMING: onOrOff.default(false),
    SLOW_READ_MS: integer(0, 600_000).default(250),
    LOG_FORMAT: choice(['json', 'text']).default('json'),
    LOG_LEVEL: choice(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  })
  .transform((env) => ({
    host: env.HOST,
    port: env.PORT,
    trustedProxies: env.TRUST_PROXY.filter((proxy) => proxy !== 'none'),
    apiKeys: env.API_KEYS,
    adminKeys: env.ADMIN_KEYS ?? env.API_KEYS,
    metricsKeys: env.METRICS_KEYS,
    drainMs: env.SHUTDOWN_DRAIN_MS,
    http: {
      timeoutMs: env.HTTP_TIMEOUT_MS,
      maxConnections: env.HTTP_MAX_CONNECTIONS,
      maxUnsentBytes: env.HTTP_MAX_UNSENT_BYTES,
      maxListBytes: env.HTTP_MAX_LIST_BYTES,
      maxLagMs: env.HTTP_MAX_LAG_MS,
    },
    serverTiming: env.SERVER_TIMING,
    slowReadMs: env.SLOW_READ_MS,
    log: { format: env.LOG_FORMAT, level: env.LOG_LEVEL },
  }));
