import supertest from 'supertest';
import type { ExtraModules } from '../../src/service/app.module.js';
import { type Environment, readConfig } from '../../src/service/config/index.js';
import { createApp } from '../../src/service/create-app.js';
import { migrate } from '../../src/service/database/migrate.js';
import { seed } from '../../src/service/database/seed.js';
import type { Database } from '../../src/tools/rig/database.js';
import { API_KEY, QUIET_ENV } from '../../src/tools/rig/instance.js';
import { waitFor } from '../../src/tools/rig/wait.js';
import { Heartbeat } from '../../src/lib/index.js';
import { atEndOfFile } from './cleanup.js';
import { freshDatabase, freshRedis, type TestRedis } from './servers.js';

export interface AppOptions {
  /** Seeds ids 1 to this. Default 20. */
  products?: number;
  env?: Environment;
  /** Stores to share with another app. */
  database?: Database;
  redis?: TestRedis;
  modules?: ExtraModules;
}

export type TestApp = Awaited<ReturnType<typeof startApp>>;

let drafts = 0;

/** The least body that makes a product, with a SKU of its own. */
export function draft(fields: object = {}) {
  return { sku: `DRAFT-${++drafts}`, name: 'Kettle', price: '19.99', ...fields };
}

/** The service inside the test's process, for supertest. To kill or signal one, use `startStack`. */
export async function startApp(options: AppOptions = {}) {
  const database = options.database ?? (await freshDatabase());
  const redis = options.redis ?? (await freshRedis());
  const stores = { DATABASE_URL: database.url, REDIS_URL: redis.url };
  // The test's own work delays the app's event loop, and must not get its requests shed.
  const inProcess = { LOG_LEVEL: 'error', HTTP_MAX_LAG_MS: '0' };
  const config = readConfig({ ...QUIET_ENV, ...stores, ...inProcess, ...options.env });
  await migrate(config.database);
  await seed(config.database, options.products ?? 20);

  const nest = await createApp(config, options.modules);
  atEndOfFile(() => nest.close());
  await nest.listen(0, '127.0.0.1');
  await waitFor(() => nest.get(Heartbeat).state.trusted);

  const url = await nest.getUrl();
  const writer = supertest.agent(url).auth(API_KEY, { type: 'bearer' });
  return {
    nest,
    url,
    database,
    redis,
    /** Sends no key. */
    reader: supertest(url),
    writer,
    create: async (fields?: object) =>
      (await writer.post('/products').send(draft(fields)).expect(201)).body,
  };
}

/** Who answered, by `Cache-Status`. */
export function detailOf(response: supertest.Response): string | undefined {
  return /detail=(\w+)/.exec(response.headers['cache-status'] ?? '')?.[1];
}

/** Checks that `response` is problem details of this kind, and gives its body. */
export function expectProblem(response: supertest.Response, status: number, code: string) {
  expect(response.body).toMatchObject({ status, type: `urn:breakwater:problem:${code}` });
  expect(response.status).toBe(status);
  expect(response.type).toBe('application/problem+json');
  expect(response.body.requestId).toBe(response.headers['x-request-id']);
  return response.body;
}
