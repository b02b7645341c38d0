import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { ChangeTables, type Snapshot } from '../database/change-tables.js';
import { Clock } from '../support/clock.js';
import { Loop } from '../support/loop.js';
import { SharedRun } from '../support/shared-run.js';
import { StateLog } from '../support/state-log.js';
import { Freshness } from './freshness.js';
import { History } from './history.js';
import { Mover } from './mover.js';
import { PendingWrites } from './pending-writes.js';
import { Recovery } from './recovery.js';
import { BEAT_PAUSE_MS, Timing } from './timing.js';

/** How many rows one statement reads. */
const LIMITS = { log: 500, outbox: 5000 };
/**
 * A statement may have failed because its reply was too large. Smaller ones still make progress.
 */
const LIMITS_AFTER_FAILURE = { log: 25, outbox: 250 };

export interface HeartbeatState {
  trusted: boolean;
  epoch: string | undefined;
  mysql: 'up' | 'down';
  beats: { completed: number; failed: number };
  /** Times that this instance found the database gone back in time, and started a new epoch. */
  epochsMinted: number;
  /** How long the oldest outbox row has been due for the log, as of the last beat. */
  outboxLagMs: number;
  /** The newest position in the log that this instance has read. */
  position: number;
  /** Rows in the outbox, as of the last beat. */
  pendingWrites: number;
}

/**
 * Five times a second, notes the time and then reads the outbox, the log and the epoch. A recorded
 * write is always in the outbox or in the log, so the instance then knows of every write that
 * committed before the noted time. It needs no Redis, and normally no write.
 */
@Injectable()
export class Heartbeat implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly log = new StateLog('Trust');
  private readonly shared = new SharedRun(() => this.beatOnce());
  // A beat reports its own failure.
  private readonly loop = new Loop(
    BEAT_PAUSE_MS,
    () => this.beat(),
    () => undefined,
  );
  private readonly beats = { completed: 0, failed: 0 };
  private mysql: HeartbeatState['mysql'] = 'up';
  private outboxLagMs = 0;

  constructor(
    private readonly tables: ChangeTables,
    private readonly history: History,
    private readonly pending: PendingWrites,
    private readonly freshness: Freshness,
    private readonly mover: Mover,
    private readonly recovery: Recovery,
    private readonly timing: Timing,
    private readonly clock: Clock,
  ) {}

  get state(): HeartbeatState {
    const epoch = this.freshness.trustedEpoch;
    return {
      trusted: epoch !== undefined,
      epoch,
      mysql: this.mysql,
      beats: { ...this.beats },
      epochsMinted: this.recovery.count,
      outboxLagMs: this.outboxLagMs,
      position: this.history.stamp.position,
      pendingWrites: this.pending.size,
    };
  }

  /** Resolves after a beat that began after this call. Callers that wait together share it. */
  beat(): Promise<void> {
    return this.shared.run();
  }

  /**
   * Waits for the first heartbeat, so that the instance has trust when requests arrive, unless the
   * database is down.
   */
  onApplicationBootstrap(): Promise<void> {
    return this.loop.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.loop.stop();
    await this.mover.idle();
  }

  private async beatOnce(): Promise<void> {
    try {
      await this.recovery.proceed();
      await this.readChanges();
      this.beats.completed++;
    } catch (error) {
      this.beats.failed++;
      if (!this.freshness.trustedEpoch) this.log.broken('The cache is not trusted', error);
      throw error;
    }
  }

  private async readChanges(): Promise<void> {
    const began = this.clock.now();
    const limits = this.mysql === 'up' ? LIMITS : LIMITS_AFTER_FAILURE;
    const { outbox, log } = await this.readToEndOfLog(limits);
    const oldestMs = Math.max(0, ...outbox.map(({ ageMs }) => ageMs));
    this.outboxLagMs = Math.max(0, oldestMs - this.timing.secondDeleteDelayMs);

    const overflowing = outbox.length === limits.outbox;
    this.mover.consider(outbox, log.at(-1)!, overflowing);
    if (overflowing) throw new Error(`the outbox has ${limits.outbox} rows or more`);

    const outcome = this.pending.follow(outbox, began);
    if (this.recovery.isRunning) return;
    if (outcome === 'lost-a-write') this.wentBack('a committed write is gone');
    this.freshness.extendTrust(began);
    this.log.working('The cache is trusted again');
  }

  /** Only the last page shows the outbox and the end of the log at the same moment. */
  private async readToEndOfLog(limits: typeof LIMITS): Promise<Snapshot> {
    for (;;) {
      const snapshot = await this.readPage(limits);
      const { epoch, log } = snapshot;
      if (epoch === undefined) this.wentBack('there is no epoch');
      const contradiction = this.history.contradiction(epoch, log);
      if (contradiction) this.wentBack(contradiction);
      this.history.follow(epoch, log);
      if (log.length < limits.log) return snapshot;
    }
  }

  private async readPage(limits: typeof LIMITS): Promise<Snapshot> {
    try {
      const { position } = this.history.stamp;
      const snapshot = await this.tables.snapshot(position, limits.log, limits.outbox);
      this.mysql = 'up';
      return snapshot;
    } catch (error) {
      this.mysql = 'down';
      throw error;
    }
  }

  private wentBack(evidence: string): never {
    this.recovery.start(evidence);
    throw new Error('the database went back in time');
  }
}
