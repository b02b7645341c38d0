import type { DiscoveryService } from '@nestjs/core';
import { keepingWaiver } from '../../caches/packer.js';
import type { Calls } from '../../caches/calls.js';
import { effectOf } from '../calls/handler-kind.js';
import { type Instance, instancesOf } from '../support/wiring.js';
import { type CacheableMark, marksOf } from './cacheable.decorator.js';

interface CacheableMethod extends Instance {
  method: string;
  mark: CacheableMark;
}

function cacheableMethods(discovery: DiscoveryService): CacheableMethod[] {
  return instancesOf(discovery).flatMap((instance) =>
    marksOf(instance.object).map(([method, mark]) => ({ ...instance, method, mark })),
  );
}

export function hasCacheableMethods(discovery: DiscoveryService): boolean {
  return cacheableMethods(discovery).length > 0;
}

/** Gives every `@Cacheable` method its cache. Throws for one that cannot have one. */
export function bindCacheableMethods(discovery: DiscoveryService, calls: Calls | undefined): void {
  const owners = new Map<string, object>();
  for (const { object, name, module, isSingleton, method, mark } of cacheableMethods(discovery)) {
    const described = `${name}.${method} has @Cacheable()`;
    if (!calls) {
      throw new Error(
        `${described}. Import BreakwaterModule.forFeature([…]) with the tables that it reads.`,
      );
    }
    if (!isSingleton) {
      throw new Error(
        `${described}, but ${name} is request-scoped or transient, so its answers may depend on who ` +
          'asks. Move the method to a singleton, and pass it what it needs as arguments.',
      );
    }
    const effect = effectOf(Reflect.get(mark.target, method));
    if (effect) {
      throw new Error(
        `${described}, but it is ${effect}, and a hit would skip its work. Move what it reads ` +
          'to a method of its own, and put @Cacheable() there.',
      );
    }
    const { name: given, key, dependsOn, allowStale, consistency, ...settings } = mark.options;
    let cacheName = given ?? `${module.name}.${name}.${method}`.replace(/[^\w.-]/g, '_');
    // A method and the parent method that it overrides have the same name, and need two caches.
    while (!given && owners.get(cacheName) === object) cacheName += '_';
    if (owners.has(cacheName)) {
      throw new Error(
        `${described}, and two providers would share its cache "${cacheName}". Provide it once, ` +
          'or call CacheService.getOrLoad with a key that tells the two apart.',
      );
    }
    owners.set(cacheName, object);
    const cache = calls.createCache(cacheName, { ...settings, consistency }, [
      mark.original,
      key,
      dependsOn,
    ]);
    mark.byInstance.set(object, (args, original) =>
      calls.run(cache, {
        key: () => (key ? key(...args) : args),
        args: key && args,
        isKeyComplete: !key,
        load: (asCalled) => original(asCalled && !key ? (asCalled as never[]) : args),
        dependsOn: keepingWaiver(dependsOn, (value) => dependsOn(args, value)),
        allowStale,
        consistency,
      }),
    );
  }
}
