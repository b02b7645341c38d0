import type { RedisConnection } from '../../redis/redis-connection.js';
import type { Script } from '../../redis/script.js';
import { ADD, LACKS, STATUS } from './bloom-filter.scripts.js';

export interface FilterStatus {
  backend: string;
  /** The last key that its build saw, or '' if there were none. */
  last: string;
  count: number;
  capacity: number;
  ageMs: number;
}

export type Verdict = { kind: 'maybe' } | { kind: 'not-added'; last: string };

/** One cache's Bloom filter in Redis. It says "no" only when it is whole and of the epoch. */
export class BloomFilter {
  private readonly keys: string[];

  constructor(
    private readonly redis: RedisConnection,
    cache: string,
  ) {
    const parts = ['live', 'live-info', 'next', 'next-info'];
    this.keys = parts.map((part) => redis.key('filter', `{${cache}}:${part}`));
  }

  async ask(key: string, epoch: string): Promise<Verdict> {
    const last = await this.eval(LACKS, [epoch, key]).catch(() => null);
    return last === null ? { kind: 'maybe' } : { kind: 'not-added', last };
  }

  /** Adds to the live filter and to one being built, in one step, so no swap can fall between. */
  async add(keys: string[]): Promise<void> {
    await this.eval(ADD, keys);
  }

  async status(epoch: string): Promise<FilterStatus | undefined> {
    const reply = await this.eval(STATUS, [epoch]);
    if (!reply) return undefined;
    const [backend, last, count, capacity, ageMs] = reply;
    return { backend, last, count, capacity, ageMs };
  }

  /** Only a server that answers can be found wanting: the service starts with Redis down. */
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
