import { Injectable, type InjectionToken } from '@nestjs/common';
import { keyTag } from '../core/log/tags.js';
import { CacheFactory } from './cache-factory.js';
import { CacheRegistry } from './cache-registry.js';
import { type CacheSettings, withDefaults } from './cache.definition.js';
import type { Cache } from './cache.js';
import { strictJsonCodec } from './values/codec.js';
import { keepingWaiver } from './packer.js';
import type { DefinedCache } from './define-cache.js';
import { loaderOf, textOf } from './defined-loader.js';

/** Holds a `Cache` for each `defineCache` definition. They work like any other cache. */
@Injectable()
export class DefinedCaches {
  private readonly caches = new Map<DefinedCache, { cache: Cache; services: never[] }>();

  constructor(
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
  ) {}

  add(defined: DefinedCache): Cache {
    const services: never[] = [];
    const cache = this.factory.create(settingsOf(defined, () => services));
    this.registry.add(cache);
    this.caches.set(defined, { cache, services });
    return cache;
  }

  /** Call it once every provider exists, so that a loader may use a service that reads caches. */
  inject(find: (token: InjectionToken, user: string) => unknown): void {
    for (const [{ name, spec }, { services }] of this.caches) {
      for (const token of spec.inject ?? [])
        services.push(find(token, `The cache "${name}"`) as never);
    }
  }

  of(defined: DefinedCache): Cache {
    const added = this.caches.get(defined);
    if (added) return added.cache;
    throw new Error(
      `The cache "${defined?.name}" is not listed in BreakwaterModule.forFeature([…]).`,
    );
  }
}

export function settingsOf(defined: DefinedCache, services: () => never[]): CacheSettings {
  const {
    name,
    key,
    inject: _inject,
    load,
    loadOne,
    dependsOn,
    listKeys,
    ...tuning
  } = defined.spec;
  const page = async (after: string | undefined, limit: number): Promise<string[]> => {
    const next = await listKeys!(
      after === undefined ? after : key.parse(after),
      limit,
      ...services(),
    );
    return next.map((one) => textOf(defined, one));
  };
  const loader = loaderOf(defined, services);
  const settings = withDefaults(name, {
    ...tuning,
    load: loader,
    parseKey: (raw) => key.format(key.parse(raw)),
    dependsOn: keepingWaiver(dependsOn, (text, value) => dependsOn(key.parse(text), value)),
    keys: listKeys && { page },
  });
  return {
    ...settings,
    load: loader,
    loads: load ? 'batches' : 'one-key',
    isDefined: true,
    sources: { values: [load, loadOne, tuning.serialize, dependsOn], keys: listKeys },
    tagsOf: key.isText ? settings.tagsOf : (text) => [keyTag(name, text)],
    codec: strictJsonCodec(name),
  };
}
