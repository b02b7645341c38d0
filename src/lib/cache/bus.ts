import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Redis } from 'ioredis';
import { createSubscriber } from '../redis/create-subscriber.js';
import { RedisConnection } from '../redis/redis-connection.js';
import { withDeadline } from '../support/deadline.js';
import type { Change } from '../changes/change.js';

const PING = 'ping ';
const SUBSCRIBE_DEADLINE_MS = 1000;

/**
 * Carries invalidations to every instance's local cache. Pub/Sub drops messages without a word,
 * but it keeps their order: when our own ping comes back, all that was sent before it has arrived.
 * The channel is a sharded one because a Cluster keeps that order only within a shard.
 */
@Injectable()
export class Bus implements OnApplicationShutdown {
  private readonly channel: string;
  private readonly events = new EventEmitter();
  private subscriber: Redis | undefined;

  constructor(private readonly redis: RedisConnection) {
    this.channel = redis.key('bus', 'invalidations');
    redis.onInterrupt(() => this.close());
  }

  onChange(listener: (change: Change) => void): void {
    this.events.on('change', listener);
  }

  /** Calls back when a message may have been missed. */
  onGap(listener: () => void): void {
    this.events.on('gap', listener);
  }

  async publish(change: Change): Promise<void> {
    await this.send(JSON.stringify(change));
  }

  async subscribe(): Promise<void> {
    if (this.subscriber) return;
    const subscriber = await createSubscriber(this.redis, this.channel);
    this.subscriber = subscriber;
    subscriber.on('smessage', (_channel: string, message: string) => this.receive(message));
    // The next beat reports the failure, and opens another.
    subscriber.on('error', () => undefined);
    subscriber.on('close', () => subscriber === this.subscriber && this.close());
    const subscribed = subscriber.connect().then(() => subscriber.ssubscribe(this.channel));
    await this.closeUnless(withDeadline(subscribed, SUBSCRIBE_DEADLINE_MS, 'Subscribing'));
  }

  async ping(): Promise<void> {
    const ping = PING + randomUUID();
    const echo = new Promise((resolve) => this.events.once(ping, resolve));
    try {
      await this.send(ping);
      await this.closeUnless(withDeadline(echo, this.redis.timeoutMs, 'The ping on the bus'));
    } finally {
      this.events.removeAllListeners(ping);
    }
  }

  onApplicationShutdown(): void {
    this.close();
  }

  private send(message: string): Promise<unknown> {
    return this.redis.run((client) => client.spublish(this.channel, message));
  }

  private receive(message: string): void {
    if (message.startsWith(PING)) return void this.events.emit(message);
    try {
      this.events.emit('change', JSON.parse(message));
    } catch {
      // A message that we cannot read is one that we missed.
      this.events.emit('gap');
    }
  }

  private async closeUnless(step: Promise<unknown>): Promise<void> {
    try {
      await step;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  private close(): void {
    const { subscriber } = this;
    this.subscriber = undefined;
    subscriber?.disconnect();
    this.events.emit('gap');
  }
}
