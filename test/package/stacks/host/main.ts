import type { ExecutionContext, INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { enableFastPath, installTriggers, ThrottleGuard } from 'nestjs-breakwater-core';
import { AppModule } from './app.module.js';
import { notes, topics } from './caches.js';
import { dataSource } from './data-source.js';

/** Marks the answers that went through Nest's pipeline, as those of the fast path do not. */
function markPipeline(app: INestApplication): void {
  const guard = app.get(ThrottleGuard);
  const canActivate = guard.canActivate.bind(guard);
  guard.canActivate = (context: ExecutionContext) => {
    context.switchToHttp().getResponse().header('x-pipeline', 'yes');
    return canActivate(context);
  };
}

async function main(): Promise<void> {
  await dataSource.initialize();
  await installTriggers(dataSource, [notes, topics]);

  const isFastify = process.argv[2] === 'Fastify';
  const adapter = isFastify ? new FastifyAdapter() : new ExpressAdapter();
  const app = await NestFactory.create(AppModule, adapter, { logger: ['error', 'warn'] });
  if (isFastify) enableFastPath(app);
  markPipeline(app);
  await app.listen(0, '127.0.0.1');

  // Not `enableShutdownHooks`, which ends the process even if a timer or a socket is left open.
  process.once('SIGTERM', () => void app.close().then(() => dataSource.destroy()));
  console.log(`Listening on ${await app.getUrl()}`);
}

void main();
