import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { InstanceTable } from '../../database/instance-table.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';

const CENSUS_PAUSE_MS = 500;
const CENSUSES_REMEMBERED = 4;
const WATCH_MS = 5000;

export interface FleetMember<Report> {
  id: string;
  /** Since its last census. */
  ageMs: number;
  /** Missing until it has learnt that somebody is watching. */
  report: Report | undefined;
}

/**
 * Counts the live instances in MySQL, since the rate that they share must hold with Redis gone.
 * Their rows can carry a report too. Every census lands in the binlog, so they do that only while
 * some instance is asking for `members`.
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
  private watchingUntil = -Infinity;
  private isWatched = false;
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
    this.watchingUntil = this.clock.now() + WATCH_MS;
    return (await this.table.others(this.id)).map(({ report, ...member }) => ({
      ...member,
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
    const watching = this.clock.now() < this.watchingUntil;
    const report = this.isWatched && this.report ? JSON.stringify(this.report()) : null;
    await this.table.checkIn(this.id, watching, report);
    const { live, watchers } = await this.table.count(this.id);
    this.isWatched = watchers > 0;
    this.counts = [...this.counts, live].slice(-CENSUSES_REMEMBERED);
    this.size = Math.max(1, ...this.counts);
  }
}
