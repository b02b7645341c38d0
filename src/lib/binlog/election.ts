// One row in MySQL says which instance is the leader, and how far it has got. Every statement commits
// by itself, so a frozen instance holds no lock. Only the server's clock dates the row.
import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Loop } from '../support/loop.js';
import { BEAT_PAUSE_MS, Timing } from '../core/log/timing.js';
import { Database } from '../stores/database/database.js';
import { Clock } from '../support/clock.js';
import { FollowedTables } from './followed-tables.js';

/** A term that is not renewed for this long is over, and another instance may become the leader. */
const TERM_MS = 1500;
/**
 * The leader stores a proof that it has caught up with the binlog. The proof may be one heartbeat old
 * when it is stored, and the other instances read it up to one heartbeat later.
 */
const PROOF_DELAY_MS = 2 * BEAT_PAUSE_MS;
const SHORTEST_PAUSE_MS = 100;

/** A renewal that is dated far in the future does not count: the server's clock was set back. */
const HAS_LEADER = `(holder IS NOT NULL AND
  ABS(TIMESTAMPDIFF(MICROSECOND, renewed_at, UTC_TIMESTAMP(3))) < ${TERM_MS * 1000})`;

/**
 * Says that the leader has applied every transaction that committed before `at`. It is valid for one
 * staleness bound from then. `at` is on the server's clock, so a delayed proof does not last longer.
 */
export interface Proof {
  at: string;
  /** How long the leader took to apply those transactions. */
  lagMs: number;
}

/** An instance's time as the leader. It is renewed in the background until `end()`. */
export interface Term {
  /** Aborts when another instance has become the leader, or this one is stopping. */
  readonly ending: AbortSignal;
  /** The next renewal carries this proof to the other instances. */
  proof?: Proof;
  end(): Promise<void>;
}

interface LeaderRow {
  hasLeader: string | number;
  /** The age of the newest proof, which may be that of an earlier leader. */
  ageUs: string | number | null;
  lagMs: string | number | null;
}

/**
 * Elects the instance that follows the binlog, and tells every instance whether that one keeps up.
 * Two leaders at once are safe: they only repeat work.
 */
@Injectable()
export class Election {
  isLeader = false;
  /** False also when the row could not be read. */
  hasLeader = false;
  private readonly holder = randomUUID();
  private readonly renewalPauseMs: number;
  private currentUntil: number;
  private leadersLagMs = 0;

  constructor(
    private readonly database: Database,
    private readonly tables: FollowedTables,
    private readonly clock: Clock,
    private readonly timing: Timing,
  ) {
    // Every renewal costs a disk flush. So renew only when half the lifetime of the term, or of the
    // proof, has passed.
    const lastsMs = Math.min(TERM_MS, timing.boundMs - PROOF_DELAY_MS);
    this.renewalPauseMs = Math.max(lastsMs / 2, SHORTEST_PAUSE_MS);
    this.currentUntil = clock.now();
  }

  /** Whether the leader's newest proof is still valid. */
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

  /** Reads whether there is a leader, and its newest proof. */
  async refresh(): Promise<void> {
    const askedAt = this.clock.now();
    const [row] = await this.database.reader
      .query<LeaderRow>(
        `SELECT ${HAS_LEADER} AS hasLeader, lag_ms AS lagMs,
              TIMESTAMPDIFF(MICROSECOND, proved_at, UTC_TIMESTAMP(3)) AS ageUs
       FROM breakwater_binlog_leader WHERE feed = ?`,
        [this.tables.id],
      )
      .catch(() => []);
    this.hasLeader = Number(row?.hasLeader) === 1;
    if (!row || row.ageUs === null) return;
    const ageMs = Number(row.ageUs) / 1000;
    // A proof from the future means that the server's clock was set back.
    if (ageMs < 0 || ageMs >= this.timing.boundMs) return;
    this.currentUntil = askedAt - ageMs + this.timing.boundMs;
    this.leadersLagMs = Number(row.lagMs);
  }

  /** Makes this instance the leader, unless there is one. The caller must end the term. */
  async tryToLead(stopping: AbortSignal): Promise<Term | undefined> {
    if (!(await this.takeRow())) return undefined;
    const lost = new AbortController();
    const renew = async (): Promise<void> => {
      if (!(await this.renewRow(term.proof))) lost.abort();
    };
    // A failed renewal does not end the term. If MySQL is really gone, `Leader` fails and reports it.
    const ignore = (): void => undefined;
    const renewals = new Loop(this.renewalPauseMs, renew, ignore);
    const term: Term = {
      ending: AbortSignal.any([lost.signal, stopping]),
      end: async () => {
        this.isLeader = false;
        await renewals.stop();
        await this.releaseRow().catch(ignore);
      },
    };
    this.isLeader = true;
    void renewals.start();
    return term;
  }

  private async takeRow(): Promise<boolean> {
    const takeOver = `UPDATE breakwater_binlog_leader SET holder = ?, renewed_at = UTC_TIMESTAMP(3)
      WHERE feed = ? AND NOT ${HAS_LEADER}`;
    const beFirst = `INSERT IGNORE INTO breakwater_binlog_leader (holder, feed, renewed_at)
      VALUES (?, ?, UTC_TIMESTAMP(3))`;
    const parameters = [this.holder, this.tables.id];
    if ((await this.database.write(takeOver, parameters)) > 0) return true;
    return (await this.database.write(beFirst, parameters)) > 0;
  }

  /** Also stores the proof. Returns false if another instance has become the leader. */
  private async renewRow(proof: Proof | undefined): Promise<boolean> {
    const matched = await this.database.write(
      `UPDATE breakwater_binlog_leader SET renewed_at = UTC_TIMESTAMP(3),
         proved_at = COALESCE(?, proved_at), lag_ms = COALESCE(?, lag_ms)
       WHERE feed = ? AND holder = ?`,
      [proof?.at ?? null, proof?.lagMs ?? null, this.tables.id, this.holder],
    );
    return matched > 0;
  }

  private async releaseRow(): Promise<void> {
    await this.database.write(
      'UPDATE breakwater_binlog_leader SET holder = NULL WHERE feed = ? AND holder = ?',
      [this.tables.id, this.holder],
    );
  }
}
