import { randomUUID } from 'node:crypto';
import { Injectable, Logger } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { Mysql } from '../mysql/mysql.js';
import { HIDDEN_IDENTITY, identify } from '../redis/identity.js';
import { RedisConnection } from '../redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { StateLog } from '../support/state-log.js';

/** Instances on either side of a failover take the epoch from each other. Not too often. */
const MINT_PAUSE_MS = 1000;
/** Every beat renews the copy in use, so only those of past epochs expire. */
const COPY_TTL_MS = 3_600_000;

export interface EpochRecord {
  token: string;
  redisIdentity: string;
}

/** Makes every instance drop all that it has cached, within the bound. Needs only MySQL. */
export async function invalidateEverything(mysql: Pick<DataSource, 'query'>): Promise<void> {
  // An epoch that belongs to no Redis: the first instance to see it mints the next one.
  await mysql.query(`REPLACE INTO breakwater_epoch VALUES (1, ?, '')`, [randomUUID()]);
}

/**
 * A Redis that restarts or fails over may bring back entries that were deleted. So entries carry
 * an epoch, which ends whenever that may have happened. MySQL holds it, so that two instances on
 * either side of a failover cannot both believe their own primary.
 */
@Injectable()
export class Epoch {
  minted = 0;
  private mintedAt = -Infinity;
  private reconnected = false;
  private readonly logger = new Logger('Epoch');
  private readonly identityLog = new StateLog('Epoch');

  constructor(
    private readonly mysql: Mysql,
    private readonly redis: RedisConnection,
    private readonly clock: Clock,
  ) {
    redis.onInterrupt(() => (this.reconnected = true));
  }

  /** Whether the Redis that we talk to is the one that this epoch was minted for, data and all. */
  async stands({ token, redisIdentity }: EpochRecord): Promise<boolean> {
    const [identity, copies] = await Promise.all([
      identify(this.redis),
      // FLUSHALL leaves the identity alone, but takes this key.
      this.redis.run((client) => client.pexpire(this.copyOf(token), COPY_TTL_MS)),
    ]);
    if (identity === HIDDEN_IDENTITY) {
      this.identityLog.broken(
        'Redis hides run_id or master_replid from INFO. Every reconnect will empty the cache, and ' +
          'a failover or restore that no instance sees as a reconnect can bring old entries back',
      );
      if (this.reconnected) return false;
    }
    return identity === redisIdentity && copies === 1;
  }

  get mayMint(): boolean {
    return this.clock.now() - this.mintedAt >= MINT_PAUSE_MS;
  }

  /** Replaces `previous` by compare-and-set. Gives nothing if another instance did so first. */
  async mint(previous: EpochRecord, reason: string): Promise<string | undefined> {
    this.mintedAt = this.clock.now();
    this.reconnected = false;
    const token = randomUUID();
    const identity = await identify(this.redis);
    // An instance that is left behind on a replaced primary must not take the epoch back for it.
    if (![identity, ''].includes(previous.redisIdentity)) await this.redis.link.confirmPrimaries();
    // Redis first: an instance that saw the new epoch without its copy would mint yet another.
    await this.redis.run((client) => client.set(this.copyOf(token), '', 'PX', COPY_TTL_MS));
    const won = await this.mysql.write(
      'UPDATE breakwater_epoch SET token = ?, redis_identity = ? WHERE token = ?',
      [token, identity, previous.token],
    );
    if (!won) return undefined;
    this.minted++;
    this.logger.log(`Started epoch ${token}: ${reason}`);
    return token;
  }

  private copyOf(token: string): string {
    return this.redis.key('epoch', token);
  }
}
