import type { Cache } from '../caches/cache.js';
import type { Call, Calls } from '../caches/calls.js';
import type { Consistency } from '../core/log/reader.js';
import type { Public } from './public.js';

/**
 * Runs the load of every `getOrLoad`. A real hit gives back the same value, so no codec is needed.
 */
export class TestCalls implements Public<Calls> {
  /** The caller only hands it back to `run`. */
  createCache(name: string): Cache {
    return { name } as Cache;
  }

  consistencyFor(asked: Consistency | undefined): Consistency {
    return asked ?? 'strong';
  }

  run<Value>(_cache: Cache, call: Call<Value>): Promise<Value> {
    return call.load();
  }

  runUncached<Value>(call: Call<Value>): Promise<Value> {
    return call.load();
  }
}
