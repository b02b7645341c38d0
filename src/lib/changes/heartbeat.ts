import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Clock } from '../support/clock.js';
import { Loop } from '../support/loop.js';
import { StateLog } from '../support/state-log.js';
import { Bus } from '../cache/bus.js';
import { Epoch, type EpochRecord } from './epoch.js';
import { Invalidator } from '../cache/invalidator.js';
import { Outbox, type OutboxSnapshot } from './outbox.js';
import { BEAT_PAUSE_MS } from './timing.js';
import { Trust } from './trust.js';

export interface HeartbeatState {
  trusted: boolean;
  epoch: string | undefined;
  mysql: 'up' | 'down';
  beats: { completed: number; failed: number };
  epochsMinted: number;
  /** How long the oldest outbox row has been due, as of the last beat. */
  outboxLagMs: number;
}

/**
 * Proves, about five times a second, that this instance has been told of every write. The same
 * beat is the outbox relay: every instance runs it, with no leader, since deletes can be repeated.
 */
@Injectable()
export class Heartbeat implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly log = new StateLog('Trust');
  private readonly loop = new Loop(
    BEAT_PAUSE_MS,
    () => this.beat(),
    (error) => this.failed(error),
  );
  private readonly beats = { completed: 0, failed: 0 };
  private gaps = 0;
  private mysql: HeartbeatState['mysql'] = 'up';
  private outboxLagMs = 0;

  constructor(
    private readonly clock: Clock,
    private readonly trust: Trust,
    private readonly outbox: Outbox,
    private readonly epoch: Epoch,
    private readonly invalidator: Invalidator,
    private readonly bus: Bus,
  ) {
    bus.onGap(() => {
      this.gaps++;
      trust.revoke();
    });
  }

  get state(): HeartbeatState {
    const epoch = this.trust.current()?.epoch;
    const { mysql, outboxLagMs } = this;
    const counts = { beats: { ...this.beats }, epochsMinted: this.epoch.minted };
    return { trusted: epoch !== undefined, epoch, mysql, outboxLagMs, ...counts };
  }

  /** The first requests should find trust in place, unless a store is down. */
  onApplicationBootstrap(): Promise<void> {
    return this.loop.start();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.loop.stop();
  }

  private async beat(): Promise<void> {
    const began = this.clock.now();
    const gaps = this.gaps;
    const { epoch, due } = await this.readOutbox();
    if (due.kind === 'too-many') return this.skipBacklog(epoch);

    await this.bus.subscribe();
    if (!(await this.epoch.stands(epoch))) return this.startEpoch(epoch);
    if (due.ids.length > 0) {
      await this.invalidator.invalidate(due.changes);
      // The deletes count only if they reached the Redis that we checked.
      if (!(await this.epoch.stands(epoch))) throw new Error('Redis changed during the beat');
    }
    // Rows that we did not see were retired by others, who published them before this ping.
    await this.bus.ping();
    if (this.gaps !== gaps) throw new Error('the link to Redis broke during the beat');

    this.trust.extend(epoch.token, began);
    this.beats.completed++;
    this.log.working('The cache is trusted again');
    await this.outbox.retire(due.ids, epoch.token);
  }

  private async readOutbox(): Promise<OutboxSnapshot> {
    try {
      const snapshot = await this.outbox.snapshot();
      this.mysql = 'up';
      if (snapshot.due.kind === 'rows') this.outboxLagMs = snapshot.due.lagMs;
      return snapshot;
    } catch (error) {
      this.mysql = 'down';
      throw error;
    }
  }

  /** Beats again at once, so that a start or a failover costs no pause without trust. */
  private async startEpoch(previous: EpochRecord): Promise<void> {
    this.trust.revoke();
    if (!this.epoch.mayMint) throw new Error('this Redis is not the one that the epoch names');
    await this.epoch.mint(previous);
    await this.beat();
  }

  /** Ending the epoch ends every entry at once, so the rows need no deletes, and no Redis. */
  private async skipBacklog(epoch: EpochRecord): Promise<never> {
    this.trust.revoke();
    const ended = await this.epoch.end(epoch);
    await this.outbox.retire(await this.outbox.backlog(), ended);
    throw new Error('the outbox is too far behind');
  }

  private failed(error: unknown): void {
    this.beats.failed++;
    if (!this.trust.current()) this.log.broken('The cache is not trusted', error);
  }
}
