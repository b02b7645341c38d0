import { commonSpelling } from '../log/spellings.js';
import { decodeStamp, encodeStamp, type Stamp } from '../log/stamp.js';
import type { RedisConnection } from '../../stores/redis/redis-connection.js';
import type { Script } from '../../stores/redis/script.js';
import { ADD, ADVANCE, LACKS, STATUS } from './filter-store.scripts.js';

export interface FilterStatus {
  /** The filter holds every key that the log names up to this stamp. */
  stamp: Stamp;
  backend: string;
  /** The last key that its build saw, or '' if there were none. */
  last: string;
  count: number;
  capacity: number;
  ageMs: number;
}

export type FilterAnswer = { kind: 'maybe' } | { kind: 'not-added'; stamp: Stamp; last: string };

/** A filter holds common spellings. Otherwise it would hide the row `Ann` from a request for `ann`. */
export function asFiltered(keys: string[]): string[] {
  return keys.map((key) => commonSpelling(key) ?? key);
}

/** One cache's Bloom filter in Redis. If the filter is missing or damaged, it answers "maybe". */
export class FilterStore {
  private readonly keys: string[];

  constructor(
    private readonly redis: RedisConnection,
    cache: string,
  ) {
    const parts = ['live', 'live-info', 'next', 'next-info'];
    this.keys = parts.map((part) => redis.cacheKey('filter', `{${cache}}:${part}`));
  }

  get isReachable(): boolean {
    return this.redis.client.status === 'ready';
  }

  async ask(key: string): Promise<FilterAnswer> {
    const [text = '', last = ''] =
      (await this.eval(LACKS, asFiltered([key])).catch(() => null)) ?? [];
    const stamp = decodeStamp(text);
    return stamp ? { kind: 'not-added', stamp, last } : { kind: 'maybe' };
  }

  /**
   * Adds the keys to the live filter and to any filter being built. One script does both, so the
   * filters cannot be swapped between the two additions.
   */
  async add(keys: string[]): Promise<void> {
    await this.eval(ADD, asFiltered(keys));
  }

  /** Adds the keys and moves the stamp. False if the stamp is not `from` any more. */
  async advance(from: Stamp, to: Stamp, keys: string[]): Promise<boolean> {
    const args = [encodeStamp(from), encodeStamp(to), ...asFiltered(keys)];
    return (await this.eval(ADVANCE, args)) === 1;
  }

  async status(): Promise<FilterStatus | undefined> {
    const [text = '', backend, last, count, capacity, ageMs] = (await this.eval(STATUS, [])) ?? [];
    const stamp = decodeStamp(text);
    return stamp && ({ stamp, backend, last, count, capacity, ageMs } as FilterStatus);
  }

  /**
   * Throws if Redis says that it has no `BF.*` commands. Other errors are ignored, because the app
   * must be able to start while Redis is down.
   */
  async requireBloomCommands(): Promise<void> {
    const probe = `${this.keys[0]}:probe`;
    await this.redis
      .run((client) => client.call('BF.EXISTS', probe, ''))
      .catch((cause: Error) => {
        if (!cause.message.startsWith('ERR unknown command')) return;
        throw new Error(
          'The "redis-bloom" filter needs the BF.* commands, and this Redis has none. ' +
            'Load the Bloom module (the redis:8 image does), or choose the "bitmap" filter.',
          { cause },
        );
      });
  }

  eval<Reply>(script: Script<Reply>, args: (string | number)[]): Promise<Reply> {
    return this.redis.eval(script, this.keys, args);
  }
}
