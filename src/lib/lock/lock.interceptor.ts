import {
  Inject,
  Injectable,
  Optional,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { lastValueFrom, of, type Observable } from 'rxjs';
import { announceRetry } from '../support/breakwater.exception.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { whileHolding } from './hold.js';
import { lockLost } from './lock.exceptions.js';
import { Locks } from './locks.js';
import { callOf } from '../nest/calls/call.js';
import { imported } from '../nest/support/wiring.js';
import { lockedCall } from './locked-call.js';
import { handovers } from './locked-route.js';

/** Keeps the lock until the pipes and the handler have ended. */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  constructor(@Optional() @Inject(Locks) private readonly locks?: Locks) {}

  intercept(
    context: ExecutionContext,
    next: CallHandler,
  ): Observable<unknown> | Promise<Observable<unknown>> {
    if (context.getType() === 'http') return this.handleRequest(context, next);
    const call = callOf(context);
    // The boot has warned that this handler takes no lock.
    if (!call) return next.handle();
    return lockedCall(imported(this.locks, '@Locked()', 'LockModule'), call, context, next);
  }

  /** Gives back the lock that `LockGuard` took. */
  private async handleRequest(
    context: ExecutionContext,
    next: CallHandler,
  ): Promise<Observable<unknown>> {
    const [request, response] = context.getArgs<[HttpRequest, HttpResponse]>();
    const handover = handovers.get(request)!;
    try {
      // The client hung up during an outer interceptor, or that one is trying again.
      if (handover.stage !== 'acquired') throw lockLost(handover.name, 'abandoned');
      handover.stage = 'handling';
      // RxJS's `finalize()` would release too early: it also fires when an outer timeout
      // unsubscribes from a handler that is still running.
      const result = await whileHolding(handover.hold, (signal) => {
        signal.throwIfAborted();
        return lastValueFrom<unknown, undefined>(next.handle(), { defaultValue: undefined });
      });
      return of(result);
    } catch (error) {
      throw announceRetry(error, response);
    }
  }
}
