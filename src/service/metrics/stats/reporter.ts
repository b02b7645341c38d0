import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Interval } from '@nestjs/schedule';
import { Cache, InjectCache } from '../../../lib/index.js';
import type { Ranking } from '../../../lib/hot-keys/ranking.js';
import { productCache } from '../../products/product.cache.js';
import { type Counts, countsOf, Instruments, ratesBetween, type Readings } from './counts.js';
import { type Flush, FlushWatch } from './flush-watch.js';

const SAMPLE_EVERY_MS = 500;
const SAMPLES_KEPT = 4;
const NAMED_KEYS = 10;

/** What one instance tells the others. */
export interface Report extends Pick<
  Readings,
  'gate' | 'heartbeat' | 'redis' | 'binlog' | 'audit'
> {
  name: string;
  uptimeSeconds: number;
  perSecond: Counts;
  sinceStart: Counts;
  filter: { count: number; capacity: number } | undefined;
  lastFlush: Flush | undefined;
  /** Of the products alone. */
  ranking: Ranking;
  /** Of its hottest products, by id. */
  names: Record<string, string | undefined>;
}

/**
 * Each instance works out its own rates, over the last two seconds. Differences of the fleet's
 * totals would turn negative when an instance leaves, and spike when one is first heard.
 */
@Injectable()
export class Reporter implements OnModuleInit {
  private samples: { at: number; counts: Counts }[] = [];

  constructor(
    private readonly host: HttpAdapterHost,
    @InjectCache(productCache) private readonly cache: Cache<{ name: string }>,
    private readonly instruments: Instruments,
    private readonly flushes: FlushWatch,
  ) {}

  onModuleInit(): void {
    this.sample();
  }

  @Interval(SAMPLE_EVERY_MS)
  sample(): void {
    const sample = { at: performance.now(), counts: countsOf(this.instruments.read()) };
    this.samples = [...this.samples, sample].slice(-SAMPLES_KEPT);
  }

  report(): Report {
    const readings = this.instruments.read();
    const { gate, heartbeat, redis, binlog, audit, caches } = readings;
    const sinceStart = countsOf(readings);
    const oldest = this.samples[0]!;
    // A few reads in an instance's first milliseconds are no high rate.
    const seconds = Math.max(1, (performance.now() - oldest.at) / 1000);
    const perSecond = ratesBetween(oldest.counts, sinceStart, seconds);
    const status = caches.product!.filter?.status;
    const ranking = this.cache.hotKeys.recent.ranking();
    const hottest = ranking.rates.slice(0, NAMED_KEYS);
    const address = this.host.httpAdapter.getHttpServer().address() as AddressInfo | null;
    return {
      name: address ? `${hostname()}:${address.port}` : hostname(),
      uptimeSeconds: Math.floor(process.uptime()),
      perSecond,
      sinceStart,
      filter: status && { count: status.count, capacity: status.capacity },
      lastFlush: this.flushes.lastFlush,
      // The cache ranks only the reads that gave a product. A share here is of all reads.
      ranking: { ...ranking, total: ranking.total + perSecond.productsNotServed },
      names: Object.fromEntries(hottest.map(([id]) => [id, this.cache.lastKnown(id)?.name])),
      gate,
      heartbeat,
      redis,
      binlog,
      audit,
    };
  }
}
