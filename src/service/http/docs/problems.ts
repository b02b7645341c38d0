import type { OperationObject, ResponseObject } from '@nestjs/swagger';
import { z } from 'zod';
import { DEFAULT_BODY_LIMIT_BYTES } from '../json-body.js';
import { NEVER_SHED } from '../limits/limits.js';
import { jsonSchemaOf, PROBLEM_EXTENSION, textHeader, type ProblemKind } from '../openapi.js';
import { problem, PROBLEM_MEDIA_TYPE, toProblem } from '../problem.js';
import { invalidRequest } from '../validation.js';

const INVALID_INPUT: ProblemKind = {
  status: 400,
  code: 'invalid-request',
  description: 'An id, parameter, header or field is wrong. `errors` names each, up to 20.',
  members: toProblem(invalidRequest([{ field: 'nmae', message: 'is not a known field' }])),
};
const UNREADABLE_BODY: ProblemKind[] = [
  {
    status: 400,
    code: 'malformed-body',
    description: 'The body is not JSON, not UTF-8, or nested too deep.',
  },
  {
    status: 413,
    code: 'body-too-large',
    description: `The body is over ${DEFAULT_BODY_LIMIT_BYTES / 1024} KiB, or over the limit that this route states.`,
  },
  {
    status: 415,
    code: 'unsupported-media-type',
    description: 'The body is not sent as `application/json`, or it is compressed.',
  },
];
const UNAUTHORIZED: ProblemKind = {
  status: 401,
  code: 'unauthorized',
  description: 'The key is missing or wrong.',
};
const OVERLOADED: ProblemKind = {
  status: 503,
  code: 'overloaded',
  description: 'The instance is at one of its limits. Nothing was written.',
};

const RETRY_AFTER = { 'Retry-After': textHeader('Seconds to wait, if a retry may succeed.') };
const MAY_ASK_FOR_RETRY = new Set([409, 429, 503]);

/** Gives an operation one response for each status of an error, with an example of each `type`. */
export function describeProblems(operation: OperationObject, method: string, path: string): void {
  const kinds = [...impliedProblems(operation, method, path), ...takeOwnProblems(operation)];
  for (const status of new Set(kinds.map((kind) => kind.status))) {
    operation.responses[status] = responseOf(kinds.filter((kind) => kind.status === status));
  }
}

/** These come from the HTTP layer, so no route has to remember them. */
function impliedProblems(operation: OperationObject, method: string, path: string): ProblemKind[] {
  return [
    ...(operation.requestBody || operation.parameters?.length ? [INVALID_INPUT] : []),
    // A body is parsed even if the route has no use for one.
    ...(method === 'get' ? [] : UNREADABLE_BODY),
    ...(operation.security ? [UNAUTHORIZED] : []),
    ...(NEVER_SHED.has(path) ? [] : [OVERLOADED]),
  ];
}

/** Removes what `@ApiProblem` left on the operation. */
function takeOwnProblems(operation: object): ProblemKind[] {
  const own = Object.entries(operation).filter(([key]) => key.startsWith(PROBLEM_EXTENSION));
  for (const [key] of own) Reflect.deleteProperty(operation, key);
  // The latest comes first.
  return own.map(([, kind]) => kind as ProblemKind).reverse();
}

function responseOf(kinds: ProblemKind[]): ResponseObject {
  const bodies = kinds.map(({ status, code, description, members }) => ({
    ...problem(status, description.replaceAll('`', ''), code),
    ...members,
    requestId: '5f2c9e1a7b3d-42',
  }));
  const schema = z.looseObject({
    type: z.enum(bodies.map(({ type }) => type)),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    requestId: z.string(),
    ...(kinds.includes(INVALID_INPUT) && {
      errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
    }),
  });
  const examples = Object.fromEntries(kinds.map(({ code }, at) => [code, { value: bodies[at] }]));
  return {
    description: kinds.map(({ code, description }) => `\`${code}\`: ${description}`).join('\n\n'),
    headers: MAY_ASK_FOR_RETRY.has(kinds[0]!.status) ? RETRY_AFTER : undefined,
    content: { [PROBLEM_MEDIA_TYPE]: { schema: jsonSchemaOf(schema), examples } },
  };
}
