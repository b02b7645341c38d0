import { EventEmitter } from 'node:events';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import type { Redis } from 'ioredis';
import type { Change } from '../log/tags.js';
import { createSubscriber, RedisConnection } from '../../stores/redis/redis-connection.js';
import { withDeadline } from '../../support/deadline.js';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/logs.js';

const RENEW_PAUSE_MS = 250;
const SUBSCRIBE_DEADLINE_MS = 1000;

export interface Invalidation extends Change {
  /** The names of the entries that the sender has deleted from Redis. */
  deleted?: string[];
}

/**
 * Carries invalidations to every instance's local cache, so that a write shows within milliseconds.
 * Pub/Sub drops messages without notice. That only delays a write, since it is in the log as well.
 */
@Injectable()
export class Bus implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly channel: string;
  private readonly events = new EventEmitter();
  private readonly logger = new StateLog('Bus');
  private readonly loop = new Loop(
    RENEW_PAUSE_MS,
    () => this.subscribe(),
    (error) => this.failed(error),
  );
  private subscriber: Redis | undefined;

  constructor(private readonly redis: RedisConnection) {
    this.channel = redis.cacheKey('bus', 'invalidations');
    redis.onInterrupt(() => this.close());
  }

  onChange(listener: (change: Invalidation) => void): void {
    this.events.on('change', listener);
  }

  async publish(change: Invalidation): Promise<void> {
    await this.redis.run((client) => client.spublish(this.channel, JSON.stringify(change)));
  }

  async onApplicationBootstrap(): Promise<void> {
    if (this.redis.isConfigured) await this.loop.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.loop.stop();
    this.close();
  }

  /** Runs repeatedly. Subscribing again has no effect, but it detects a dead connection. */
  private async subscribe(): Promise<void> {
    const subscriber = (this.subscriber ??= await this.open());
    const connected = subscriber.status === 'wait' ? subscriber.connect() : Promise.resolve();
    const subscribed = connected.then(() => subscriber.ssubscribe(this.channel));
    await withDeadline(subscribed, SUBSCRIBE_DEADLINE_MS, 'Subscribing');
    this.logger.working('Invalidations arrive again');
  }

  private async open(): Promise<Redis> {
    const subscriber = await createSubscriber(this.redis, this.channel);
    subscriber.on('smessage', (_channel: string, message: string) => this.receive(message));
    subscriber.on('close', () => subscriber === this.subscriber && this.close());
    // The error can be ignored here: the next `subscribe` fails too, and logs it.
    return subscriber.on('error', () => undefined);
  }

  private receive(message: string): void {
    try {
      this.events.emit('change', JSON.parse(message));
    } catch {
      // A message that we cannot read is like one that was dropped.
    }
  }

  private failed(error: unknown): void {
    this.close();
    // If Redis is down, `RedisConnection` has logged that already.
    if (this.redis.state !== 'up') return;
    this.logger.broken("Other instances' writes show only through the log", error);
  }

  private close(): void {
    const { subscriber } = this;
    this.subscriber = undefined;
    subscriber?.disconnect();
  }
}
