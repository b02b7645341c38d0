import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { OpenAPIObject } from '@nestjs/swagger';
import { createDocument } from './document.js';

const SWAGGER_UI = dirname(createRequire(import.meta.url).resolve('swagger-ui-dist/package.json'));

/**
 * Swagger UI at /docs, which / leads to, and the document at /docs-json. The page is our own, because
 * the one in `@nestjs/swagger` has no viewport for a phone.
 */
export function serveDocs(app: NestFastifyApplication): void {
  const fastify = app.getHttpAdapter().getInstance();
  let document: OpenAPIObject | undefined;

  fastify.get('/', (_request, reply) => reply.redirect('/docs'));
  fastify.get('/docs-json', (_request, reply) => reply.send((document ??= createDocument(app))));
  fastify.register(fastifyStatic, {
    // Both have an index.html, and the first one wins.
    root: [join(import.meta.dirname, 'public'), SWAGGER_UI],
    prefix: '/docs/',
    wildcard: false,
    decorateReply: false,
  });
}
