import type { RedisConnection } from '../../stores/redis/redis-connection.js';
import { Script } from '../../stores/redis/script.js';
import { CURRENT_VALUE, entryKeys } from './entry-keys.js';

/**
 * A script is sent once this many keys are waiting. The number is small, so that Redis can run one
 * script while this process collects the keys for the next.
 */
const ENOUGH_KEYS = 16;

/** The value is '' if Redis has none. */
export type Held = [value: string, ttlMs: number];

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

interface Question {
  key: string;
  answer: (held?: Held) => void;
}

/** Reads one cache's values from Redis. Keys that are asked for together share one script. */
export class EntryReader {
  private readonly asked: Question[] = [];
  /** One script cannot read keys of different Cluster slots. */
  private oneByOne: boolean;

  constructor(
    private readonly redis: RedisConnection,
    readonly name: () => string,
  ) {
    this.oneByOne = redis.isCluster;
  }

  /** Gives nothing if Redis does not answer. */
  read(key: string): Promise<Held | undefined> {
    return new Promise((answer) => {
      if (this.oneByOne) return void this.send([{ key, answer }]);
      const count = this.asked.push({ key, answer });
      const sendAll = (): void => void this.send(this.asked.splice(0));
      if (count === 1) setImmediate(sendAll);
      // Wait one tick, so that the remaining keys of a `getMany` join the same script.
      else if (count === ENOUGH_KEYS) process.nextTick(sendAll);
    });
  }

  private async send(questions: Question[]): Promise<void> {
    if (questions.length === 0) return;
    const keys = questions.flatMap(({ key }) =>
      entryKeys(this.redis, this.name(), key).slice(0, 2),
    );
    try {
      const replies = await this.redis.eval(LOOK_UP, keys);
      questions.forEach(({ answer }, index) => answer(replies[index]));
    } catch (error) {
      // Some hosted Redis services look like a single server, but are a Cluster internally.
      const hasSlots = questions.length > 1 && /^(ERR )?CROSSSLOT/.test((error as Error).message);
      this.oneByOne ||= hasSlots;
      for (const question of questions) {
        if (hasSlots) void this.send([question]);
        else question.answer();
      }
    }
  }
}
