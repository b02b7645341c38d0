import type { DiscoveryService } from '@nestjs/core';
import { marksOf } from '../nest/methods/cacheable.decorator.js';

/**
 * Stops the warning that a `@Cacheable` method logs when it has no cache. This goes by class,
 * because most unit tests never call `init()`, and before that the instances may not exist yet.
 */
export function expectUncached(discovery: DiscoveryService): void {
  const wrappers = [...discovery.getControllers(), ...discovery.getProviders()];
  for (const target of wrappers.flatMap(({ metatype, instance }) => [
    metatype?.prototype,
    instance,
  ])) {
    if (typeof target !== 'object' || target === null) continue;
    for (const [, mark] of marksOf(target)) mark.onUnbound = () => undefined;
  }
}
