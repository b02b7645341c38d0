import { Injectable } from '@nestjs/common';
import { isUnavailable } from '../../stores/database/errors.js';
import { withDeadline } from '../../support/deadline.js';
import { Pace, SharedRun } from '../../support/one-at-a-time.js';
import type { Step } from '../../support/tracing/step.js';
import { Gate } from '../avalanche/gate.js';
import { Freshness, type Stamped } from './freshness.js';
import { Heartbeat } from './heartbeat.js';
import { PendingWrites } from './pending-writes.js';
import type { Reader } from './reader.js';

/** A read that can go on without catching up waits no longer than this for it. */
const OPTIONAL_WAIT_MS = 100;
const TURNS_TO_GATHER = 2;
/** `confirm` asks for a heartbeat at most this often. Other instances may be waiting for its fill. */
const CONFIRM_EVERY_MS = 25;

/** Heartbeats that reads ask for, between the regular ones. All reads that wait share one. */
@Injectable()
export class CatchUp {
  // Clients that the last heartbeat answered often send their next read one turn of the event loop
  // later. Waiting for them lets them share this heartbeat.
  private readonly shared = new SharedRun(() => this.beat(), TURNS_TO_GATHER);
  private readonly confirmations = new Pace(CONFIRM_EVERY_MS);

  constructor(
    private readonly gate: Gate,
    private readonly heartbeat: Heartbeat,
    private readonly freshness: Freshness,
    private readonly pending: PendingWrites,
  ) {}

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
  async beforeRead(trace: Step): Promise<void> {
    const isFailing = this.heartbeat.state.mysql === 'down';
    await trace.time('heartbeat', async () => (isFailing ? undefined : this.now()));
  }

  /**
   * Runs the check. If the copy's stamp is ahead of this instance, it catches up and checks again.
   */
  async passes(copy: Stamped, reader: Reader): Promise<boolean> {
    const result = this.freshness.check(copy, reader);
    if (result !== 'ahead') return result === 'current';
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

  /**
   * Gives the narrower tags if they are right for the copy, and otherwise its own. They come from
   * *probes*, which read the database after the query did, and may have seen a later write:
   *
   *     load:    read article 1, by user 7 .................. probe: article 1 is by user 8
   *     writer:              rename user 7, give article 1 to user 8
   *
   * These tags lack user 7. They have article 1, but the log may not show that write yet. So they
   * count only if the copy passes the check after a heartbeat that began after the probes.
   */
  async confirm(copy: Stamped, narrowerTags: Promise<string[]>): Promise<readonly string[]> {
    const tags = await narrowerTags;
    const reader = this.freshness.reader('strong');
    await this.confirmations.wait();
    if (!this.freshness.trusts(reader)) await this.now();
    return this.freshness.check({ ...copy, tags }, reader) === 'current' ? tags : copy.tags;
  }

  /** Clients can cause these heartbeats, so they pass the gate. */
  private beat(): Promise<void> {
    // A heartbeat can fail on a healthy database, and must not open the gate's breaker then.
    const beat = (): Promise<void> =>
      this.heartbeat.beat().catch((error: unknown) => {
        if (isUnavailable(error)) throw error;
      });
    return this.gate.pass('catchUp', beat).catch(() => undefined);
  }

  private ifQuick(): Promise<void> {
    return withDeadline(this.now(), OPTIONAL_WAIT_MS, 'Catching up').catch(() => undefined);
  }
}
