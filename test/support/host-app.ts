import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { HttpClient } from '../../src/tools/rig/index.js';
import { waitFor } from '../../src/tools/rig/wait.js';
import { BreakwaterModule } from '../../src/lib/nest/modules/breakwater.module.js';
import { RedisConnection } from '../../src/lib/stores/redis/redis-connection.js';
import { atEndOfFile } from './cleanup.js';

export const ADAPTERS = ['fastify', 'express'];

/** The limits that the service sets, for a pool of ten. */
export const LIMITS = {
  timeoutMs: 700,
  originMaxQps: 1000,
  originMaxConcurrency: 4,
  transactionTimeoutMs: 5000,
};

/** The deadline is long, so that a busy machine is not taken for a dead Redis. */
export function breakwaterOn({ url }, { redisTimeoutMs = 10_000, ...options } = {}) {
  const { keyPrefix = 'test' } = options;
  // With this name, and `version: 1`, a test knows the Redis key of an entry.
  const names = { keyPrefix, appName: keyPrefix };
  return BreakwaterModule.forRoot({
    redis: { url, timeoutMs: redisTimeoutMs },
    ...names,
    ...options,
  });
}

/** Somebody else's small Nest app, in this process, with no filter or pipe of the service. */
export async function startHostApp(
  metadata,
  { adapter = 'fastify', trustProxy = false, beforeInit } = {},
) {
  @Module(metadata)
  class HostModule {}

  const http = adapter === 'fastify' ? new FastifyAdapter({ trustProxy }) : new ExpressAdapter();
  if (adapter === 'express') http.set('trust proxy', trustProxy);
  const app = await NestFactory.create(HostModule, http, {
    logger: false,
    abortOnError: false,
    forceCloseConnections: true,
  });
  let closing;
  const close = () => (closing ??= app.close());
  atEndOfFile(close);
  beforeInit?.(app);
  await app.listen(0, '127.0.0.1');

  const url = await app.getUrl();
  const client = new HttpClient(url);
  atEndOfFile(() => client.close());
  const redisIsUp = () => waitFor(() => app.get(RedisConnection).run((redis) => redis.ping()));
  await redisIsUp();
  return { app, url, http: client, close, redisIsUp };
}

/** Runs `work` while Redis refuses every write for lack of memory. */
export async function whileFull({ client }, work) {
  await client.config('SET', 'maxmemory', '1');
  try {
    await work();
  } finally {
    await client.config('SET', 'maxmemory', '0');
  }
}
