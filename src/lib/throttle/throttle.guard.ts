import {
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { Switches } from '../support/defences.js';
import { callOf } from '../nest/calls/call.js';
import { imported } from '../nest/support/wiring.js';
import { admitCall } from './throttled-call.js';
import type { RequestThrottle } from './request-throttle.js';
import { Throttles } from './throttles.js';

@Injectable()
export class ThrottleGuard implements CanActivate {
  constructor(
    @Optional() @Inject(Throttles) private readonly throttles?: Throttles,
    @Optional() @Inject(Switches) breakwater?: Switches,
  ) {
    // If the app has BreakwaterModule, its boot makes this check. It does not require
    // ThrottleModule for a decorator that has no effect.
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

  private canCall(context: ExecutionContext): boolean | Promise<boolean> {
    const call = callOf(context);
    // The boot has warned that this handler is not counted.
    if (!call) return true;
    const throttle = this.throttleOf(context);
    return !throttle || admitCall(throttle, call, context);
  }

  private throttleOf(context: ExecutionContext): RequestThrottle | undefined {
    return imported(this.throttles, '@Throttle()', 'ThrottleModule').of(context.getHandler());
  }
}
