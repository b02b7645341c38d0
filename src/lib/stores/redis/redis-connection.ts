import { EventEmitter, once } from 'node:events';
import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import { CircuitState, ConsecutiveBreaker, circuitBreaker, handleType } from 'cockatiel';
import type { Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { StateLog } from '../../support/logs.js';
import { type Argument, type BatchedScript, WaitingCalls } from './batched-script.js';
import { ClusterLink } from './cluster-link.js';
import type { Link, LinkListener, RedisClient } from './link.js';
import type { RedisOptions } from './redis.options.js';
import type { Script } from './script.js';
import { SentinelLink } from './sentinel-link.js';
import { ServerLink } from './server-link.js';

/** Part of every key. Raise a version when the meaning of the values stored under it changes. */
const FORMAT_VERSIONS = { locksAndThrottles: 'v1', caches: 'v3' };
const START_WAIT_MS = 1000;

export type RedisState = 'up' | 'disconnected' | 'breaker-open';
type ScriptCommands<Reply> = Record<
  string,
  (keyCount: number, keys: string[], args: Argument[]) => Promise<Reply>
>;
type AutoPipelines = { _autoPipelines?: Map<string, Pick<RedisClient, 'defineCommand'>> };

/** All Redis commands go through this class, which gives each a deadline and a circuit breaker. */
export class RedisConnection implements OnApplicationShutdown {
  readonly timeoutMs: number;
  readonly isCluster: boolean;
  /** False if the app has given no Redis. Every command then fails, as it does while Redis is down. */
  readonly isConfigured: boolean;
  private readonly events = new EventEmitter();
  private readonly warnings = new StateLog('Redis');
  private readonly refusals = new RefusalLog();
  // Only timeouts open the breaker. Other failures cost no waiting, and on a Cluster they may
  // concern only one shard.
  private readonly breaker = circuitBreaker(handleType(DeadlineError), {
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: 250,
  });
  private readonly lastTasks: (() => Promise<void>)[] = [];
  private readonly waitingCalls = new Map<object, WaitingCalls>();
  private opened: Link | undefined;
  private closed = false;

  constructor(
    private readonly options: RedisOptions | undefined,
    private readonly keyPrefix: string,
  ) {
    this.timeoutMs = options?.timeoutMs ?? 200;
    this.isCluster = 'cluster' in Object(options);
    this.isConfigured = options !== undefined;
  }

  /** For what cannot work without Redis. It throws, and names the fix, if the app has given none. */
  require(user: string): this {
    if (this.isConfigured) return this;
    throw new Error(`${user} needs Redis. Pass \`redis: { url }\` to BreakwaterModule.forRoot.`);
  }

  /** Opened at its first use, so that a boot which fails before that leaves nothing open. */
  get link(): Link {
    this.require('This call');
    return (this.opened ??= openLink(this.options!, this.timeoutMs, {
      interrupted: () => this.events.emit('interrupt'),
      failed: (cause) => this.closed || this.warnings.broken('Redis is unreachable', cause),
      connected: () => {
        this.warnings.working('Redis is back');
        this.events.emit('connected');
      },
    }));
  }

  get client(): RedisClient {
    return this.link.client;
  }

  /** A Cluster counts as disconnected while any one of its shards is. */
  get state(): RedisState {
    if (!this.isConfigured || !this.link.connected) return 'disconnected';
    return this.breaker.state === CircuitState.Closed ? 'up' : 'breaker-open';
  }

  /** `prefix:v1:space:rest`, for locks and throttles. Each has a space of its own. */
  key(space: string, rest: string): string {
    return `${this.keyPrefix}:${FORMAT_VERSIONS.locksAndThrottles}:${space}:${rest}`;
  }

  /** `prefix:v3:space:rest`, for the keys of the caches and for the bus. */
  cacheKey(space: string, rest: string): string {
    return `${this.keyPrefix}:${FORMAT_VERSIONS.caches}:${space}:${rest}`;
  }

  /** Calls the listener before a caller can get a reply from a different server than before. */
  onInterrupt(listener: () => void): void {
    this.events.on('interrupt', listener);
  }

  run<T>(command: (client: RedisClient) => Promise<T>): Promise<T> {
    if (!this.isConfigured || this.client.status !== 'ready')
      return Promise.reject(new Error('Redis is not connected'));
    return this.breaker.execute(() =>
      withDeadline(command(this.client), this.timeoutMs, 'Redis').catch((error: unknown) => {
        if (error instanceof DeadlineError) this.link.timedOut(error);
        else this.refusals.note(error);
        throw error;
      }),
    );
  }

  /** ioredis sends a script's text again when the server has lost it. */
  eval<Reply>(script: Script<Reply>, keys: string[], args: Argument[] = []): Promise<Reply> {
    return this.run((client) => {
      if (!(script.name in client)) this.define(script);
      const commands = client as unknown as ScriptCommands<Reply>;
      return commands[script.name]!(keys.length, keys, args);
    });
  }

  /** Like `eval`. If one call fails, so do those that share its command. */
  evalInBatch<Reply>(
    script: BatchedScript<Reply>,
    keys: string[],
    args: Argument[] = [],
  ): Promise<Reply> {
    let waiting = this.waitingCalls.get(script);
    if (!waiting) {
      waiting = new WaitingCalls((...ofAll) => this.eval(script, ...ofAll), this.isCluster);
      this.waitingCalls.set(script, waiting);
    }
    return waiting.add(keys, args) as Promise<Reply>;
  }

  /**
   * Waits up to `START_WAIT_MS` for the first connection. After that, the app starts without it.
   */
  async open(): Promise<void> {
    if (!this.isConfigured || this.link.connected) return;
    const signal = AbortSignal.timeout(START_WAIT_MS);
    await once(this.events, 'connected', { signal }).catch(() => undefined);
  }

  /** Runs `task` at shutdown, while Redis can still be used. */
  beforeClose(task: () => Promise<void>): void {
    this.lastTasks.push(task);
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.allSettled(this.lastTasks.map((task) => task()));
    this.closed = true;
    await this.opened?.close();
  }

  private define({ name, lua, options: { pipelined } }: Script<unknown>): void {
    // In ioredis 5, a pipeline that is waiting to be sent does not learn of a new command, and
    // using the command there ends the process.
    const waiting = (this.client as unknown as AutoPipelines)._autoPipelines?.values() ?? [];
    for (const commander of [this.client, ...waiting]) commander.defineCommand(name, { lua });
    if (pipelined) return;
    const { options } = this.client;
    options.autoPipeliningIgnoredCommands = [...options.autoPipeliningIgnoredCommands!, name];
  }
}

function openLink(options: RedisOptions, timeoutMs: number, listener: LinkListener): Link {
  if ('cluster' in options) return new ClusterLink(options, timeoutMs, listener);
  if ('sentinels' in options) return new SentinelLink(options, timeoutMs, listener);
  return ServerLink.toUrl(options, timeoutMs, listener);
}

/**
 * A connection, not yet open, to the server that carries a sharded channel. It never reconnects,
 * because by then another server may carry the channel.
 */
export async function createSubscriber(redis: RedisConnection, channel: string): Promise<Redis> {
  const server = await redis.run(async () => redis.link.primaryOf(channel));
  if (server.status !== 'ready') throw new Error('Redis is not connected');
  const subscriber = server.duplicate({
    lazyConnect: true,
    retryStrategy: null,
    enableReadyCheck: false,
    enableAutoPipelining: false,
  });
  // A Cluster ends the subscription when the channel's slot moves, and leaves the socket open.
  return subscriber.on('moved', () => subscriber.disconnect());
}

const QUIET_MS = 60_000;

/**
 * Logs the errors that Redis replies with. Callers go on without Redis, so a missing permission or
 * a full server would otherwise go unseen. Each kind of error gets one line a minute.
 */
class RefusalLog {
  private readonly logger = new Logger('Redis');
  private readonly logged = new LRUCache<string, true>({ max: 100, ttl: QUIET_MS });

  note(error: unknown): void {
    if (!(error instanceof Error) || error.name !== 'ReplyError') return;
    // The first two words identify the kind of error. Keys and addresses come later in the message.
    const kind = error.message.split(' ', 2).join(' ').replaceAll(/\d/g, '');
    if (this.logged.has(kind)) return;
    this.logged.set(kind, true);
    this.logger.warn(`Redis refused a command: ${JSON.stringify(error.message)}`);
  }
}
