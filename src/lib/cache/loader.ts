import { StateLog } from '../support/state-log.js';
import { tryParseKey } from '../support/try-parse-key.js';

/** Gives the values to store, under the keys that were asked for. */
export type Load = (keys: string[]) => Promise<Map<string, unknown>>;

interface Serializing<T> {
  serialize?(this: void, value: T): unknown;
}

interface HostLoader<T> extends Serializing<T> {
  load(this: void, keys: string[]): Promise<ReadonlyMap<string | number, T>>;
  parseKey(this: void, raw: string): string;
}

/** The one step between a value and its JSON, whether a handler or the loader returned it. */
export function serialized<T>(value: T, { serialize }: Serializing<T>): unknown {
  return serialize && value !== undefined && value !== null ? serialize(value) : value;
}

/** A row stored as `Foo`, or with the number 7 for an id, must not pass for an absent `foo` or `7`. */
export function createLoader<T>(cache: string, host: HostLoader<T>): Load {
  const log = new StateLog('Cache');
  return async (keys) => {
    const asked = new Set(keys);
    const values = new Map<string, unknown>();
    for (const [stored, value] of await host.load(keys)) {
      // A row whose key is refused must not fail the others in its batch.
      const key = tryParseKey(host.parseKey, String(stored));
      if (key !== undefined && asked.has(key)) {
        values.set(key, await serialized(value, host));
      } else {
        log.broken(
          `The loader of "${cache}" returned ${JSON.stringify(String(stored))} for another key. ` +
            'Give the cache a parseKey that turns all that MySQL takes for one key into one spelling',
        );
      }
    }
    return values;
  };
}
