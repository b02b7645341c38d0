import type { INestApplication } from '@nestjs/common';
import { ApiResponse, DocumentBuilder, SwaggerModule, type SchemaObject } from '@nestjs/swagger';
import { z } from 'zod';
import { problem, PROBLEM_MEDIA_TYPE } from './problem.js';

/** Swagger UI at /docs and the document at /docs-json, built when it is first asked for. */
export function serveOpenApi(app: INestApplication): void {
  const head = new DocumentBuilder()
    .setTitle('Breakwater')
    .setDescription('A product API whose cache stays right. Reads are public; writes need a key.')
    .setVersion('1')
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'API key' })
    .build();
  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, head), {
    customSiteTitle: 'Breakwater API',
    raw: ['json'],
  });
}

/** Describes what a client may send, from the schema that checks it. */
export function jsonSchemaOf(schema: z.ZodType): SchemaObject {
  return z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as SchemaObject;
}

const problemSchema = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  requestId: z.string(),
  errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
});

export function ApiProblem(status: number, code: string, description: string): MethodDecorator {
  const example = { ...problem(status, description, code), requestId: '5f2c9e1a7b3d-42' };
  const content = { [PROBLEM_MEDIA_TYPE]: { schema: jsonSchemaOf(problemSchema), example } };
  return ApiResponse({ status, description, content });
}

export function ApiAnswer(
  status: number,
  schema: z.ZodType,
  example: unknown,
  headers = {},
): MethodDecorator {
  const content = { 'application/json': { schema: jsonSchemaOf(schema), example } };
  return ApiResponse({ status, description: 'Success.', content, headers });
}
