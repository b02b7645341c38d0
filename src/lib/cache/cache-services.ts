import { Injectable } from '@nestjs/common';
import { ChangeFeed } from '../changes/change-feed.js';
import { DirtyKeys } from '../changes/dirty-keys.js';
import { Timing } from '../changes/timing.js';
import { Trust } from '../changes/trust.js';
import { RedisConnection } from '../redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { Gate } from './avalanche/gate.js';

/** What all the caches of an app share. */
@Injectable()
export class CacheServices {
  constructor(
    readonly redis: RedisConnection,
    readonly gate: Gate,
    readonly trust: Trust,
    readonly dirty: DirtyKeys,
    readonly feed: ChangeFeed,
    readonly timing: Timing,
    readonly clock: Clock,
    readonly switches: Switches,
  ) {}
}
