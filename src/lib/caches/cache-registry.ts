import { Injectable } from '@nestjs/common';
import type { Caches } from '../core/write.js';
import type { Cache } from './cache.js';

/** Nest prints a token that it cannot resolve. So the token is the call that the app is missing. */
export function cacheToken(name: string): string {
  return `BreakwaterModule.forFeature({ name: '${name}' })`;
}

export function cacheOfToken(token: unknown): string | undefined {
  return /^BreakwaterModule\.forFeature\(\{ name: '(.*)' \}\)$/.exec(String(token))?.[1];
}

/** Every cache that was declared, by name. */
@Injectable()
export class CacheRegistry implements Caches {
  private readonly caches = new Map<string, Cache>();

  add(cache: Cache): void {
    if (this.caches.has(cache.name)) {
      throw new Error(`The cache "${cache.name}" is declared twice. Once serves every module.`);
    }
    this.caches.set(cache.name, cache);
  }

  all(): Cache[] {
    return [...this.caches.values()];
  }

  find(name: string): Cache | undefined {
    return this.caches.get(name);
  }

  get(name: string, user?: string): Cache {
    const cache = this.caches.get(name);
    if (cache) return cache;
    throw new Error(
      `There is no cache "${name}"${user ? ` for ${user}` : ''}. Declare it with ` +
        `BreakwaterModule.forFeature({ name: '${name}', useFactory }).`,
    );
  }
}
