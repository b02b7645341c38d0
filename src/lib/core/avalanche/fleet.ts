import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { type InstanceCount, InstanceTable } from '../../stores/database/instance-table.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';

const CENSUS_PAUSE_MS = 500;
const CENSUSES_REMEMBERED = 4;
const WATCH_MS = 5000;
/**
 * How far ahead an instance dates its row, for each instance in the fleet. With this value, any
 * fleet of up to ten instances writes about 40 rows a minute in total.
 */
const AHEAD_PER_INSTANCE_MS = 1500;
/** An instance that is killed keeps its share of the rate for this much longer, at most. */
const MOST_AHEAD_MS = 15_000;

export interface FleetMember<Report> {
  id: string;
  /**
   * Time since the member last wrote its row. If the row has no report, or is dated in the future,
   * it is at least the time since this instance began to ask for reports.
   */
  ageMs: number;
  /** Missing until the member has noticed that another instance is asking for reports. */
  report: Report | undefined;
}

/**
 * Counts the live instances. The count is kept in the database, because the query rate that the
 * instances share must also be enforced when Redis is down.
 *
 * A read is cheap, but every write costs a disk flush and adds to the database's log. So an
 * instance counts the rows twice a second (a census), but seldom writes its own. It puts a future
 * time in its row, and writes again when that time has come. Only while some instance calls
 * `members` does every census also write the row, with a report.
 */
@Injectable()
export class Fleet implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly id = randomUUID();
  /**
   * The number of instances. It goes down only after four censuses in a row. After an outage, the
   * first instance to reconnect counts only itself, and it must not take the whole query rate.
   */
  size = 1;
  private counts: number[] = [];
  private report: (() => unknown) | undefined;
  private watchingSince = -Infinity;
  private watchingUntil = -Infinity;
  // Errors are ignored, because the heartbeat logs database failures. The last count stays in use.
  private readonly loop = new Loop(
    CENSUS_PAUSE_MS,
    () => this.census(),
    () => undefined,
  );

  constructor(
    private readonly table: InstanceTable,
    private readonly clock: Clock,
  ) {}

  /** Sets the function whose result this instance reports to the others, as JSON. */
  reportWith(report: () => unknown): void {
    this.report = report;
  }

  /** Gives the other live instances. A call also makes them write reports for a few seconds. */
  async members<Report>(): Promise<FleetMember<Report>[]> {
    const now = this.clock.now();
    if (now >= this.watchingUntil) this.watchingSince = now;
    this.watchingUntil = now + WATCH_MS;
    return (await this.table.others(this.id)).map(({ id, ageMs, report }) => ({
      id,
      ageMs: report && ageMs >= 0 ? ageMs : Math.max(ageMs, now - this.watchingSince),
      report: report ? (JSON.parse(report) as Report) : undefined,
    }));
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.loop.start();
    // The other instances reduce their share of the rate at their next census. Wait until then.
    if (this.size > 1) await sleep(CENSUS_PAUSE_MS);
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.loop.stop();
    await this.table.leave(this.id).catch(() => undefined);
  }

  async census(): Promise<void> {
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
