import { Injectable, Logger } from '@nestjs/common';
import { ChangeTables } from '../../stores/database/change-tables.js';
import { Clock } from '../../support/clock.js';
import { Freshness } from './freshness.js';
import { History } from './history.js';
import { PendingWrites } from './pending-writes.js';

const SETTLE_MS = 5000;
/** Differs from what any server calls itself. */
const NO_SERVER = '(none)';

/**
 * What an instance does when the database has gone back in time, as after a restore. Any copy may
 * then hold a write that is lost. Other instances may not have noticed, and only a new epoch makes
 * them drop their copies.
 *
 * A dump is restored one table after another, so the log can be back before the cached rows are:
 *
 *     restore:  log ................................ products
 *     instance:     notice, new epoch, load a lost row ......... second epoch
 *
 * So the instance goes without trust for a few seconds, and then starts a second epoch.
 */
@Injectable()
export class Recovery {
  /** How many times this instance has found that the database went back in time. */
  count = 0;
  private running: { endsAt: number; announced: boolean } | undefined;
  private server: string | undefined;

  constructor(
    private readonly tables: ChangeTables,
    private readonly history: History,
    private readonly pending: PendingWrites,
    private readonly freshness: Freshness,
    private readonly clock: Clock,
  ) {}

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  start(evidence: string): void {
    this.freshness.endTrust();
    this.history.reset();
    this.pending.forgetPositions();
    if (this.running) return;
    this.count++;
    this.running = { endsAt: this.clock.now() + SETTLE_MS, announced: false };
    new Logger('Trust').warn(`The database went back in time (${evidence}). Dropping every copy`);
  }

  /**
   * A failover can lose the last writes before any heartbeat has seen them, though a load has. That
   * leaves no trace in the log, so every change of server needs a new epoch. Gives true if this
   * call has started one, and false if none was needed or another instance was first.
   */
  async followServer(server: string, epoch: string): Promise<boolean> {
    const isNeeded = (this.server ?? server) !== server && epoch === this.history.epoch;
    if (isNeeded) {
      await this.tables.changeEpoch();
      new Logger('Trust').warn(
        'The database has failed over or restarted, which can lose its last writes. ' +
          'Dropping every copy',
      );
    }
    this.server = server;
    return isNeeded;
  }

  /**
   * Call it for a server that gives no trust. If that is another one, such as a replica, a load may
   * have read old rows there before the heartbeat noticed. So even the way back needs a new epoch.
   */
  passServer(server: string): void {
    if ((this.server ?? server) !== server) this.server = NO_SERVER;
  }

  /** Takes the step that is due. A step that fails is tried again by the next heartbeat. */
  async proceed(): Promise<void> {
    if (!this.running) return;
    if (!this.running.announced) {
      await this.tables.changeEpoch();
      this.running.announced = true;
    } else if (this.clock.now() >= this.running.endsAt) {
      await this.tables.startAgain();
      this.running = undefined;
    }
  }
}
