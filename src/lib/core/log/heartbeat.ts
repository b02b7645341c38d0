import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import {
  ChangeTables,
  type OutboxRow,
  type Snapshot,
} from '../../stores/database/change-tables.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';
import { SharedRun } from '../../support/one-at-a-time.js';
import { StateLog } from '../../support/logs.js';
import { isFlood, subjectsOfFlood } from './flood.js';
import { Freshness } from './freshness.js';
import { Handover } from './handover.js';
import { History } from './history.js';
import { Mover } from './mover.js';
import { PendingWrites } from './pending-writes.js';
import { Recovery } from './recovery.js';
import { BEAT_PAUSE_MS, Timing } from './timing.js';

/** How many rows one statement reads. */
interface Limits {
  log: number;
  outbox: number;
}

const LOG_ROWS = 500;
/**
 * A statement may have failed because its reply was too large. Smaller ones still make progress.
 */
const LIMITS_AFTER_FAILURE: Limits = { log: 25, outbox: 250 };
/** How long the boot waits for the `Handover`, and how often it looks. */
const BOOT_WAIT = { limitMs: 1000, pauseMs: 25 };
/** Other instances may add rows to the log just before this one signs off. */
const SIGN_OFF_TRIES = 3;

/** The database answers, but what it shows proves nothing. */
class Obstacle extends Error {}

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
  private readonly logger = new StateLog('Trust');
  // It has a log of its own, so that an outage just before it does not hide its message.
  private readonly obstacleLog = new StateLog('Trust');
  private readonly floodLog = new StateLog('Outbox');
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
  private isSigningOff = false;

  constructor(
    private readonly tables: ChangeTables,
    private readonly history: History,
    private readonly pending: PendingWrites,
    private readonly freshness: Freshness,
    private readonly mover: Mover,
    private readonly recovery: Recovery,
    private readonly handover: Handover,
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
   * Waits for the first heartbeat and the handover, so that the instance normally has trust when
   * requests arrive.
   */
  async onApplicationBootstrap(): Promise<void> {
    await this.loop.start();
    const until = this.clock.now() + BOOT_WAIT.limitMs;
    while (!this.handover.isDone && this.beats.failed === 0 && this.clock.now() < until) {
      await sleep(BOOT_WAIT.pauseMs);
      await this.beat().catch(() => undefined);
    }
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.mover.isStopping = true;
    await this.loop.stop();
    // If this fails, the next instance to start may have an empty cache. Nothing else is lost.
    this.isSigningOff = true;
    await this.signOff().catch(() => undefined);
    this.isSigningOff = false;
    await this.mover.idle();
  }

  private async signOff(): Promise<void> {
    const isSound = (): boolean => this.mysql === 'up' && this.state.trusted;
    for (let tries = 0; tries < SIGN_OFF_TRIES && isSound(); tries++) {
      await this.beat();
      await this.mover.idle();
      if (isSound() && (await this.handover.signOff())) return;
    }
  }

  private async beatOnce(): Promise<void> {
    try {
      await this.recovery.proceed();
      if (!this.handover.isDone) await this.takeOver();
      if (this.handover.isDone) await this.readChanges();
      this.beats.completed++;
    } catch (error) {
      this.beats.failed++;
      const logger = error instanceof Obstacle ? this.obstacleLog : this.logger;
      if (!this.freshness.trustedEpoch) logger.broken('The cache is not trusted', error);
      throw error;
    }
  }

  private async takeOver(): Promise<void> {
    this.history.makeStampsPrivate();
    await this.readToEndOfLog(this.limits);
    await this.handover.proceed();
  }

  private async readChanges(): Promise<void> {
    const began = this.clock.now();
    const { limits } = this;
    const page = await this.readToEndOfLog(limits);
    this.history.shareStamps();
    const oldestMs = Math.max(0, ...page.outbox.map(({ ageMs }) => ageMs));
    this.outboxLagMs = Math.max(0, oldestMs - this.timing.secondDeleteDelayMs);

    const { outbox, flooded } = isFlood(page.outbox, limits.outbox)
      ? await this.readAroundFlood(page, limits)
      : { outbox: page.outbox, flooded: undefined };
    this.mover.besideFlood = flooded ? outbox : [];
    const isLost = this.pending.follow(outbox, began, flooded) === 'lost-a-write';
    if (isLost && !this.recovery.isRunning) this.wentBack('a committed write is gone');
    // Only now, because an instance that starts takes a new log row as proof that nothing is lost.
    if (!flooded) this.mover.consider(outbox, page.log.at(-1)!);

    if (this.recovery.isRunning) return;
    this.freshness.extendTrust(began);
    // Its own `STOPPED` row will be the answer. Another row could end up after everybody's.
    if (!this.isSigningOff) this.handover.answer();
    for (const each of [this.logger, this.obstacleLog]) each.working('The cache is trusted again');
    if (!flooded) this.floodLog.working('The flood of writes is over');
  }

  /** Reads the outbox again, and leaves out more subjects until the rest can be followed. */
  private async readAroundFlood(
    page: Snapshot,
    limits: Limits,
  ): Promise<{ outbox: OutboxRow[]; flooded: Set<string> }> {
    // This comes first, so that even a flood that is too large to read around gets smaller.
    this.mover.hurry(page.outbox, page.log.at(-1)!);
    const tooMany = new Error(`the outbox has ${page.outbox.length} rows or more`);
    // So few rows are no flood. The next beat reads a whole page again.
    if (limits === LIMITS_AFTER_FAILURE) throw tooMany;

    const flooded = new Set(this.pending.flooded ?? subjectsOfFlood(page.outbox));
    for (;;) {
      const { outbox } = await this.readToEndOfLog(limits, flooded);
      if (!isFlood(outbox, limits.outbox)) {
        const names = [...flooded].join(', ');
        this.floodLog.broken(`A flood of writes keeps what depends on ${names} uncached`, tooMany);
        return { outbox, flooded };
      }
      const more = subjectsOfFlood(outbox, flooded);
      if (more.length === 0) throw tooMany;
      for (const subject of more) flooded.add(subject);
    }
  }

  private get limits(): Limits {
    if (this.mysql === 'down') return LIMITS_AFTER_FAILURE;
    return { log: LOG_ROWS, outbox: this.tables.pageRows };
  }

  /** Only the last page shows the outbox and the end of the log at the same moment. */
  private async readToEndOfLog(limits: Limits, except?: Set<string>): Promise<Snapshot> {
    for (;;) {
      const snapshot = await this.readPage(limits, except);
      const { epoch, log, server, obstacle } = snapshot;
      // This comes first, because a replica that lags, or a hidden table, looks like a restore.
      if (obstacle) this.standAside(obstacle, server);
      if (epoch === undefined) this.wentBack('breakwater_epoch was emptied');
      const contradiction = this.history.contradiction(epoch, log);
      if (contradiction) this.wentBack(contradiction);
      if (await this.recovery.followServer(server, epoch)) continue;
      this.history.follow(epoch, log);
      if (log.length < limits.log) return snapshot;
    }
  }

  private async readPage(limits: Limits, except?: Set<string>): Promise<Snapshot> {
    try {
      const { position } = this.history.stamp;
      const snapshot = await this.tables.snapshot(position, limits.log, limits.outbox, except);
      this.mysql = 'up';
      return snapshot;
    } catch (error) {
      // Reading around a flood can run out of time on a healthy server.
      if (!except) this.mysql = 'down';
      throw error;
    }
  }

  private standAside(obstacle: string, server: string): never {
    this.recovery.passServer(server);
    this.freshness.endTrust();
    this.history.makeStampsPrivate();
    throw new Obstacle(obstacle);
  }

  private wentBack(evidence: string): never {
    this.recovery.start(evidence);
    throw new Error('the database went back in time');
  }
}
