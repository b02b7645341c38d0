import { Injectable } from '@nestjs/common';
import { LEASE_MS, LeaderLease, type Proof } from './mysql/leader-lease.js';
import { Loop } from '../support/loop.js';
import { BEAT_PAUSE_MS, Timing } from '../core/log/timing.js';

/**
 * The leader stores a proof that it has caught up with the binlog. The proof may be one beat old
 * when it is stored, and the other instances read it up to one beat later.
 */
const PROOF_DELAY_MS = 2 * BEAT_PAUSE_MS;
const SHORTEST_PAUSE_MS = 100;

/** An instance's time as the leader. */
export interface Term {
  /** Aborts when another instance has taken the lease, or this one is stopping. */
  readonly ending: AbortSignal;
  /** The next renewal of the lease carries this proof to the other instances. */
  readonly prove: (proof: Proof) => void;
}

/** Elects the instance that follows the binlog. Two leaders at once are safe: they repeat work. */
@Injectable()
export class Election {
  won = false;
  private readonly renewalPauseMs: number;

  constructor(
    private readonly lease: LeaderLease,
    timing: Timing,
  ) {
    // Every renewal costs a disk flush. So renew only when half the lifetime of the lease, or of
    // the proof, has passed.
    const lastsMs = Math.min(LEASE_MS, timing.boundMs - PROOF_DELAY_MS);
    this.renewalPauseMs = Math.max(lastsMs / 2, SHORTEST_PAUSE_MS);
  }

  /** Runs `lead` if this instance wins the lease, and renews the lease until `lead` ends. */
  async stand(stopping: AbortSignal, lead: (term: Term) => Promise<void>): Promise<void> {
    if (!(await this.lease.claim())) return;
    const lost = new AbortController();
    let newest: Proof | undefined;
    const renew = async (): Promise<void> => {
      if (!(await this.lease.renew(newest))) lost.abort();
    };
    // A failed renewal does not end the term. If MySQL is really gone, `lead` fails and reports it.
    const ignore = (): void => undefined;
    const renewals = new Loop(this.renewalPauseMs, renew, ignore);

    this.won = true;
    void renewals.start();
    try {
      const ending = AbortSignal.any([lost.signal, stopping]);
      await lead({ ending, prove: (proof) => (newest = proof) });
    } finally {
      this.won = false;
      await renewals.stop();
      await this.lease.release().catch(ignore);
    }
  }
}
