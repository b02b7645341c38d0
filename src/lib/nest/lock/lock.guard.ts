import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import {
  HttpStatus,
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { BreakwaterException, announceRetry } from '../../support/breakwater.exception.js';
import { readKey, type HttpRequest, type HttpResponse } from '../../support/http.js';
import { imported } from '../support/wiring.js';
import { LOCKED, handovers, type Handover, type LockedRoute } from './locked-route.js';
import { Locks } from '../../lock/locks.js';

const MAX_KEY_LENGTH = 512;

/** Express's response is Node's own; Fastify keeps Node's in `raw`. */
type NodeResponse = HttpResponse & ServerResponse & { raw?: ServerResponse };

/** Takes the route's lock. `LockInterceptor` gives it back. */
@Injectable()
export class LockGuard implements CanActivate {
  private readonly locks: Locks;

  constructor(@Optional() @Inject(Locks) locks?: Locks) {
    this.locks = imported(locks, '@Locked()', 'LockModule');
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const [request, response] = context.getArgs<[HttpRequest, NodeResponse]>();
    const route: LockedRoute = Reflect.getMetadata(LOCKED, context.getHandler());
    const lock = this.locks.named(route.name, '@Locked()');
    const withoutRedis = route.withoutRedis ?? lock.withoutRedis;

    const hold = await this.locks
      .acquire({ ...lock, withoutRedis }, keyOf(route, request))
      .catch((error: unknown) => Promise.reject(announceRetry(error, response)));
    const handover: Handover = { name: lock.name, hold, stage: 'acquired' };
    handovers.set(request, handover);

    // When a later guard refuses, no interceptor runs, and the end of the response is all we hear.
    // A client that hangs up ends it too, so this must leave a running handler's lock alone.
    finished(response.raw ?? response, () => {
      if (handover.stage !== 'acquired') return;
      handover.stage = 'abandoned';
      void hold.release();
    });
    return true;
  }
}

function keyOf({ name, key = 'id', parseKey }: LockedRoute, request: HttpRequest): string {
  const raw = readKey(key, request);
  const parsed = raw !== undefined && parseKey ? parseKey(raw) : raw;
  if (parsed && parsed.length <= MAX_KEY_LENGTH) return parsed;
  const message = `The ${name} lock needs a key of 1 to ${MAX_KEY_LENGTH} characters.`;
  throw new BreakwaterException(HttpStatus.BAD_REQUEST, 'invalid-key', message);
}
