import { Logger } from '@nestjs/common';
import type { Clock } from '../../../support/clock.js';
import { StateLog } from '../../../support/logs.js';
import type { Borrowed, Lender } from '../adapter.js';
import type { Dialect, DriverSession } from '../dialect.js';

/** A connection is checked again before it is used, once its last check is this old. */
const CHECK_LASTS_MS = 500;
/**
 * The least time between two drops of the pool while the server stays read-only. Without it, every
 * refused write would reconnect.
 */
const PAUSE_BETWEEN_DROPS_MS = 250;

/**
 * Keeps the pools that Breakwater borrows from connected to the primary, and checks that their
 * sessions read current rows. The app's pool is among them only once the app has used `Database` or
 * `Transactions`. Until then we leave it alone: `LoadInspector` stores nothing from a wrong connection.
 *
 * In a switchover, the old primary becomes read-only and keeps its connections. Some time later,
 * the host name points to the new primary, but only a new connection looks the name up. So we keep
 * dropping the whole pool while the server is read-only, and drop it once more when a connection
 * reaches a writable server:
 *
 *     the old primary refuses a write        drop the pool
 *     A connects, still to the old primary
 *     the name moves
 *     B connects, to the new primary         drop the pool, or A would serve old rows for ever
 *
 * A refused write is the quickest sign. The checks cover the connections that only read, and
 * the accounts that may write to a read-only server.
 */
export class PoolMonitor {
  isReadOnly = false;
  /** The driver's own objects for the connection that was borrowed last. */
  lastUsed: Borrowed['driver'] | undefined;
  private droppedAt = -Infinity;
  private readonly sessions = new WeakMap<object, DriverSession>();
  private readonly checkedAt = new WeakMap<DriverSession, number>();
  /** One session of each pool that we have borrowed from. Through it we can drop that pool. */
  private readonly pools = new Map<Lender, DriverSession>();
  private readonly logger: StateLog;

  constructor(
    readonly server: Dialect,
    private readonly clock: Clock,
  ) {
    this.logger = new StateLog(server.title);
  }

  sessionOf({ driver }: Borrowed, pool: Lender): DriverSession {
    const session = this.sessions.get(driver.connection) ?? this.server.sessionOn(driver);
    this.sessions.set(driver.connection, session);
    this.pools.set(pool, session);
    this.lastUsed = driver;
    return session;
  }

  /** Whether the session is safe to use. If it is not, the caller must take another connection. */
  async isFit(session: DriverSession): Promise<boolean> {
    if (session.isDropped) return false;
    const now = this.clock.now();
    const age = now - (this.checkedAt.get(session) ?? -Infinity);
    if (age < CHECK_LASTS_MS && session.keepsSettings) return true;

    const { isCurrent, isReadOnly } = await session.readSettings();
    this.checkedAt.set(session, now);
    if (!isCurrent) {
      this.replaceSessions(session);
      return false;
    }
    this.found(session, isReadOnly);
    // A new connection may read from a read-only server, because the host name does not point to a
    // writable one yet.
    return !(isReadOnly && session.isDropped);
  }

  writeWasRefused(session: DriverSession): void {
    this.found(session, true);
  }

  private found(session: DriverSession, isReadOnly: boolean): void {
    // A connection from before the last drop says nothing about where the host name points now.
    if (session.isDropped) return;
    const now = this.clock.now();
    const isDue = isReadOnly && now - this.droppedAt >= PAUSE_BETWEEN_DROPS_MS;
    if (isReadOnly === this.isReadOnly && !isDue) return;
    this.isReadOnly = isReadOnly;
    this.droppedAt = now;
    const { title } = this.server;
    if (isReadOnly)
      this.logger.broken(`${title} is read-only. Reconnecting until it takes writes.`);
    else this.logger.working(`${title} takes writes again.`);
    for (const each of this.pools.values()) each.dropPool();
  }

  private replaceSessions(session: DriverSession): void {
    if (session.isDropped) return;
    new Logger(this.server.title).warn(
      'A session had autocommit off, a completion_type or READ UNCOMMITTED, so old or uncommitted ' +
        "rows could be cached. The pool's connections are replaced by ones without these settings.",
    );
    session.dropPool();
  }
}
