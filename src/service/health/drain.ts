import { setTimeout as sleep } from 'node:timers/promises';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { Readiness } from './readiness.js';

const REAP_EVERY_MS = 100;

/** Turns unready, answers for `drainMs` more, then stops listening and finishes every request. */
export async function drain(app: NestFastifyApplication, drainMs: number): Promise<void> {
  const server = app.getHttpServer();
  app.get(Readiness).isDraining = true;
  // If the server closes a kept-alive connection just as the client reuses it, that request is
  // lost. Told in an answer, the client closes it instead.
  server.prependListener('request', (_request, response) => {
    response.setHeader('connection', 'close');
  });
  await sleep(drainMs);

  // An answer that was begun before the drain leaves its connection open, and idle.
  const reaper = setInterval(() => server.closeIdleConnections(), REAP_EVERY_MS);
  await app.getHttpAdapter().getInstance().close();
  clearInterval(reaper);
}
