import {
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { lastValueFrom, of, type Observable } from 'rxjs';
import { announceRetry } from '../../support/breakwater.exception.js';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import { whileHolding } from '../../lock/hold.js';
import { lockLost } from '../../lock/lock.exceptions.js';
import { handovers } from './locked-route.js';

/** Gives back the lock that `LockGuard` took, once the pipes and the handler have ended. */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  async intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    const [request, response] = context.getArgs<[HttpRequest, HttpResponse]>();
    const handover = handovers.get(request)!;
    try {
      // The client hung up during a later guard, or an outer interceptor is trying again.
      if (handover.stage !== 'acquired') throw lockLost(handover.name, 'abandoned');
      handover.stage = 'handling';
      // Not `finalize()`: it also fires when an outer timeout unsubscribes from a running handler.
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
