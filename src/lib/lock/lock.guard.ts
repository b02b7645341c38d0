import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import {
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { announceRetry } from '../support/breakwater.exception.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { Switches } from '../support/defences.js';
import { imported } from '../nest/support/wiring.js';
import { keyOfRequest } from './lock-key.js';
import { LOCKED, handovers, policyOf, type Handover, type LockedRoute } from './locked-route.js';
import { Locks } from './locks.js';

/** Express's response is Node's own; Fastify keeps Node's in `raw`. */
type NodeResponse = HttpResponse & ServerResponse & { raw?: ServerResponse };

/** Takes an HTTP route's lock. `LockInterceptor` gives it back. */
@Injectable()
export class LockGuard implements CanActivate {
  constructor(
    @Optional() @Inject(Locks) private readonly locks?: Locks,
    @Optional() @Inject(Switches) breakwater?: Switches,
  ) {
    // If the app has BreakwaterModule, its boot makes this check. It does not require LockModule
    // for a decorator that has no effect.
    if (!breakwater) imported(locks, '@Locked()', 'LockModule');
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    if (context.getType() !== 'http') return true;
    const locks = imported(this.locks, '@Locked()', 'LockModule');
    const [request, response] = context.getArgs<[HttpRequest, NodeResponse]>();
    const route: LockedRoute = Reflect.getMetadata(LOCKED, context.getHandler());

    const hold = await locks
      .acquire(policyOf(route, locks), keyOfRequest(route, context))
      .catch((error: unknown) => Promise.reject(announceRetry(error, response)));
    const handover: Handover = { name: route.name, hold, stage: 'acquired' };
    handovers.set(request, handover);

    // If an outer interceptor refuses the request, ours never runs, so we release the lock when the
    // response ends. The response also ends when the client disconnects. The stage check keeps that
    // from releasing the lock of a running handler.
    finished(response.raw ?? response, () => {
      if (handover.stage !== 'acquired') return;
      handover.stage = 'abandoned';
      void hold.release();
    });
    return true;
  }
}
