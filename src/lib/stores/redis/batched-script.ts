// A command costs this process several times as much as one more key in it. So the calls of a
// script that arrive together are sent as one command, which runs the script once for each.
import { Script } from './script.js';

/**
 * With this many calls, a command does not wait for the end of the event loop's turn. The number is
 * small, so that Redis can run one command while this process collects the calls for the next.
 */
const ENOUGH_CALLS = 16;
/** Redis serves nobody else while it runs a command, so large values must not pile up in one. */
const ENOUGH_CHARACTERS = 256 * 1024;

export type Argument = string | number;

/** Write `lua` as for one call. All its calls must have equally many keys, and arguments. */
export class BatchedScript<Reply> extends Script<Reply[]> {
  constructor(lua: string, options?: Script<Reply>['options']) {
    super(
      `
local function once(KEYS, ARGV) ${lua}
end
local function share(list, each, call) return { unpack(list, (call - 1) * each + 1, call * each) } end
local calls, replies = tonumber(ARGV[#ARGV]), {}
for call = 1, calls do
  replies[call] = once(share(KEYS, #KEYS / calls, call), share(ARGV, (#ARGV - 1) / calls, call))
end
return replies`,
      options,
    );
  }
}

interface Call {
  keys: string[];
  args: Argument[];
  resolve(reply: unknown): void;
  reject(error: unknown): void;
}

/** The calls of one script that have not been sent yet. */
export class WaitingCalls {
  private readonly calls: Call[] = [];
  private characters = 0;

  /** `hasShards` means that one command cannot hold the keys of different Cluster slots. */
  constructor(
    private readonly run: (keys: string[], args: Argument[]) => Promise<unknown[]>,
    private hasShards: boolean,
  ) {}

  add(keys: string[], args: Argument[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const count = this.calls.push({ keys, args, resolve, reject });
      for (const arg of args) if (typeof arg === 'string') this.characters += arg.length;
      if (this.hasShards || this.characters >= ENOUGH_CHARACTERS) this.sendAll();
      else if (count === 1) setImmediate(this.sendAll);
      // Wait one tick, so that the remaining keys of a `getMany` join the same command.
      else if (count === ENOUGH_CALLS) process.nextTick(this.sendAll);
    });
  }

  private readonly sendAll = (): void => {
    this.characters = 0;
    if (this.calls.length > 0) void this.send(this.calls.splice(0));
  };

  private async send(calls: Call[]): Promise<void> {
    const [keys, args]: [string[], Argument[]] = [[], []];
    for (const call of calls) {
      keys.push(...call.keys);
      args.push(...call.args);
    }
    try {
      const replies = await this.run(keys, [...args, calls.length]);
      calls.forEach((call, index) => call.resolve(replies[index]));
    } catch (error) {
      // Some hosted Redis services look like a single server, but are a Cluster internally.
      const hasSlots = calls.length > 1 && /^(ERR )?CROSSSLOT/.test((error as Error).message);
      this.hasShards ||= hasSlots;
      for (const call of calls) {
        if (hasSlots) void this.send([call]);
        else call.reject(error);
      }
    }
  }
}
