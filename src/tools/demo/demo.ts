import { resolve } from 'node:path';
import { type Config, type Environment, readConfig } from '../../service/config/index.js';
import { DemoModule } from './demo-controls.js';
import { migrate } from '../../service/database/migrate.js';
import { seed } from '../../service/database/seed.js';
import { serve } from '../../service/serve.js';
import { isPortFree } from '../launcher/ports.js';
import { progress } from '../../service/logging/progress.js';
import { DemoStores } from './demo-stores.js';
import { welcome } from './welcome.js';

export interface DemoOptions {
  count: number;
  data: string;
}

const DEFAULTS = { LOG_FORMAT: 'text', SHUTDOWN_DRAIN_MS: '0' };
const REDIS_VARIABLES = ['REDIS_URL', 'REDIS_SENTINELS', 'REDIS_CLUSTER_NODES'];

/** Serves on the stores that the environment names, and on private ones where it names none. */
export async function runDemo({ count, data }: DemoOptions, given: Environment): Promise<void> {
  const env: Environment = { ...DEFAULTS, ...withoutBlanks(given) };
  const needsMysql = !env.DATABASE_URL;
  const needsRedis = !REDIS_VARIABLES.some((name) => env[name]);

  // A mistake in the settings shows at once, and not after a download.
  await checkPort(
    readConfig({
      API_KEYS: 'pending-until-the-stores-open',
      DATABASE_URL: 'mysql://pending@pending/pending',
      REDIS_URL: needsRedis ? 'redis://pending' : undefined,
      ...env,
    }),
  );

  const stores = await DemoStores.open(resolve(data));
  try {
    env.API_KEYS ??= await stores.apiKey();
    if (needsMysql) env.DATABASE_URL = await stores.startMysql();
    if (needsRedis) env.REDIS_URL = await stores.startRedis();
    const config = readConfig(env);
    await migrate(config.database);
    if (needsMysql) await seed(config.database, count, progress('Seeding', count));
    // The dashboard's buttons send load and break the stores, so both must be our own.
    const { mysql, redis } = stores;
    const controls = mysql && redis ? [DemoModule.on({ mysql, redis, products: count })] : [];
    const url = await serve(config, controls, () => stores.close());
    console.log(
      welcome({
        url,
        apiKey: config.apiKeys[0]!,
        adminKey: config.adminKeys[0]!,
        databaseUrl: needsMysql ? env.DATABASE_URL : undefined,
        redisUrl: needsRedis ? env.REDIS_URL : undefined,
      }),
    );
  } catch (error) {
    await stores.close();
    throw error;
  }
}

function withoutBlanks(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([, value]) => value?.trim()));
}

async function checkPort({ host, port }: Config): Promise<void> {
  if (await isPortFree(port, host)) return;
  throw new Error(
    `Port ${port} is in use. Stop what is on it, or choose another, as in PORT=${port + 1} npm start`,
  );
}
