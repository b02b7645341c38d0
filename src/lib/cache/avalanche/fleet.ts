import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Mysql } from '../../database/mysql.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';

const CENSUS_PAUSE_MS = 500;
const LIVE_FOR_SECONDS = 5;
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
  /** After an outage the first instance back counts only itself, so a fall is believed slowly. */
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
    private readonly mysql: Mysql,
    private readonly clock: Clock,
  ) {}

  /** What this instance tells the others, as JSON. */
  reportWith(report: () => unknown): void {
    this.report = report;
  }

  /** The other live instances. Asking makes them report, for the next few seconds. */
  async members<Report>(): Promise<FleetMember<Report>[]> {
    this.watchingUntil = this.clock.now() + WATCH_MS;
    const rows = await this.mysql.read<{ id: string; ageUs: string; report: string | null }>(
      `SELECT id, TIMESTAMPDIFF(MICROSECOND, seen_at, UTC_TIMESTAMP(3)) AS ageUs, report
       FROM breakwater_instances
       WHERE id <> ? AND seen_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND`,
      [this.id, LIVE_FOR_SECONDS],
    );
    return rows.map(({ id, ageUs, report }) => ({
      id,
      ageMs: Number(ageUs) / 1000,
      report: report ? (JSON.parse(report) as Report) : undefined,
    }));
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.loop.start();
    // The others give up part of their share at their next census. Take ours only then.
    if (this.size > 1) await sleep(CENSUS_PAUSE_MS);
  }

  /** Leaves, and clears away the rows of instances that died without leaving. */
  async beforeApplicationShutdown(): Promise<void> {
    await this.loop.stop();
    await this.mysql
      .write(
        `DELETE FROM breakwater_instances
         WHERE id = ? OR seen_at < UTC_TIMESTAMP(3) - INTERVAL 1 MINUTE`,
        [this.id],
      )
      .catch(() => undefined);
  }

  private async census(): Promise<void> {
    const watching = this.clock.now() < this.watchingUntil;
    const report = this.isWatched && this.report ? JSON.stringify(this.report()) : null;
    await this.mysql.write(
      `INSERT INTO breakwater_instances (id, seen_at, watching, report)
       VALUES (?, UTC_TIMESTAMP(3), ?, ?)
       ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP(3), watching = ?, report = ?`,
      [this.id, watching, report, watching, report],
    );
    const [row] = await this.mysql.read<{ live: string; watchers: string }>(
      `SELECT COUNT(*) AS live, SUM(watching AND id <> ?) AS watchers FROM breakwater_instances
       WHERE seen_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND`,
      [this.id, LIVE_FOR_SECONDS],
    );
    this.isWatched = Number(row?.watchers) > 0;
    this.counts = [...this.counts, Number(row?.live)].slice(-CENSUSES_REMEMBERED);
    this.size = Math.max(1, ...this.counts);
  }
}
