import { Injectable } from '@nestjs/common';
import { LeaderLease } from './mysql/leader-lease.js';
import { Clock } from '../support/clock.js';
import { Timing } from '../core/log/timing.js';

/**
 * What every instance knows about the leader: whether there is one, and whether it keeps up.
 *
 * The leader notes the time, reads the head of the binlog, and stores a proof once it has applied
 * everything up to that head. The proof is valid for one staleness bound from the noted time. That
 * time comes from the database server's clock, so a delayed proof does not last longer.
 */
@Injectable()
export class Progress {
  /** False also when the lease could not be read. */
  hasLeader = false;
  private currentUntil: number;
  private leadersLagMs = 0;

  constructor(
    private readonly lease: LeaderLease,
    private readonly clock: Clock,
    private readonly timing: Timing,
  ) {
    this.currentUntil = clock.now();
  }

  get isCurrent(): boolean {
    return this.clock.now() < this.currentUntil;
  }

  /**
   * How long the leader took to reach the last head. If its proof has expired, that proof's age.
   */
  get lagMs(): number {
    if (this.isCurrent) return this.leadersLagMs;
    return Math.round(this.clock.now() - this.currentUntil + this.timing.boundMs);
  }

  async refresh(): Promise<void> {
    const askedAt = this.clock.now();
    const state = await this.lease.read().catch(() => undefined);
    this.hasLeader = state?.isHeld ?? false;
    const proof = state?.proof;
    // A proof from the future means that the server's clock was set back.
    if (!proof || proof.ageMs < 0 || proof.ageMs >= this.timing.boundMs) return;
    this.currentUntil = askedAt - proof.ageMs + this.timing.boundMs;
    this.leadersLagMs = proof.lagMs;
  }
}
