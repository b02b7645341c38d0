import { Controller, Get, Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { keepNextTickFast } from '../../../dist/src/service/tune-v8.js';

// As the service does. Otherwise a contender may grow slower while it waits for its turn.
keepNextTickFast();

export const TTL_MS = Number(process.env.CACHE_TTL_MS ?? 300_000);
export const REDIS_URL = process.env.REDIS_URL!;

@Controller('health')
class HealthController {
  @Get('ready')
  ready(): object {
    return { status: 'ok' };
  }
}

/** Like the service, it runs on Fastify without the hook for middleware, unless ADAPTER is `express`. */
export async function servePeer({ controllers = [], ...rest }: ModuleMetadata): Promise<void> {
  @Module({ ...rest, controllers: [...controllers, HealthController] })
  class PeerModule {}

  const isExpress = process.env.ADAPTER === 'express';
  const adapter = isExpress ? new ExpressAdapter() : new FastifyAdapter({ skipMiddie: true });
  const app = await NestFactory.create(PeerModule, adapter, { logger: false });
  await app.listen(process.env.PORT!, process.env.HOST!);
}
