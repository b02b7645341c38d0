import { Controller, Module, Param } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { BreakwaterModule, Heartbeat, RedisConnection } from '../../src/lib/index.js';
import { HttpClient, waitFor } from '../../src/tools/rig/index.js';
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
  { adapter = 'fastify', trustProxy = false, logger, beforeInit } = {},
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
  if (logger) app.useLogger(logger);
  beforeInit?.(app);
  await app.listen(0, '127.0.0.1');

  const url = await app.getUrl();
  const client = new HttpClient(url);
  atEndOfFile(() => client.close());
  const redisIsUp = () => waitFor(() => app.get(RedisConnection).run((redis) => redis.ping()));
  if (app.get(RedisConnection).isConfigured) await redisIsUp();
  return { app, url, http: client, close, redisIsUp };
}

/** Until the first heartbeat, an app caches nothing. */
export const untilTrusted = (app) => waitFor(() => app.get(Heartbeat).state.trusted);

const running = [];
/** Of all the apps of a test together, since Nest has one logger for the whole process. */
export const warnings = [];

/** Gives `stopApps` something to stop. What was given last is stopped first. */
export const stopWithApps = (stop) => void running.unshift(stop);

/** Call it after each test, so that the apps of earlier tests do not load the machine. */
export async function stopApps() {
  for (const stop of running.splice(0)) await stop();
  warnings.length = 0;
}

/**
 * A controller with one method for each `{ on, takes, handle }`. By default it takes `:id`.
 * Decorators are listed as they would be written, from the top down.
 */
export function controllerWith(methods, onClass = [Controller()]) {
  class Shop {}
  for (const [name, { on, takes = [Param('id')], handle }] of Object.entries(methods)) {
    Shop.prototype[name] = { [name]: (...inputs) => handle(...inputs) }[name];
    takes.forEach((decorate, index) => decorate(Shop.prototype, name, index));
    const plain = Object.getOwnPropertyDescriptor(Shop.prototype, name);
    Object.defineProperty(Shop.prototype, name, Reflect.decorate(on, Shop.prototype, name, plain));
  }
  Reflect.decorate(onClass, Shop);
  return Shop;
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
