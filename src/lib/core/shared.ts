import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import { Gate } from './avalanche/gate.js';
import { Memory, type MemoryOptions } from './copies/memory.js';
import { CatchUp } from './log/catch-up.js';
import { Freshness } from './log/freshness.js';
import { History } from './log/history.js';

/** What all the caches of an app share. */
@Injectable()
export class Shared implements OnApplicationShutdown {
  readonly memory: Memory;

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: MemoryOptions,
    readonly redis: RedisConnection,
    readonly gate: Gate,
    readonly history: History,
    readonly freshness: Freshness,
    readonly catchUp: CatchUp,
    readonly clock: Clock,
    readonly switches: Switches,
  ) {
    this.memory = new Memory(options.localTotalBytes);
  }

  onApplicationShutdown(): void {
    this.memory.release();
  }
}
