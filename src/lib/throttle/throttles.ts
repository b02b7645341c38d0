import type { RedisConnection } from '../stores/redis/redis-connection.js';
import type { Clock } from '../support/clock.js';
import type { Switches } from '../support/defences.js';
import { Clients } from './clients.js';
import { Limiter, type ThrottleStats } from './limiter.js';
import { RequestThrottle } from './request-throttle.js';
import { definePolicy, type ThrottleOptions } from './throttle.options.js';

/** Under this key, `@Throttle()` stores its policy's name on a handler. */
export const THROTTLED = Symbol('Throttled');

/** Every declared policy's throttle. */
export class Throttles {
  private readonly byName = new Map<string, RequestThrottle>();
  private readonly byHandler = new Map<object, RequestThrottle>();

  constructor(options: ThrottleOptions, redis: RedisConnection, clock: Clock, switches: Switches) {
    const clients = new Clients(options.clientOf, options.clientOfCall);
    for (const [name, declared] of Object.entries(options.policies)) {
      const policy = definePolicy(name, declared);
      const limiter = new Limiter(policy, redis, clock);
      this.byName.set(name, new RequestThrottle(policy, limiter, clients, switches));
    }
  }

  named(name: string, user = 'Throttles.named()'): RequestThrottle {
    const throttle = this.byName.get(name);
    if (throttle) return throttle;
    const known = [...this.byName.keys()].join(', ') || 'none';
    throw new Error(
      `${user} names the policy "${name}". Add it to \`policies\` in ThrottleModule.forRoot() (declared: ${known}).`,
    );
  }

  /** The throttle of a handler, if it has `@Throttle()`. */
  of(handler: object): RequestThrottle | undefined {
    let throttle = this.byHandler.get(handler);
    if (throttle) return throttle;
    const name: string | undefined = Reflect.getMetadata(THROTTLED, handler);
    if (name === undefined) return undefined;
    this.byHandler.set(handler, (throttle = this.named(name, '@Throttle()')));
    return throttle;
  }

  /** By policy name, never by client. */
  stats(): Record<string, ThrottleStats> {
    return Object.fromEntries([...this.byName].map(([name, throttle]) => [name, throttle.stats()]));
  }
}
