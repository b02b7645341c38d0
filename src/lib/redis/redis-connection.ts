import { EventEmitter, once } from 'node:events';
import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import { CircuitState, ConsecutiveBreaker, circuitBreaker, handleWhen } from 'cockatiel';
import { Cluster, ReplyError } from 'ioredis';
import { DeadlineError, withDeadline } from '../support/deadline.js';
import { StateLog } from '../support/state-log.js';
import { createClient, type RedisClient } from './create-client.js';
import type { RedisOptions } from './redis.options.js';
import type { Script } from './script.js';

/** Part of every key. Raise it when the meaning of a stored value changes. */
const FORMAT_VERSION = 'v1';
const START_WAIT_MS = 1000;

export type RedisState = 'up' | 'disconnected' | 'breaker-open';
type Argument = string | number;
type ScriptCommands<Reply> = Record<string, (...args: Argument[]) => Promise<Reply>>;

/** The one way to Redis: every command has a deadline and passes a circuit breaker. */
export class RedisConnection implements OnModuleInit, OnApplicationShutdown {
  readonly client: RedisClient;
  readonly timeoutMs: number;
  private readonly events = new EventEmitter();
  private readonly log = new StateLog('Redis');
  // An error reply, such as "out of memory", comes from a server that is alive.
  private readonly breaker = circuitBreaker(
    handleWhen((error) => !(error instanceof ReplyError)),
    { breaker: new ConsecutiveBreaker(5), halfOpenAfter: 250 },
  );

  constructor(
    options: RedisOptions,
    private readonly keyPrefix: string,
  ) {
    this.timeoutMs = options.timeoutMs ?? 200;
    this.client = createClient(options);
    this.client.on('ready', () => this.log.working('Redis is back'));
    this.client.on('error', (error: Error) => this.log.broken('Redis is unreachable', error));
    this.client.on('close', () => this.events.emit('interrupt'));
  }

  get state(): RedisState {
    if (this.client.status !== 'ready') return 'disconnected';
    return this.breaker.state === CircuitState.Closed ? 'up' : 'breaker-open';
  }

  /** `prefix:v1:space:rest`. Each part of the library has a space of its own. */
  key(space: string, rest: string): string {
    return `${this.keyPrefix}:${FORMAT_VERSION}:${space}:${rest}`;
  }

  /** Calls back whenever the next command may reach another server than the last one did. */
  onInterrupt(listener: () => void): void {
    this.events.on('interrupt', listener);
  }

  run<T>(command: (client: RedisClient) => Promise<T>): Promise<T> {
    if (this.client.status !== 'ready') return Promise.reject(new Error('Redis is not connected'));
    return this.breaker.execute(() =>
      withDeadline(command(this.client), this.timeoutMs, 'Redis').catch((error: unknown) => {
        if (error instanceof DeadlineError) this.drop(error);
        throw error;
      }),
    );
  }

  /** ioredis sends a script's text again when the server has lost it. */
  eval<Reply>(script: Script<Reply>, keys: string[], args: Argument[] = []): Promise<Reply> {
    if (!(script.name in this.client)) this.client.defineCommand(script.name, { lua: script.lua });
    const commands = this.client as unknown as ScriptCommands<Reply>;
    return this.run(() => commands[script.name]!(keys.length, ...keys, ...args));
  }

  /** A timeout leaves a silently dead socket open, and every later command would wait on it. */
  drop(cause: Error): void {
    if (this.client.status !== 'ready') return;
    this.log.broken('Redis stopped answering', cause);
    this.events.emit('interrupt');
    if (this.client instanceof Cluster) this.client.disconnect(true);
    else this.client.stream.destroy();
  }

  /** Waits a moment for the first connection, but starts without it. */
  async onModuleInit(): Promise<void> {
    if (this.client.status === 'ready') return;
    const signal = AbortSignal.timeout(START_WAIT_MS);
    await once(this.client, 'ready', { signal }).catch(() => undefined);
  }

  onApplicationShutdown(): void {
    this.client.disconnect();
  }
}
