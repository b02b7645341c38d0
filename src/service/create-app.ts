import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { AppModule, type ExtraModules } from './app.module.js';
import type { Config } from './config/index.js';
import { connectMigrated } from './database/migrate.js';
import { serveDocs } from './http/docs/serve-docs.js';
import { createHttpAdapter } from './http/http-adapter.js';
import { Refusals, RefusalsModule } from './http/limits/refusals.js';
import { ProblemFilter } from './http/problem.filter.js';
import { enableFastPath } from '../lib/index.js';
import { ServiceLogger } from './logging/logger.js';

/** The whole service, started but not listening. It needs MySQL to start, and not Redis. */
export async function createApp(
  config: Config,
  extraModules: ExtraModules = [],
): Promise<NestFastifyApplication> {
  // Connecting before Nest does turns a wrong DATABASE_URL into one sentence, not ten retries.
  const dataSource = await connectMigrated(config.database);
  const refusals = new Refusals();
  const app = await NestFactory.create<NestFastifyApplication>(
    AppModule.forRoot(config, dataSource, [RefusalsModule.forRoot(refusals), ...extraModules]),
    createHttpAdapter(config, refusals),
    { logger: new ServiceLogger(config.log), bodyParser: false, abortOnError: false },
  ).catch(rethrowAfter(() => dataSource.destroy()));

  if (config.disabledDefences.length > 0) {
    const names = config.disabledDefences.join(', ');
    new Logger('Service').warn(`DISABLED_DEFENCES is for experiments, and leaves out: ${names}`);
  }
  if (config.fastPath) enableFastPath(app);
  app.useGlobalFilters(new ProblemFilter());
  serveDocs(app);
  return app.init().catch(rethrowAfter(() => app.close()));
}

/** A start that fails gives back its connections, which would keep the process alive. */
function rethrowAfter(cleanUp: () => Promise<void>): (error: unknown) => Promise<never> {
  return async (error) => {
    await cleanUp();
    throw error;
  };
}
