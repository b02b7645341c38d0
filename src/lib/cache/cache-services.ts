import { Injectable } from '@nestjs/common';
import { ChangeFeed } from '../invalidation/change-feed.js';
import { DirtyKeys } from '../invalidation/dirty-keys.js';
import { Timing } from '../invalidation/timing.js';
import { Trust } from '../invalidation/trust.js';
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
