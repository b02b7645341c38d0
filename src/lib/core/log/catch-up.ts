import { withDeadline } from '../../support/deadline.js';
import { SharedRun } from '../../support/shared-run.js';
import type { Step } from '../../support/tracing/step.js';
import type { Freshness, Provenance } from './freshness.js';
import type { PendingWrites } from './pending-writes.js';
import type { Reader } from './reader.js';

/** A read that can go on without catching up waits no longer than this for it. */
const OPTIONAL_WAIT_MS = 100;
const TURNS_TO_GATHER = 2;

/** Heartbeats that reads ask for, between the regular ones. All reads that wait share one. */
export class CatchUp {
  private readonly shared: SharedRun;

  /**
   * Clients can trigger `beat`, so it must send its query through the gate. `isFailing` tells
   * whether the last heartbeat could not read the log.
   */
  constructor(
    beat: () => Promise<void>,
    private readonly isFailing: () => boolean,
    private readonly freshness: Freshness,
    private readonly pending: PendingWrites,
  ) {
    // Clients that the last heartbeat answered often send their next read one turn of the event
    // loop later. Waiting for them lets them share this heartbeat.
    this.shared = new SharedRun(() => beat().catch(() => undefined), TURNS_TO_GATHER);
  }

  /**
   * Resolves after a heartbeat that began after this call. If that failed or was refused, the
   * instance's trust is simply not extended, and the check shows it.
   */
  now(): Promise<void> {
    return this.shared.run();
  }

  /**
   * Like `now`, but while heartbeats fail, the read goes on at once and loads its value. They may be
   * waiting for a lock, behind a migration that waits for this reader's own transaction.
   */
  async beforeRead(): Promise<void> {
    if (!this.isFailing()) await this.now();
  }

  /**
   * Runs the check. If the copy's stamp is ahead of this instance, it catches up and checks again.
   */
  async passes(copy: Provenance, reader: Reader): Promise<boolean> {
    const verdict = this.freshness.check(copy, reader);
    if (verdict !== 'ahead') return verdict === 'current';
    await this.ifQuick();
    return this.freshness.check(copy, reader) === 'current';
  }

  /**
   * Call it before a load that will be stored in Redis. It catches up if a write to these tags may
   * have just reached the log. Otherwise the new entry's stamp would be older than that log row,
   * and every instance that has read the row would load the key again.
   */
  async beforeFill(tags: readonly string[], trace: Step): Promise<void> {
    if (!tags.some((tag) => this.pending.mayBeLogged(tag))) return;
    await trace.time('heartbeat', () => this.ifQuick());
  }

  private ifQuick(): Promise<void> {
    return withDeadline(this.now(), OPTIONAL_WAIT_MS, 'Catching up').catch(() => undefined);
  }
}
