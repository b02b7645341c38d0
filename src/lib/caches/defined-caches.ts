import { Injectable, type InjectionToken } from '@nestjs/common';
import { commonSpelling, tagsOfTextKey } from '../core/log/spellings.js';
import type { KeyIndex } from '../core/penetration/existing-keys.js';
import { tryParseKey } from '../support/key-text.js';
import { OnceLog } from '../support/logs.js';
import { CacheFactory } from './cache-factory.js';
import { CacheRegistry } from './cache-registry.js';
import { type CacheSettings, withDefaults } from './cache-settings.js';
import type { Cache } from './cache.js';
import type { AnySpec, DefinedCache } from './define-cache.js';
import { keepingWaiver } from './packer.js';
import { strictJsonCodec } from './values/codec.js';

/** Gives the providers that `inject` lists. */
type Services = () => never[];

/** Holds a `Cache` for each result of `defineCache`. */
@Injectable()
export class DefinedCaches {
  private readonly caches = new Map<DefinedCache, { cache: Cache; services: never[] }>();

  constructor(
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
  ) {}

  add(defined: DefinedCache): Cache {
    const services: never[] = [];
    const cache = this.factory.create(settingsOf(defined.spec, () => services));
    this.registry.add(cache);
    this.caches.set(defined.original, { cache, services });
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
    const added = this.caches.get(defined?.original);
    if (added) return added.cache;
    throw new Error(
      `The cache "${defined?.name}" is not listed in BreakwaterModule.forFeature([…]).`,
    );
  }
}

/** The app's functions take typed keys and services. The settings take keys as text. */
export function settingsOf(
  spec: AnySpec,
  services: Services,
  parseKey = (raw: string): string => spec.key.format(spec.key.parse(raw)),
): CacheSettings {
  const { name, key, inject: _, load, loadOne, dependsOn, listKeys, highestKey, ...options } = spec;
  const defaults = withDefaults(name, options);
  // A row whose key is refused can never be asked for. It must not fail the other rows.
  const textOf = (one: unknown): string => {
    const raw = key.format(one);
    return tryParseKey(parseKey, raw) ?? raw;
  };
  const keys: KeyIndex | undefined = listKeys && {
    page: (after, limit) => listKeys(after, limit, ...services()),
    highest: highestKey && (() => highestKey(...services())),
    textOf,
    areLogged: namesNoRows(dependsOn),
  };
  return {
    ...defaults,
    parseKey,
    keys,
    load: loaderOf(spec, services, textOf),
    loads: load ? 'batches' : 'one-key',
    dependsOn:
      dependsOn && keepingWaiver(dependsOn, (text, value) => dependsOn(key.parse(text), value)),
    derives: !dependsOn,
    tagsOf: key.isText ? (text) => tagsOfTextKey(name, text) : defaults.tagsOf,
    routesRun: 'loader',
    sources: { values: [load, loadOne, options.serialize, dependsOn], keys: listKeys },
    codec: strictJsonCodec(name),
  };
}

/** True for `() => []`. Only `tx.invalidate` then outdates the cache, and it names each key. */
function namesNoRows(dependsOn: AnySpec['dependsOn']): boolean {
  try {
    return dependsOn?.length === 0 && dependsOn(undefined, undefined).length === 0;
  } catch {
    return false;
  }
}

/** A row goes only to the key that it was returned for. A key that looks alike may be another tenant's. */
function loaderOf(
  spec: AnySpec,
  services: Services,
  textOf: (key: unknown) => string,
): CacheSettings['load'] {
  const logger = new OnceLog('Cache');
  return async (asked) => {
    const keys = asked.map((text) => spec.key.parse(text));
    if (!spec.load) return new Map([[asked[0]!, await spec.loadOne(keys[0], ...services())]]);
    const rows = [...(await spec.load(keys, ...services()))];
    const values = new Map(rows.map(([one, value]) => [textOf(one), value]));
    if (spec.key.isText && hasOtherSpelling(asked, values)) {
      logger.warn(
        `The loader of "${spec.name}" returned a row under another spelling of a key, so that key ` +
          'is absent. If the two are one key, return the row under the key as it was asked for.',
      );
    }
    return values;
  };
}

function hasOtherSpelling(asked: string[], values: Map<string, unknown>): boolean {
  const missing = new Set(asked.filter((text) => !values.has(text)).map(commonSpelling));
  missing.delete(undefined);
  return missing.size > 0 && [...values.keys()].some((text) => missing.has(commonSpelling(text)));
}
