import type { ExecutionContext } from '@nestjs/common';
import type { HttpRequest } from '../support/http.js';
import type { RequestThrottle } from './request-throttle.js';
import type { Call } from '../nest/calls/call.js';
import { refusalFor } from '../nest/calls/refusals.js';

/** Counts a call of a resolver or a message handler. Rejects when its client is over the limit. */
export async function admitCall(
  throttle: RequestThrottle,
  call: Call,
  execution: ExecutionContext,
): Promise<true> {
  try {
    return await throttle.admitCall(requestOf(call), call.input, call.context);
  } catch (error) {
    throw refusalFor(execution, error);
  }
}

/** Nest puts the request into GraphQL's context. Over a WebSocket, `req` is something else. */
function requestOf({ type, context }: Call): HttpRequest | undefined {
  if (type !== 'graphql') return undefined;
  const request = (context as { req?: HttpRequest } | undefined)?.req;
  return request?.headers ? request : undefined;
}
