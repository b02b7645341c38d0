import { withDeadline } from '../support/deadline.js';
import { SharedRun } from '../support/shared-run.js';
import type { Step } from '../support/tracing/step.js';
import type { Freshness, Provenance } from './freshness.js';
import type { PendingWrites } from './pending-writes.js';
import type { Reader } from './reader.js';

/** A read that can go on without catching up waits no longer than this for it. */
const OPTIONAL_WAIT_MS = 100;
const TURNS_TO_GATHER = 2;

/** Heartbeats that reads ask for, between the regular ones. All reads that wait share one. */
export class CatchUp {
  private readonly shared: SharedRun;

  /** Clients can trigger `beat`, so it has to pass the gate. */
  constructor(
    beat: () => Promise<void>,
    private readonly freshness: Freshness,
    private readonly pending: PendingWrites,
  ) {
    // The clients that the last heartbeat answered are often back a turn later, and can share this one.
    this.shared = new SharedRun(() => beat().catch(() => undefined), TURNS_TO_GATHER);
  }

  /**
   * Resolves after a heartbeat that began after this call. If that failed or was refused, the
   * instance's trust is simply not extended, and the check shows it.
   */
  now(): Promise<void> {
    return this.shared.run();
  }

  /** The check, for a copy that another instance may have stamped. */
  async passes(copy: Provenance, reader: Reader): Promise<boolean> {
    const verdict = this.freshness.check(copy, reader);
    if (verdict !== 'ahead') return verdict === 'current';
    await this.ifQuick();
    return this.freshness.check(copy, reader) === 'current';
  }

  /**
   * For a load that will be stored in Redis. If a write of its tags has just reached the log, our
   * stamp is from before that, and every instance that has read further would load the key again.
   */
  async beforeFill(tags: readonly string[], trace: Step): Promise<void> {
    if (!tags.some((tag) => this.pending.mayBeLogged(tag))) return;
    await trace.time('heartbeat', () => this.ifQuick());
  }

  private ifQuick(): Promise<void> {
    return withDeadline(this.now(), OPTIONAL_WAIT_MS, 'Catching up').catch(() => undefined);
  }
}
