import { Controller, Get, Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';

export const TTL_MS = Number(process.env.CACHE_TTL_MS ?? 300_000);
export const REDIS_URL = process.env.REDIS_URL!;

@Controller('health')
class HealthController {
  @Get('ready')
  ready(): object {
    return { status: 'ok' };
  }
}

/** On the same adapter as Breakwater, and like it without the hook for Express middleware. */
export async function servePeer({ controllers = [], ...rest }: ModuleMetadata): Promise<void> {
  @Module({ ...rest, controllers: [...controllers, HealthController] })
  class PeerModule {}

  const adapter = new FastifyAdapter({ skipMiddie: true });
  const app = await NestFactory.create(PeerModule, adapter, { logger: false });
  await app.listen(process.env.PORT!, process.env.HOST!);
}
