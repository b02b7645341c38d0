import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Freshness } from '../core/log/freshness.js';
import { Timing } from '../core/log/timing.js';
import { Transactions } from '../transactions/transactions.js';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Switches } from '../support/defences.js';
import { Loop } from '../support/loop.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import { safeKey } from '../support/safe-errors.js';
import { StateLog } from '../support/logs.js';
import { Fleet } from '../core/avalanche/fleet.js';
import { Bus } from '../core/copies/bus.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { keyOfEntry } from '../core/copies/entry-id.js';
import { AuditSample } from './audit-sample.js';
import { CacheAudit } from './cache-audit.js';

const KEYS_PER_LOG_LINE = 10;

export interface AuditOptions {
  /** Queries per second that the staleness auditor sends, for the whole fleet. Default 0: off. */
  auditPerSecond?: number;
}

/** This instance's counts, in keys, over all caches. */
export interface AuditStats {
  /** The fleet's budget in queries per second. 0 when the auditor is off. */
  perSecond: number;
  /** Keys that had a copy being served as fresh, and were compared with the database. */
  checked: number;
  /** Keys that differed at the first comparison. That is normal while a write is in progress. */
  suspected: number;
  /** Keys whose wrong copy was still being served one staleness bound later. */
  violations: number;
  repaired: number;
}

/**
 * Checks in production that the staleness bound holds, and invalidates the keys that break it. It
 * is modelled on Meta's Polaris. If no binlog is followed, it also finds writes made by plain SQL.
 */
@Injectable()
export class Auditor implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly perSecond: number;
  private readonly counts = { checked: 0, suspected: 0, violations: 0, repaired: 0 };
  private readonly logger = new Logger('Auditor');
  private readonly log = new StateLog('Auditor');
  private readonly loop = new Loop(
    0,
    (stopping) => this.round(stopping),
    (error) => this.log.broken('The audit is failing', error),
  );
  private audits: CacheAudit[] = [];
  private turns = 0;

  constructor(
    @Inject(BREAKWATER_OPTIONS) { auditPerSecond = 0 }: AuditOptions,
    private readonly caches: CacheRegistry,
    private readonly redis: RedisConnection,
    private readonly freshness: Freshness,
    private readonly timing: Timing,
    private readonly fleet: Fleet,
    private readonly bus: Bus,
    private readonly transactions: Transactions,
    switches: Switches,
  ) {
    this.perSecond = switches.isOn('cache') ? auditPerSecond : 0;
  }

  stats(): AuditStats {
    return { perSecond: this.perSecond, ...this.counts };
  }

  onApplicationBootstrap(): void {
    if (!(this.perSecond > 0)) return;
    const { redis, freshness, timing } = this;
    this.audits = this.caches
      .all()
      .filter(({ settings }) => settings.loads === 'batches')
      .map((cache) => new CacheAudit(cache, new AuditSample(cache, redis), freshness, timing));
    this.bus.onChange(({ cache, keys }) => {
      const audit = this.audits.find((candidate) => candidate.cache.name === cache);
      audit?.sample.noteWritten(keys, freshness.reader().at + timing.boundMs);
    });
    if (this.audits.length > 0) void this.loop.start();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.loop.stopSoon();
  }

  private async round(stopping: AbortSignal): Promise<void> {
    await sleep((1000 * this.fleet.size) / this.perSecond, undefined, { signal: stopping });
    // Without trust, no copy older than the bound is served unmarked, so no audit is needed. The
    // database may also be overloaded.
    if (!this.freshness.trustedEpoch) return;
    // A cache with no copies sends no query, so its turn goes to the next.
    for (let tries = 0; tries < this.audits.length; tries++) {
      if ((await this.takeTurn()) > 0) break;
    }
    this.log.working('The audit works again');
  }

  /** Gives the number of keys that it checked. */
  private async takeTurn(): Promise<number> {
    const audit = this.audits[this.turns++ % this.audits.length]!;
    const { checked, suspected, violations } = await audit.turn();
    this.counts.checked += checked;
    this.counts.suspected += suspected;
    this.counts.violations += violations.length;
    if (violations.length > 0) await this.repair(audit.cache.name, violations.map(keyOfEntry));
    return checked;
  }

  private async repair(cache: string, keys: string[]): Promise<void> {
    const some = keys.slice(0, KEYS_PER_LOG_LINE).map(safeKey).join(', ');
    this.logger.warn(`Invalidating ${keys.length} ${cache} key(s) stale past the bound: ${some}`);
    await this.transactions.run(async (tx) => tx.invalidate(cache, ...keys));
    this.counts.repaired += keys.length;
  }
}
