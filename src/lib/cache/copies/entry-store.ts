import type { RedisConnection } from '../../redis/redis-connection.js';
import { Script } from '../../redis/script.js';
import type { Copy } from './answer.js';
import { decodeEntry } from './entry-codec.js';

/** Few, so that Redis works on one script while we gather the keys of the next. */
const ENOUGH_KEYS = 16;

/** Lua: the entry or else the absent marker, and its key. A key of another type counts as none. */
export const CURRENT_VALUE = `
local function currentValue(entryAt)
  for i = entryAt, entryAt + 1 do
    local value = redis.pcall('GET', KEYS[i])
    if type(value) == 'string' then return value, KEYS[i] end
  end
  return ''
end`;

type Held = [value: string, ttlMs: number];

const LOOK_UP = new Script<Held[]>(
  `
-- KEYS: an entry and its absent marker, the next entry and its marker, ...
${CURRENT_VALUE}
local held = {}
for entryAt = 1, #KEYS, 2 do
  local value, key = currentValue(entryAt)
  held[#held + 1] = { value, key and redis.call('PTTL', key) or 0 }
end
return held`,
  { pipelined: false },
);

export type Lookup =
  | { kind: 'copy'; copy: Copy; epoch: string; fill: string }
  /** `fill` is what the lease compares: the hex digits, if any, that the value starts with. */
  | { kind: 'miss'; fill: string }
  | { kind: 'unreachable' };

/** One cache's entries and absent markers in Redis. Only a `Lease` stores them. */
export class EntryStore {
  private readonly asked: { key: string; answer: (held?: Held) => void }[] = [];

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
    const reply = await this.ask(key);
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

  /** Lookups that arrive together share a script, except on a Cluster, where their slots differ. */
  private ask(key: string): Promise<Held | undefined> {
    return new Promise((answer) => {
      const count = this.asked.push({ key, answer });
      if (this.redis.isCluster) void this.send();
      else if (count === 1) setImmediate(() => void this.send());
      // Not at once: the rest of a `getMany` is about to ask.
      else if (count === ENOUGH_KEYS) process.nextTick(() => void this.send());
    });
  }

  private async send(): Promise<void> {
    const asked = this.asked.splice(0);
    if (asked.length === 0) return;
    const keys = asked.flatMap(({ key }) => this.keysOf(key).slice(0, 2));
    const replies = await this.redis.eval(LOOK_UP, keys).catch((): Held[] => []);
    asked.forEach(({ answer }, index) => answer(replies[index]));
  }
}
