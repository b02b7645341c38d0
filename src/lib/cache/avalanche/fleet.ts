import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { type InstanceCount, InstanceTable } from '../../database/instance-table.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';

const CENSUS_PAUSE_MS = 500;
const CENSUSES_REMEMBERED = 4;
const WATCH_MS = 5000;
/** A fleet of up to ten then writes about 40 rows a minute, whatever its size. */
const AHEAD_PER_INSTANCE_MS = 1500;
/** An instance that is killed keeps its share of the rate for this much longer, at most. */
const MOST_AHEAD_MS = 15_000;

export interface FleetMember<Report> {
  id: string;
  /** Since it last wrote its row. While that row is dated ahead, since we began to ask. */
  ageMs: number;
  /** Missing until it has learnt that somebody is watching. */
  report: Report | undefined;
}

/**
 * Counts the live instances in MySQL, since the rate that they share must hold with Redis gone.
 *
 * A read is cheap, but every write costs a flush and lands in the binlog. So an instance counts
 * twice a second and writes seldom: it dates its row ahead, and writes again when that date has
 * come. Only while some instance is asking for `members` does every census write, with a report.
 */
@Injectable()
export class Fleet implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly id = randomUUID();
  /**
   * It goes down only after four censuses in a row. After an outage the first instance back counts
   * only itself, and must not take the whole rate.
   */
  size = 1;
  private counts: number[] = [];
  private report: (() => unknown) | undefined;
  private watchingSince = -Infinity;
  private watchingUntil = -Infinity;
  // The heartbeat reports MySQL's failures. Meanwhile the last count stands.
  private readonly loop = new Loop(
    CENSUS_PAUSE_MS,
    () => this.census(),
    () => undefined,
  );

  constructor(
    private readonly table: InstanceTable,
    private readonly clock: Clock,
  ) {}

  /** What this instance tells the others, as JSON. */
  reportWith(report: () => unknown): void {
    this.report = report;
  }

  /** The other live instances. Asking makes them report, for the next few seconds. */
  async members<Report>(): Promise<FleetMember<Report>[]> {
    const now = this.clock.now();
    if (now >= this.watchingUntil) this.watchingSince = now;
    this.watchingUntil = now + WATCH_MS;
    return (await this.table.others(this.id)).map(({ id, ageMs, report }) => ({
      id,
      ageMs: ageMs < 0 ? now - this.watchingSince : ageMs,
      report: report ? (JSON.parse(report) as Report) : undefined,
    }));
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.loop.start();
    // The others give up part of their share at their next census. Take ours only then.
    if (this.size > 1) await sleep(CENSUS_PAUSE_MS);
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.loop.stop();
    await this.table.leave(this.id).catch(() => undefined);
  }

  private async census(): Promise<void> {
    let count = await this.table.count(this.id);
    const watching = this.clock.now() < this.watchingUntil;
    const isWatched = count.watchers > 0;
    if (watching || isWatched || this.mustWrite(count)) {
      const report = isWatched && this.report ? JSON.stringify(this.report()) : null;
      const aheadMs = watching || isWatched ? 0 : aheadMsFor(count.live);
      await this.table.checkIn({ id: this.id, watching, report, aheadMs });
      // Of two instances that start together, the one that writes second now sees the other.
      count = await this.table.count(this.id);
    }
    this.counts = [...this.counts, count.live].slice(-CENSUSES_REMEMBERED);
    this.size = Math.max(1, ...this.counts);
  }

  private mustWrite({ live, ownAgeMs }: InstanceCount): boolean {
    // A date that is further ahead than we ever write means that the server's clock was set back.
    const isDatedAhead = ownAgeMs !== undefined && ownAgeMs < 0 && ownAgeMs >= -MOST_AHEAD_MS;
    // While the server takes no writes, the rows of running instances expire too. So a lower count
    // is accepted only after a write of our own has worked.
    return !isDatedAhead || live < this.size;
  }
}

function aheadMsFor(instances: number): number {
  return Math.min(instances * AHEAD_PER_INSTANCE_MS, MOST_AHEAD_MS);
}
