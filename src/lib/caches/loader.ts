import { safeKey } from '../support/safe-errors.js';
import { StateLog } from '../support/logs.js';
import { tryParseKey } from '../support/key-text.js';

/** Gives the values of the keys that exist, spelt as they were asked for. */
export type Load = (keys: string[]) => Promise<Map<string, unknown>>;

interface HostLoader {
  load(this: void, keys: string[]): Promise<ReadonlyMap<string | number, unknown>>;
  parseKey(this: void, raw: string): string;
}

/**
 * Wraps the app's loader, and parses the keys that it returns. Otherwise a row that is returned as
 * `Foo`, or as the number 7, would not match the key `foo` or `"7"`, which would seem absent.
 */
export function createLoader(cache: string, host: HostLoader): Load {
  const log = new StateLog('Cache');
  return async (keys) => {
    const asked = new Set(keys);
    const values = new Map<string, unknown>();
    for (const [stored, value] of await host.load(keys)) {
      // A row whose key is refused must not fail the others in its batch.
      const key = tryParseKey(host.parseKey, String(stored));
      if (key !== undefined && asked.has(key)) {
        values.set(key, value);
      } else {
        log.broken(
          `The loader of "${cache}" returned ${safeKey(String(stored))} for another key. ` +
            'Give the cache a parseKey that turns all that the database takes for one key into one spelling',
        );
      }
    }
    return values;
  };
}
