// `@Throttle()` limits how often one client may call a handler, across all instances. Each request
// costs one token of the client's quota. A request that gets no token is answered with 429.
//
// This file ties the throttle to a handler. To see how it counts, read on in this order:
//
//     throttles.ts    one request from start to end: client, token, headers, 429
//     clients.ts      whose quota a request counts against
//     quota.ts        taking tokens from Redis, and what happens without Redis
//     algorithms.ts   the scripts in Redis: fixed window, sliding window, token bucket
//     reservation.ts  taking tokens in advance, so that most requests need no round trip
import {
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { Switches } from '../support/defences.js';
import { type Call, callOf, refusalFor } from '../nest/outside-http.js';
import { imported } from '../nest/wiring.js';
import { type RequestThrottle, Throttles } from './throttles.js';

@Injectable()
export class ThrottleGuard implements CanActivate {
  constructor(
    @Optional() @Inject(Throttles) private readonly throttles?: Throttles,
    @Optional() @Inject(Switches) breakwater?: Switches,
  ) {
    // With BreakwaterModule, `GuardChecks` looks for ThrottleModule instead, and names the handler.
    if (!breakwater) imported(throttles, '@Throttle()', 'ThrottleModule');
  }

  /** Not `async`: Nest moves on without awaiting when a guard returns a plain boolean. */
  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    if (context.getType() !== 'http') return this.canCall(context);
    const throttle = this.throttleOf(context);
    if (!throttle) return true;
    const request = context.getArgByIndex<HttpRequest>(0);
    const response = context.getArgByIndex<HttpResponse>(1);
    return throttle.admitNow(request, response) || throttle.admit(request, response);
  }

  /** For a GraphQL resolver or a message handler. */
  private canCall(context: ExecutionContext): boolean | Promise<boolean> {
    const call = callOf(context);
    // Any other kind of handler is not counted. `GuardChecks` has warned of that at boot.
    if (!call) return true;
    const throttle = this.throttleOf(context);
    if (!throttle) return true;
    return throttle
      .admitCall(requestOf(call), call.input, call.context)
      .catch((error: unknown) => Promise.reject(refusalFor(context, error)));
  }

  private throttleOf(context: ExecutionContext): RequestThrottle | undefined {
    return imported(this.throttles, '@Throttle()', 'ThrottleModule').of(context.getHandler());
  }
}

/** Nest puts the request into GraphQL's context. Over a WebSocket, `req` is something else. */
function requestOf({ type, context }: Call): HttpRequest | undefined {
  if (type !== 'graphql') return undefined;
  const request = (context as { req?: HttpRequest } | undefined)?.req;
  return request?.headers ? request : undefined;
}
