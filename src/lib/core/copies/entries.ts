import { BatchedScript } from '../../stores/redis/batched-script.js';
import { kindOf, Step } from '../../support/tracing/step.js';
import type { Reader } from '../log/reader.js';
import type { ReadSettings } from '../settings.js';
import type { Shared } from '../shared.js';
import type { Copy, Lookup } from './copy.js';
import { decodeEntry, encodeEntry } from './entry-format.js';
import { entryIdOf } from './entry-id.js';
import type { Shelf } from './memory.js';

export type EntryKeys = [entry: string, absent: string, lease: string];

/** The value is '' if Redis has none. */
type Reply = [value: string, ttlMs: number];

/**
 * A Lua function that gives the entry, or else the absent marker, together with its Redis key. A
 * Redis key that does not hold a string is treated as missing.
 */
export const CURRENT_VALUE = `
local function currentValue()
  for i = 1, 2 do
    local value = redis.pcall('GET', KEYS[i])
    if type(value) == 'string' then return value, KEYS[i] end
  end
  return ''
end`;

const LOOK_UP = new BatchedScript<Reply>(
  `
-- KEYS: entry, absent marker
${CURRENT_VALUE}
local value, key = currentValue()
return { value, key and redis.call('PTTL', key) or 0 }`,
  { pipelined: false },
);

/**
 * One cache's entries and absent markers in Redis. Redis is not trusted: it may have missed a
 * delete, or gone back to a snapshot. So every entry is checked against the log as it is read.
 */
export class Entries {
  /**
   * When this instance began the query of each entry that it stored recently. Right after it writes
   * a key, only such entries can be proved to include the write.
   */
  private readonly ownQueries: Shelf<number>;

  constructor(
    private readonly settings: ReadSettings,
    private readonly shared: Shared,
  ) {
    this.ownQueries = shared.memory.shelf({ maxItems: 1000 });
  }

  get name(): string {
    return this.settings.entriesName();
  }

  /** The braces put the three Redis keys in the same Cluster slot, so that one script can use all. */
  keysOf(id: string): EntryKeys {
    const { redis } = this.shared;
    const slot = `{${this.name}:${id}}`;
    return [
      redis.cacheKey('entry', slot),
      redis.cacheKey('absent', slot),
      redis.cacheKey('lease', slot),
    ];
  }

  lookUp(id: string, reader: Reader, trace = Step.UNWATCHED): Promise<Lookup> {
    return trace.time('redis', () => this.readAndCheck(id, reader), kindOf);
  }

  /** The text that stores the copy under the lease `token`. */
  textOf(id: string, token: string, copy: Copy): string {
    const { content, expiresAt, usableUntil, stamp, queriedAt } = copy;
    this.ownQueries.set(token, queriedAt);
    const graceMs = Math.round(usableUntil - expiresAt);
    // The first tags are those of the key, which every reader knows.
    const tags = copy.tags.slice(this.settings.tagsOf(id).length);
    return encodeEntry({ fillId: token, stamp, graceMs, content, tags });
  }

  /** Deletes the entry, the absent marker and the lease of each key. */
  async delete(keys: string[]): Promise<void> {
    // One command for each key, because a sharded Redis refuses a command that spans its slots.
    await this.shared.redis.run((client) =>
      Promise.all(keys.map((key) => client.del(this.keysOf(entryIdOf(key))))),
    );
  }

  private async readAndCheck(id: string, reader: Reader): Promise<Lookup> {
    const { clock, redis, catchUp } = this.shared;
    if (!redis.isConfigured) return { kind: 'unreachable' };
    const askedAt = clock.now();
    let value: string, ttlMs: number;
    try {
      [value, ttlMs] = await redis.evalInBatch(LOOK_UP, this.keysOf(id).slice(0, 2));
    } catch {
      return { kind: 'unreachable' };
    }
    const entry = ttlMs > 0 && decodeEntry(value);
    if (!entry) return { kind: 'miss', fillId: /^[0-9a-f]*/.exec(value)![0] };

    // The lifetime comes from the Redis key's TTL, so no two clocks are compared. It is counted
    // from before the command was sent, so that a local copy never outlives its entry.
    const usableUntil = askedAt + ttlMs;
    const copy: Copy = {
      content: entry.content,
      expiresAt: usableUntil - entry.graceMs,
      usableUntil,
      stamp: entry.stamp,
      tags: [...this.settings.tagsOf(id), ...entry.tags],
      queriedAt: this.ownQueries.peek(entry.fillId) ?? -Infinity,
    };
    const passes = await catchUp.passes(copy, reader);
    return { kind: passes ? 'current' : 'miss', copy, fillId: entry.fillId };
  }
}
