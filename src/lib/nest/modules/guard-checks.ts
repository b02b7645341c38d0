import { Inject, Injectable, Logger, Optional } from '@nestjs/common';
import { GUARDS_METADATA } from '@nestjs/common/constants.js';
import { DiscoveryService } from '@nestjs/core';
import { Locks } from '../../lock/locks.js';
import { THROTTLED, Throttles } from '../../throttle/throttles.js';
import {
  type Enhancer,
  kindOfControllerMethod,
  kindOfProviderMethod,
  runsOnFields,
} from '../handler-kind.js';
import { LockGuard } from '../../lock/lock.guard.js';
import { LOCKED, type LockedMetadata } from '../../lock/lock.options.js';
import { imported, markedProviderMethods, markedRoutes } from '../wiring.js';

interface Decorator {
  name: string;
  key: symbol;
  /** What Nest has to run for the decorator to work on a field resolver. */
  needs: Enhancer;
  fix: string;
}

const LOCK: Decorator = {
  name: '@Locked()',
  key: LOCKED,
  needs: 'interceptors',
  fix: 'Inject Locks, and wrap the work in locks.withLock(name, key, work).',
};

const THROTTLE: Decorator = {
  name: '@Throttle()',
  key: THROTTLED,
  needs: 'guards',
  fix: 'Move it to the handler that calls this method, or inject Throttles and await throttles.named(policy).admitClient(name).',
};

/** Checks every `@Locked()` and `@Throttle()` at boot, and warns about any that has no effect. */
@Injectable()
export class GuardChecks {
  private readonly logger = new Logger('Breakwater');

  constructor(
    private readonly discovery: DiscoveryService,
    @Optional() @Inject(Locks) private readonly locks?: Locks,
    @Optional() @Inject(Throttles) private readonly throttles?: Throttles,
  ) {}

  /**
   * Nest runs a method's guards from the bottom up. Without this move, a client without a key, or
   * one that is over its limit, could take a lock before it is refused. Call it before Nest
   * registers the routes.
   */
  moveLocksLast(): void {
    for (const { handler } of markedRoutes(this.discovery, LOCKED)) {
      const guards: unknown[] = Reflect.getMetadata(GUARDS_METADATA, handler);
      const others = guards.filter((guard) => guard !== LockGuard);
      Reflect.defineMetadata(GUARDS_METADATA, [...others, LockGuard], handler);
    }
  }

  run(): void {
    for (const { user, mark } of this.workingUses<LockedMetadata>(LOCK)) {
      imported(this.locks, user, 'LockModule').named(mark.name, user);
    }
    for (const { user, mark } of this.workingUses<string>(THROTTLE)) {
      imported(this.throttles, user, 'ThrottleModule').named(mark, user);
    }
  }

  /** Gives the uses of a decorator that Nest will run, and warns of the others. */
  private workingUses<Mark>(decorator: Decorator): { user: string; mark: Mark }[] {
    const { discovery } = this;
    const { key, needs, fix } = decorator;
    const uses = [
      ...markedRoutes(discovery, key).map((use) => ({
        ...use,
        kind: kindOfControllerMethod(use.handler),
      })),
      ...markedProviderMethods(discovery, key).map((use) => ({
        ...use,
        kind: kindOfProviderMethod(use.handler, use.provider),
      })),
    ];
    return uses.flatMap(({ name, handler, kind }) => {
      if (kind === 'endpoint' || (kind === 'field' && runsOnFields(discovery, needs))) {
        return [{ user: `${decorator.name} on ${name}`, mark: Reflect.getMetadata(key, handler) }];
      }
      const why =
        kind === 'field'
          ? `a field resolver. Add '${needs}' to fieldResolverEnhancers in GraphQLModule's options.`
          : `not an HTTP route, a GraphQL resolver or a microservice's handler. ${fix}`;
      this.logger.warn(`${decorator.name} does nothing on ${name}, which is ${why}`);
      return [];
    });
  }
}
