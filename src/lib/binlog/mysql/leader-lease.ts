import { randomUUID } from 'node:crypto';
import type { Database } from '../../stores/database/database.js';

/** A lease that is not renewed for this long is free for another instance. */
export const LEASE_MS = 1500;

/**
 * A renewal that is dated far in the future means that the server's clock was set back. Such a
 * lease does not count as held.
 */
const IS_HELD = `(holder IS NOT NULL AND
  ABS(TIMESTAMPDIFF(MICROSECOND, renewed_at, UTC_TIMESTAMP(3))) < ${LEASE_MS * 1000})`;

/** The leader has applied every transaction that committed before `at`, on the server's clock. */
export interface Proof {
  at: string;
  /** How long the leader took to apply those transactions. */
  lagMs: number;
}

export interface LeaseState {
  isHeld: boolean;
  /** The newest proof, which may be that of an earlier leader. */
  proof: { ageMs: number; lagMs: number } | undefined;
}

interface LeaseRow {
  held: string | number;
  ageUs: string | number | null;
  lagMs: string | number | null;
}

/**
 * One row says which instance follows the binlog, and how far it has got. Every statement commits
 * by itself, so a frozen instance holds no lock. Only the server's clock is used.
 */
export class LeaderLease {
  private readonly holder = randomUUID();

  constructor(
    private readonly database: Database,
    private readonly feed: string,
  ) {}

  async read(): Promise<LeaseState> {
    const [row] = await this.database.reader.query<LeaseRow>(
      `SELECT ${IS_HELD} AS held, lag_ms AS lagMs,
              TIMESTAMPDIFF(MICROSECOND, proved_at, UTC_TIMESTAMP(3)) AS ageUs
       FROM breakwater_binlog_leader WHERE feed = ?`,
      [this.feed],
    );
    const isHeld = Number(row?.held) === 1;
    if (!row || row.ageUs === null) return { isHeld, proof: undefined };
    return { isHeld, proof: { ageMs: Number(row.ageUs) / 1000, lagMs: Number(row.lagMs) } };
  }

  /** Takes the lease if it is free. Returns whether this instance got it. */
  async claim(): Promise<boolean> {
    const takeOver = `UPDATE breakwater_binlog_leader SET holder = ?, renewed_at = UTC_TIMESTAMP(3)
      WHERE feed = ? AND NOT ${IS_HELD}`;
    const beFirst = `INSERT IGNORE INTO breakwater_binlog_leader (holder, feed, renewed_at)
      VALUES (?, ?, UTC_TIMESTAMP(3))`;
    const parameters = [this.holder, this.feed];
    if ((await this.database.write(takeOver, parameters)) > 0) return true;
    return (await this.database.write(beFirst, parameters)) > 0;
  }

  /**
   * Renews the lease and stores the proof in one write. Returns false if another instance has taken
   * the lease.
   */
  async renew(proof: Proof | undefined): Promise<boolean> {
    const matched = await this.database.write(
      `UPDATE breakwater_binlog_leader SET renewed_at = UTC_TIMESTAMP(3),
         proved_at = COALESCE(?, proved_at), lag_ms = COALESCE(?, lag_ms)
       WHERE feed = ? AND holder = ?`,
      [proof?.at ?? null, proof?.lagMs ?? null, this.feed, this.holder],
    );
    return matched > 0;
  }

  async release(): Promise<void> {
    await this.database.write(
      'UPDATE breakwater_binlog_leader SET holder = NULL WHERE feed = ? AND holder = ?',
      [this.feed, this.holder],
    );
  }
}
