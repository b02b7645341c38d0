import { applyDecorators } from '@nestjs/common';
import {
  ApiBody,
  ApiExtension,
  ApiOperation,
  ApiResponse,
  type HeaderObject,
  type SchemaObject,
} from '@nestjs/swagger';
import { z } from 'zod';
import { ruleOf } from './validation.js';

/** An error that a route can answer with. */
export interface ProblemKind {
  status: number;
  code: string;
  description: string;
  /** An example of what it adds to the standard members. */
  members?: object;
}

export const PROBLEM_EXTENSION = 'x-problem-';

/** Describes what a client may send, from the schema that checks it and in the words of its errors. */
export function jsonSchemaOf(schema: z.ZodType): SchemaObject {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ zodSchema, jsonSchema }) => {
      const rule = ruleOf(zodSchema);
      if (rule) jsonSchema.description ??= `Must be ${rule}.`;
    },
  }) as SchemaObject;
}

/** All that one route tells OpenAPI, as one decorator. */
export function route(summary: string, ...decorators: MethodDecorator[]): () => MethodDecorator {
  // The summary goes last, since another `@ApiOperation` would blank it.
  return () => applyDecorators(...decorators, ApiOperation({ summary }));
}

/**
 * The body, with an example that works however often it is sent. Swagger UI shows the schema only on
 * request, so the rules of the example's fields are repeated above it.
 */
export function ApiExample(schema: z.ZodType, value: object, required = true): MethodDecorator {
  const json = jsonSchemaOf(schema);
  const rules = Object.entries((json.properties ?? {}) as Record<string, SchemaObject>)
    .filter(([name, { description }]) => name in value && description)
    .map(([name, { description }]) => `- \`${name}\`: ${description}`);
  return ApiBody({
    required,
    description: rules.join('\n'),
    schema: json,
    examples: { example: { value } },
  });
}

export function ApiAnswer(
  status: number,
  schema: z.ZodType,
  example: unknown,
  headers: Record<string, HeaderObject> = {},
): MethodDecorator {
  const content = { 'application/json': { schema: jsonSchemaOf(schema), example } };
  return ApiResponse({ status, description: 'Success.', content, headers });
}

/**
 * One error of a route. Several may share a status, which `@ApiResponse` cannot express, so
 * `describeProblems` turns them into responses. It also adds those that every route of a kind has.
 */
export function ApiProblem(
  status: number,
  code: string,
  description: string,
  members?: object,
): MethodDecorator {
  const kind: ProblemKind = { status, code, description, members };
  return ApiExtension(PROBLEM_EXTENSION + code, kind);
}

export function textHeader(description: string): HeaderObject {
  return { description, schema: { type: 'string' } };
}

/** A write that MySQL did not take, or may have taken. */
export const ApiTransaction = applyDecorators(
  ApiProblem(503, 'database-unavailable', 'MySQL is busy or unreachable. Nothing was written.'),
  ApiProblem(503, 'commit-unknown', 'MySQL did not confirm the commit, which may have happened.'),
);
