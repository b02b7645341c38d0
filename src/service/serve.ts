import { Logger } from '@nestjs/common';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { trace } from '@opentelemetry/api';
import type { ExtraModules } from './app.module.js';
import { ConfigError, type Config } from './config/index.js';
import { createApp } from './create-app.js';
import { drain } from './health/drain.js';
import { withDeadline } from '../lib/support/deadline.js';
import { tuneV8 } from './tune-v8.js';

/** With the default drain, all three fit in the ten seconds that Docker allows before it kills. */
const FINISH_REQUESTS_MS = 6000;
const CLOSE_STORES_MS = 2000;
const EXPORT_SPANS_MS = 800;

const logger = new Logger('Service');

/** Runs one instance until SIGTERM or SIGINT, which end the process. Gives its URL once it listens. */
export async function serve(
  config: Config,
  extraModules?: ExtraModules,
  beforeExit?: () => Promise<void>,
): Promise<string> {
  tuneV8();
  const app = await createApp(config, extraModules);
  try {
    await app.listen(config.port, config.host);
  } catch (error) {
    await app.close();
    const { message, code } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('E')) throw error;
    throw new ConfigError([`HOST and PORT must be a free address of this machine (${message})`]);
  }

  // Ctrl-C under npm arrives twice, from the terminal and from npm.
  let stopping: Promise<void> | undefined;
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      stopping ??= stop(app, config.drainMs, signal)
        .then(beforeExit)
        .then(() => process.exit(0));
    });
  }
  const url = await app.getUrl();
  logger.log(`Listening on ${url}`);
  return url;
}

/** Requests end first: Nest's own `close` would stop the heartbeat while they still need it. */
async function stop(app: NestFastifyApplication, drainMs: number, signal: string): Promise<void> {
  const giveUp = (error: Error): void => logger.warn(`Not waiting any longer: ${error.message}`);
  logger.log(`${signal}: draining for ${drainMs} ms`);
  await withDeadline(drain(app, drainMs), drainMs + FINISH_REQUESTS_MS, 'Draining').catch(giveUp);
  app.getHttpServer().closeAllConnections();
  await withDeadline(app.close(), CLOSE_STORES_MS, 'Closing MySQL and Redis').catch(giveUp);
  await withDeadline(exportSpans(), EXPORT_SPANS_MS, 'Exporting spans').catch(giveUp);
  logger.log('Stopped');
}

/** An SDK sends spans in batches, and `process.exit` would lose the last. The API has no call for this. */
async function exportSpans(): Promise<void> {
  const proxy = trace.getTracerProvider() as { getDelegate?(): { forceFlush?(): Promise<void> } };
  await proxy.getDelegate?.().forceFlush?.();
}
