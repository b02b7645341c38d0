import { Logger } from '@nestjs/common';
import type { Clock } from '../support/clock.js';
import { StateLog } from '../support/state-log.js';
import { type DriverConnection, dropConnections, isDropped } from './driver-pool.js';
import { keepSessionsCurrent, readSettings, type SessionSettings } from './session-settings.js';

/** A connection is checked again before it is used, once its last check is this old. */
const CHECK_LASTS_MS = 500;
/** While the server stays read-only. Without a pause, every refused write would reconnect. */
const PAUSE_BETWEEN_DROPS_MS = 250;

/**
 * Keeps the pool on the primary, and its sessions fit to read from.
 *
 * In a switchover the old primary turns read-only and keeps its connections, and some time later
 * the name leads to the new one. Only a new connection looks the name up. So the whole pool is
 * dropped for as long as the server is read-only, and once more when a writable one is found:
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
  private droppedAt = -Infinity;
  private readonly checks = new WeakMap<DriverConnection, SessionSettings & { at: number }>();
  private readonly log = new StateLog('MySQL');

  constructor(private readonly clock: Clock) {}

  /** Gives the connection's settings, or nothing if the caller must take another connection. */
  async check(connection: DriverConnection): Promise<SessionSettings | undefined> {
    if (isDropped(connection)) return undefined;
    const { pool } = connection.config;
    keepSessionsCurrent(pool);
    const last = this.checks.get(connection);
    // A pool that resets its sessions brings the server's defaults back between two uses.
    const at = this.clock.now();
    if (last && at - last.at < CHECK_LASTS_MS && !pool.config.resetOnRelease) return last;

    const settings = await readSettings(connection);
    this.checks.set(connection, { ...settings, at });
    if (!settings.isCurrent) return this.replaceSessions(connection);
    this.found(connection, settings.isReadOnly);
    // A new connection may read from a read-only server, since the name leads to no better one.
    return settings.isReadOnly && isDropped(connection) ? undefined : settings;
  }

  writeWasRefused(connection: DriverConnection): void {
    this.found(connection, true);
  }

  private found(connection: DriverConnection, isReadOnly: boolean): void {
    // A connection from before the last drop says nothing about where the name leads now.
    if (isDropped(connection)) return;
    const now = this.clock.now();
    const isDue = isReadOnly && now - this.droppedAt >= PAUSE_BETWEEN_DROPS_MS;
    if (isReadOnly === this.isReadOnly && !isDue) return;
    this.isReadOnly = isReadOnly;
    this.droppedAt = now;
    if (isReadOnly) this.log.broken('MySQL is read-only. Reconnecting until it takes writes.');
    else this.log.working('MySQL takes writes again.');
    dropConnections(connection.config.pool);
  }

  private replaceSessions(connection: DriverConnection): undefined {
    if (isDropped(connection)) return;
    new Logger('MySQL').warn(
      'A session had autocommit off, a completion_type or READ UNCOMMITTED, so old or uncommitted ' +
        "rows could be cached. The pool's connections are replaced by ones without these settings.",
    );
    dropConnections(connection.config.pool);
  }
}
