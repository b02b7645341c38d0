import { wideTagOf } from '../core/log/tags.js';
import { NotCacheable, OriginUnavailableException } from '../core/errors.js';
import type { Cache } from './cache.js';
import type { Answer, Source } from '../core/copies/copy.js';
import type { ReadOptions } from '../core/read-request.js';

export interface ValueOptions extends Pick<ReadOptions, 'consistency'> {
  /**
   * A plain return value cannot be marked as stale. So while the database is unavailable, a read
   * that has only an old copy rejects with a 503, and a read of an expired entry waits for the
   * new value. Set this if an old value is better.
   */
  allowStale?: boolean;
}

/** A value, and where it came from. */
export interface Reading<Value> {
  value: Value;
  source: Source;
  /** The value has expired, or the database could not be asked. It may lack writes. */
  isStale: boolean;
}

/** `absent` is the value of a key that does not exist. It gives a promise only if it gets one. */
export function readingOf<Value>(
  cache: Cache,
  answer: Answer | Promise<Answer>,
  absent: null | undefined,
): Reading<Value> | Promise<Reading<Value>> {
  if ('then' in answer) {
    return answer.then(
      (settled) => readingOf<Value>(cache, settled, absent),
      (error: unknown) => ({
        value: NotCacheable.unwrap(error) as Value,
        source: 'origin',
        isStale: false,
      }),
    );
  }
  const value = (answer.kind === 'found' ? cache.decode(answer) : absent) as Value;
  return { value, source: answer.source, isStale: answer.source === 'stale' };
}

export function valueOf<Value>({ value, isStale }: Reading<Value>, options?: ValueOptions): Value {
  if (isStale && !options?.allowStale) throw new OriginUnavailableException('origin-failed');
  return value;
}

/** A hit holds committed rows only, so it is wrong for a caller who has written one of its tables. */
export function mayDependOn(cache: Cache, id: string, tables: Set<string>, now: number): boolean {
  const copy = cache.local.inspect(id, now);
  return !copy || copy.tags.some((tag) => tables.has(wideTagOf(tag)));
}
