// Compares copies with the database in the background, and invalidates those that stay wrong.
// Read `audit-sample.ts` next: it chooses the keys.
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
import type { Cache } from '../caches/cache.js';
import { type Content, type Copy, isSame } from '../core/copies/copy.js';
import { backgroundRead, EVERY_DEFENCE } from '../core/read-request.js';
import { AuditSample } from './audit-sample.js';

const KEYS_PER_LOG_LINE = 10;
const SUSPECTS_PER_TURN = 200;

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
  private readonly warnings = new StateLog('Auditor');
  private readonly loop = new Loop(
    0,
    (stopping) => this.round(stopping),
    (error) => this.warnings.broken('The audit is failing', error),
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
    this.warnings.working('The audit works again');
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

/** A copy that a reader would get unmarked. */
interface Served {
  /**
   * Distinguishes this copy from one that replaces it: the local copy object, or an entry's `fill`
   * token.
   */
  id: Copy | string;
  content: Content;
}

/** The result of one audit query, counted in keys. */
interface AuditResult {
  checked: number;
  suspected: number;
  violations: string[];
}

/**
 * Compares one cache with the database. One mismatch proves nothing, because a write may have just
 * committed. Two mismatches prove nothing either, because there may have been a second write:
 *
 *     auditor: see v1 ........... read v2 ..bound.. see v2 ........... read v3
 *     writer:         commit v2                            commit v3
 *
 * So a key counts as a violation only if the same copy was wrong when first seen, and is still
 * served one bound later.
 */
class CacheAudit {
  private readonly suspects = new Map<string, { copyIds: Served['id'][]; dueAt: number }>();

  constructor(
    readonly cache: Cache,
    readonly sample: AuditSample,
    private readonly freshness: Freshness,
    private readonly timing: Timing,
  ) {}

  /** Sends at most one query. */
  async turn(): Promise<AuditResult> {
    const { cache, freshness, timing } = this;
    const served = await this.observe(await this.chooseKeys(freshness.reader().at));
    const result: AuditResult = { checked: served.size, suspected: 0, violations: [] };
    if (served.size === 0) return result;

    // Read the copies first and the database second. If they differ, the copy is then the older
    // one.
    const loaded = await Promise.all(
      [...served.keys()].map((key) =>
        cache.path.throughGate(backgroundRead('audit', key, EVERY_DEFENCE, freshness.reader())),
      ),
    );
    const dueAt = freshness.reader().at + timing.boundMs;
    for (const [index, [key, copies]] of [...served].entries()) {
      const truth = loaded[index]!.content;
      const copyIds = copies.filter(({ content }) => !isSame(content, truth)).map(({ id }) => id);
      const earlier = this.suspects.get(key);
      this.suspects.delete(key);
      if (earlier?.copyIds.some((id) => copyIds.includes(id))) {
        result.violations.push(key);
      } else if (copyIds.length > 0) {
        result.suspected++;
        this.suspects.set(key, { copyIds, dueAt });
      }
    }
    return result;
  }

  /** A suspected key is skipped until its second check is due. Then it goes before other keys. */
  private async chooseKeys(now: number): Promise<string[]> {
    const due = [...this.suspects].filter(([, { dueAt }]) => dueAt <= now).map(([key]) => key);
    if (due.length >= SUSPECTS_PER_TURN) return due.slice(0, SUSPECTS_PER_TURN);
    const sampled = new Set(await this.sample.next(now));
    return [...due, ...[...sampled].filter((key) => !this.suspects.has(key))];
  }

  /**
   * Gives the served copies of each key. A key with none is left out, and is no longer suspected.
   */
  private async observe(keys: string[]): Promise<Map<string, Served[]>> {
    const copies = await Promise.all(keys.map((key) => this.servedCopies(key)));
    const served = new Map<string, Served[]>();
    keys.forEach((key, index) => {
      if (copies[index]!.length > 0) served.set(key, copies[index]!);
      else this.suspects.delete(key);
    });
    return served;
  }

  private async servedCopies(key: string): Promise<Served[]> {
    const reader = this.freshness.reader();
    const local = this.cache.local.inspect(key, reader.at);
    const copies: Served[] = local ? [{ id: local, content: local.content }] : [];
    const lookup = await this.cache.path.entries.lookUp(key, reader);
    if (lookup.kind === 'current' && reader.at < lookup.copy.expiresAt) {
      copies.push({ id: lookup.fillId, content: lookup.copy.content });
    }
    return copies;
  }
}
