import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { describeProblems } from './problems.js';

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

const KEY_SOURCE =
  '`npm start` prints the key as "API key". ' +
  'With `docker compose up` it is `demo-key-for-local-use`. ' +
  'Otherwise it is one of the values of `API_KEYS`, or of `ADMIN_KEYS` for `/admin`.';

const INTRODUCTION = `
A product API whose cache stays right. [The dashboard](/dashboard) shows the cache at work.

**Reads are public. Writes need a key:** press Authorize and paste it. ${KEY_SOURCE}

**The examples leave your products alone.** When you press Execute, this page replaces a value such as
\`{{sampleId}}\` with a real one. For that it creates a product with the SKU \`SAMPLE-KETTLE\`, which keeps
your changes. When it is sold out, the example of PUT fills its stock again. \`{{deductionId}}\` is your last basket.
In another client, put in a value of your own.

**Errors** are \`application/problem+json\`, and each route lists its own by the last part of \`type\`. Any request can also get
400 \`bad-request\`, 404 \`not-found\`, 405 \`method-not-allowed\`, 408 \`request-timeout\`,
431 \`request-header-fields-too-large\` or 500 \`internal-server-error\`. A CORS preflight can get
403 \`origin-not-allowed\`.
`;

function createDocument(app: NestFastifyApplication): OpenAPIObject {
  const head = new DocumentBuilder()
    .setTitle('Breakwater')
    // Swagger UI would show every line break of the source.
    .setDescription(INTRODUCTION.trim().replace(/(?<!\n)\n(?!\n)/g, ' '))
    .setVersion('1')
    .addBearerAuth({
      type: 'http',
      scheme: 'bearer',
      bearerFormat: 'API key',
      description: KEY_SOURCE,
    })
    .build();
  const document = SwaggerModule.createDocument(app, head);
  for (const [path, operations] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      describeProblems(operation, method, path);
    }
  }
  return document;
}
