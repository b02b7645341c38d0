import {
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import { imported } from '../support/wiring.js';
import { Throttles } from '../../throttle/throttles.js';

@Injectable()
export class ThrottleGuard implements CanActivate {
  private readonly throttles: Throttles;

  constructor(@Optional() @Inject(Throttles) throttles?: Throttles) {
    this.throttles = imported(throttles, '@Throttle()', 'ThrottleModule');
  }

  /** Not `async`: Nest moves on without awaiting when a guard returns a plain boolean. */
  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const throttle = this.throttles.of(context.getHandler());
    if (!throttle) return true;
    const request = context.getArgByIndex<HttpRequest>(0);
    const response = context.getArgByIndex<HttpResponse>(1);
    return throttle.admitNow(request, response) || throttle.admit(request, response);
  }
}
