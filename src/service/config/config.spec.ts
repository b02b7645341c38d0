import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { ConfigError, readConfig, readDatabaseConfig, type Environment } from './index.js';

const DATABASE_URL = 'mysql://app:secret@db/shop';
const [ONE, TWO] = ['sixteen-letters!', 'k9#Tq7$x{Lm2%vB8<zR'];
const LEAST = { DATABASE_URL, REDIS_URL: 'redis://cache:6379', API_KEYS: ONE };
const SENTINELS = { REDIS_URL: '', REDIS_SENTINELS: 'a:5000, b', REDIS_SENTINEL_NAME: 'main' };
const ca = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const folder = mkdtempSync(join(tmpdir(), 'breakwater-config-'));
const caFile = join(folder, 'ca.pem');
beforeAll(() => writeFileSync(caFile, ca));
afterAll(() => rmSync(folder, { recursive: true }));

const read = (env: Environment) => readConfig({ ...LEAST, ...env });

function problemsOf(env: Environment): string[] {
  try {
    read(env);
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
}

describe('defaults', () => {
  it('are those that .env.example shows', () => {
    const example = readFileSync(join(import.meta.dirname, '../../../.env.example'), 'utf8');
    const uncommented = parse(example.replace(/^#(?=[A-Z_]+=)/gm, ''));
    expect(Object.keys(uncommented)).toContain('CACHE_TTL_MS');
    expect(readConfig({ ...uncommented, ...LEAST })).toEqual(read({}));
  });

  it('keep local copies and absent markers within the TTL', () => {
    expect(read({}).cache).toMatchObject({ localTtlMs: 30_000, absentTtlMs: 60_000 });
    const { cache } = read({ CACHE_TTL_MS: '900' });
    expect(cache).toMatchObject({ localTtlMs: 900, absentTtlMs: 900 });
  });

  it('keep a sliding window within its cap', () => {
    expect(read({ THROTTLE_ALGORITHM: 'sliding-window' }).throttle.read.limit).toBe(10_000);
  });

  it('let the API keys into /admin unless it has keys of its own', () => {
    expect(read({}).adminKeys).toEqual([ONE]);
    expect(read({ ADMIN_KEYS: TWO }).adminKeys).toEqual([TWO]);
  });
});

it.each([
  ['PORT', ' 8080\r', '8080'],
  ['PORT', '  ', undefined],
  ['CACHE_TTL_MS', '60_000', '60000'],
  ['THROTTLE_READ_LIMIT', '1e9', '1000000000'],
  ['CACHE_STRATEGY', 'MUTEX', 'mutex'],
  ['THROTTLE_ALGORITHM', 'Fixed_Window', 'fixed-window'],
  ['API_KEYS', ` ${ONE} , ${TWO},`, `${ONE},${TWO}`],
  ['DISABLED_DEFENCES', 'Lease, bloom-filter', 'lease,bloomFilter'],
  ['REDIS_TLS', 'TRUE', 'on'],
  ['TRUST_PROXY', 'None', undefined],
  ['CORS_ORIGINS', 'HTTPS://Shop.Example:443/ ,', 'https://shop.example'],
  ['CORS_ORIGINS', 'https://bücher.example', 'https://xn--bcher-kva.example'],
  ['CORS_ORIGINS', 'Capacitor://LocalHost/', 'capacitor://localhost'],
  ['CORS_ORIGINS', 'Off', undefined],
  ['HTTP_CACHE_CONTROL', 'no-transform', 'no-transform, no-cache'],
  ['HTTP_CACHE_CONTROL', 'Public,S-MaxAge = 05', 'public, s-maxage=5'],
  ['DATABASE_URL', 'MySQL://app:secret@db:3306/shop/', DATABASE_URL],
])('reads %s=%j as %j', (name, typed, clean) => {
  expect(read({ [name]: typed })).toEqual(read({ [name]: clean }));
});

it.each([
  ['PORT', '65536'],
  ['PORT', '0x50'],
  ['HOST', 'http://localhost'],
  ['CACHE_TTL_MS', '5m'],
  ['CACHE_TTL_MS', '300,000'],
  ['CACHE_TTL_MS', '300.000'],
  ['CACHE_STRATEGY', 'lru'],
  ['BLOOM_FALSE_POSITIVE_RATE', '1%'],
  ['STALENESS_BOUND_MS', '800'],
  ['THROTTLE_READ_LIMIT', '1000000001'],
  ['DISABLED_DEFENCES', 'lease,moat'],
  ['TRUST_PROXY', 'true'],
  ['TRUST_PROXY', '0.0.0.0/0'],
  ['CORS_ORIGINS', 'shop.example'],
  ['CORS_ORIGINS', 'localhost:5173'],
  ['CORS_ORIGINS', 'https://*.shop.example'],
  ['CORS_ORIGINS', 'https://shop.example/cart'],
  ['CORS_ORIGINS', 'https://a.example https://b.example'],
  ['HTTP_CACHE_CONTROL', 'max-age=5s'],
  ['HTTP_CACHE_CONTROL', 'public; max-age=5'],
  ['HTTP_CACHE_CONTROL', 'immutable'],
  ['API_KEYS', ','],
  ['API_KEYS', 'secret with spaces'],
  ['API_KEYS', '"secret"'],
  ['API_KEYS', 'secret-15-chars'],
  ['ADMIN_KEYS', `${ONE},secret`],
  ['METRICS_KEYS', 'secret'],
  ['API_KEYS', '${secret}'],
  ['API_KEYS', '${secret_from_the_vault}'],
  ['ADMIN_KEYS', '$secret_from_the_vault'],
  ['ADMIN_KEYS', 'secret-$FROM_THE_VAULT'],
  ['METRICS_KEYS', '%secret_from_the_vault%'],
  ['METRICS_KEYS', '{{secret_from_the_vault}}'],
  ['DATABASE_URL', 'postgres://app:secret@db/shop'],
  ['DATABASE_URL', 'mysql://app:secret@db'],
  ['DATABASE_URL', 'mysql://app:secret#1@db/shop'],
  ['DATABASE_URL', 'mysql://app:secret%@db/shop'],
  ['DATABASE_URL', `${DATABASE_URL}?ssl-mode=REQUIRED`],
  ['DATABASE_TLS_CA_FILE', join(folder, 'missing.pem')],
  ['REDIS_URL', 'cache:6379'],
  ['REDIS_URL', 'redis://:secret/1@cache'],
  ['REDIS_SENTINELS', 'redis://:secret@a:1'],
  ['REDIS_CLUSTER_NODES', 'a:7000'],
  ['REDIS_KEY_PREFIX', '{shop}'],
])('refuses %s=%s by name, and repeats no secret', (name, value) => {
  const problems = problemsOf({ [name]: value });
  expect(problems).toEqual([expect.stringMatching(`^${name} (must|cannot) `)]);
  expect(problems[0]).not.toContain('secret');
});

it.each([
  [{ THROTTLE_ALGORITHM: 'sliding-window', THROTTLE_READ_LIMIT: '10001' }, 'THROTTLE_READ_LIMIT'],
  [{ THROTTLE_ALGORITHM: 'fixed-window', THROTTLE_WRITE_BURST: '5' }, 'THROTTLE_WRITE_BURST'],
  [{ ...SENTINELS, REDIS_SENTINEL_NAME: '' }, 'REDIS_SENTINEL_NAME'],
  [{ REDIS_URL: 'rediss://cache', REDIS_TLS: 'off' }, 'REDIS_TLS'],
  [{ DATABASE_TLS_CA_FILE: caFile, DATABASE_TLS: 'off' }, 'DATABASE_TLS'],
])('refuses variables that contradict each other (%#)', (env, name) => {
  expect(problemsOf(env)).toEqual([expect.stringMatching(`^${name} `)]);
});

it('names every bad variable at once', () => {
  const problems = problemsOf({ DATABASE_URL: '', REDIS_URL: '', API_KEYS: '', PORT: 'x' });
  const names = problems.map((problem) => problem.split(' ')[0]);
  expect(names).toEqual(['DATABASE_URL', 'REDIS_URL', 'PORT', 'API_KEYS']);
});

describe('MySQL', () => {
  it('needs no other variable, and decodes the URL', () => {
    const env = { DATABASE_URL: 'mysql://a%40b:p%2Fw@[::1]:3307/my-shop', PORT: 'not used' };
    expect(readDatabaseConfig(env)).toEqual({
      host: '::1',
      port: 3307,
      username: 'a@b',
      password: 'p/w',
      database: 'my-shop',
      poolSize: 20,
    });
  });

  it('verifies the server once a CA is given', () => {
    const { tls } = read({ DATABASE_TLS_CA_FILE: caFile }).database;
    expect(tls).toEqual({ ca, rejectUnauthorized: true, verifyIdentity: true });
  });
});

describe('Redis', () => {
  const secured = { REDIS_USERNAME: 'app', REDIS_PASSWORD: 'pw', REDIS_TLS_CA_FILE: caFile };
  const credentials = { username: 'app', password: 'pw', tls: { ca }, timeoutMs: 200 };

  it('takes the user from the URL and the password from its own variable', () => {
    const { redis } = read({ REDIS_URL: 'redis://app@cache', REDIS_PASSWORD: 'p/w' });
    expect(redis).toMatchObject({ url: 'redis://app@cache', password: 'p/w' });
  });

  it('gives a Cluster its nodes and credentials', () => {
    const { redis } = read({ ...secured, REDIS_URL: '', REDIS_CLUSTER_NODES: '[::1]:7000,b' });
    const cluster = [
      { host: '::1', port: 7000 },
      { host: 'b', port: 6379 },
    ];
    expect(redis).toEqual({ ...credentials, cluster });
  });

  it("gives the Sentinels their own password, and the primary's TLS unless told otherwise", () => {
    const env = { ...secured, ...SENTINELS, REDIS_SENTINEL_PASSWORD: 'other' };
    expect(read(env).redis).toEqual({
      ...credentials,
      name: 'main',
      sentinels: [
        { host: 'a', port: 5000 },
        { host: 'b', port: 26379 },
      ],
      sentinelCredentials: { password: 'other', tls: { ca } },
    });
    const plain = read({ ...env, REDIS_SENTINEL_TLS: 'off' }).redis;
    expect(plain).toHaveProperty('sentinelCredentials.tls', undefined);
  });
});
