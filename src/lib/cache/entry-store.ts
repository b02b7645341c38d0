import type { RedisConnection } from '../redis/redis-connection.js';
import { Script } from '../redis/script.js';
import type { Copy } from './answer.js';
import { decodeEntry } from './entry-codec.js';

/** Lua: the entry or else the absent marker, and its key. A key of another type counts as none. */
export const CURRENT_VALUE = `
local function currentValue()
  for i = 1, 2 do
    local value = redis.pcall('GET', KEYS[i])
    if type(value) == 'string' then return value, KEYS[i] end
  end
  return ''
end`;

const LOOK_UP = new Script<[value: string, ttlMs: number]>(`
-- KEYS: entry, absent marker, lease
${CURRENT_VALUE}
local value, key = currentValue()
return { value, key and redis.call('PTTL', key) or 0 }`);

export type Lookup =
  | { kind: 'copy'; copy: Copy; epoch: string; fill: string }
  /** `fill` is what the lease compares: the hex digits, if any, that the value starts with. */
  | { kind: 'miss'; fill: string }
  | { kind: 'unreachable' };

/** One cache's entries and absent markers in Redis. Only a `Lease` stores them. */
export class EntryStore {
  constructor(
    private readonly redis: RedisConnection,
    private readonly cache: string,
  ) {}

  /** The braces put all three in one Cluster slot, so that one script may touch them. */
  keysOf(key: string): [entry: string, absent: string, lease: string] {
    const tag = `{${this.cache}:${key}}`;
    const { redis } = this;
    return [redis.key('entry', tag), redis.key('absent', tag), redis.key('lease', tag)];
  }

  /**
   * Lifetimes come from the key's TTL, so no two clocks are compared. They count from `now`, a time
   * before the question, so that a copy never outlives its entry.
   */
  async lookUp(key: string, now: number): Promise<Lookup> {
    const reply = await this.redis.eval(LOOK_UP, this.keysOf(key)).catch(() => undefined);
    if (!reply) return { kind: 'unreachable' };
    const [value, ttlMs] = reply;
    const entry = ttlMs > 0 && decodeEntry(value);
    if (!entry) return { kind: 'miss', fill: /^[0-9a-f]*/.exec(value)![0] };
    const usableUntil = now + ttlMs;
    const copy = { content: entry.content, freshUntil: usableUntil - entry.graceMs, usableUntil };
    return { kind: 'copy', copy, epoch: entry.epoch, fill: entry.fill };
  }

  /** Takes the lease too, which is what stops a load in flight from storing the old value. */
  async delete(keys: string[]): Promise<void> {
    await this.redis.run((client) => Promise.all(keys.map((key) => client.del(this.keysOf(key)))));
  }
}
