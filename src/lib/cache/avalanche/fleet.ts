import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type BeforeApplicationShutdown, Injectable, type OnModuleInit } from '@nestjs/common';
import { Mysql } from '../../mysql/mysql.js';
import { Loop } from '../../support/loop.js';

const CENSUS_PAUSE_MS = 500;
export const LIVE_FOR_SECONDS = 5;
const CENSUSES_REMEMBERED = 4;

/** Counts the live instances in MySQL, since the rate that they share must hold with Redis gone. */
@Injectable()
export class Fleet implements OnModuleInit, BeforeApplicationShutdown {
  readonly id = randomUUID();
  /** After an outage the first instance back counts only itself, so a fall is believed slowly. */
  size = 1;
  private counts: number[] = [];
  // The heartbeat reports MySQL's failures. Meanwhile the last count stands.
  private readonly loop = new Loop(
    CENSUS_PAUSE_MS,
    () => this.census(),
    () => undefined,
  );

  constructor(private readonly mysql: Mysql) {}

  async onModuleInit(): Promise<void> {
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
    await this.mysql.write(
      `INSERT INTO breakwater_instances (id, seen_at) VALUES (?, UTC_TIMESTAMP(3))
       ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP(3)`,
      [this.id],
    );
    const [row] = await this.mysql.read<{ live: string }>(
      `SELECT COUNT(*) AS live FROM breakwater_instances
       WHERE seen_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND`,
      [LIVE_FOR_SECONDS],
    );
    this.counts = [...this.counts, Number(row?.live)].slice(-CENSUSES_REMEMBERED);
    this.size = Math.max(1, ...this.counts);
  }
}
