import { randomInt } from 'node:crypto';
import { HttpStatus, type OnModuleDestroy } from '@nestjs/common';
import type { RedisServer } from '../../launcher/redis-server.js';
import { ProblemException } from '../../../service/http/problem.js';
import { zipf } from '../../rig/index.js';
import type { RedisConnection } from '../../../lib/index.js';
import { Traffic } from './traffic.js';

const READS_PER_SECOND = 600;
const SCANS_PER_SECOND = 200;
const FAR_BEYOND_ANY_ID = 2 ** 40;

export interface DemoSetting {
  /** The demo's private server. Nobody else's Redis is ever frozen or flushed. */
  redis: RedisServer;
  /** Ids 1 to this are read. */
  products: number;
}

export interface DemoState {
  traffic: boolean;
  scan: boolean;
  frozen: boolean;
}

/** What the dashboard's buttons do. */
export class DemoControls implements OnModuleDestroy {
  readonly traffic: Traffic;
  readonly scan = new Traffic(SCANS_PER_SECOND, () =>
    String(randomInt(FAR_BEYOND_ANY_ID, 2 * FAR_BEYOND_ANY_ID)),
  );
  private frozen = false;

  constructor(
    private readonly setting: DemoSetting,
    private readonly connection: RedisConnection,
  ) {
    const popular = zipf({ products: setting.products });
    this.traffic = new Traffic(READS_PER_SECOND, () => popular.next());
  }

  get state(): DemoState {
    return { traffic: this.traffic.running, scan: this.scan.running, frozen: this.frozen };
  }

  freeze(): void {
    this.setting.redis.freeze();
    this.frozen = true;
  }

  resume(): void {
    this.setting.redis.resume();
    this.frozen = false;
  }

  async flush(): Promise<void> {
    if (this.frozen || this.connection.state !== 'up') {
      const detail = 'Redis is not answering. Resume it, and flush it when it is back.';
      throw new ProblemException(HttpStatus.CONFLICT, 'redis-away', detail);
    }
    await this.connection.run((client) => client.flushall());
  }

  onModuleDestroy(): void {
    this.traffic.stop();
    this.scan.stop();
    this.resume();
  }
}
