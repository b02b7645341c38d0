import { randomUUID } from 'node:crypto';
import { Injectable, Logger } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { Mysql } from '../database/mysql.js';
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
  /** Counted for a Redis with no identity, where any reconnect may be to another server. */
  private reconnects = 0;
  private reconnectsAtMint = 0;
  private readonly logger = new Logger('Epoch');
  private readonly identityLog = new StateLog('Epoch');

  constructor(
    private readonly mysql: Mysql,
    private readonly redis: RedisConnection,
    private readonly clock: Clock,
  ) {
    redis.onInterrupt(() => this.reconnects++);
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
      if (this.reconnects !== this.reconnectsAtMint) return false;
    }
    return identity === redisIdentity && copies === 1;
  }

  get mayMint(): boolean {
    return this.clock.now() - this.mintedAt >= MINT_PAUSE_MS;
  }

  /** Replaces `previous` with an epoch for our Redis, unless another instance does so first. */
  async mint(previous: EpochRecord): Promise<void> {
    this.mintedAt = this.clock.now();
    const { reconnects } = this;
    const token = randomUUID();
    const identity = await identify(this.redis);
    // An instance that is left behind on a replaced primary must not take the epoch back for it.
    if (![identity, ''].includes(previous.redisIdentity)) await this.redis.link.confirmPrimaries();
    // Redis first: an instance that saw the new epoch without its copy would mint yet another.
    await this.redis.run((client) => client.set(this.copyOf(token), '', 'PX', COPY_TTL_MS));
    const won = await this.replace(previous, { token, redisIdentity: identity });
    this.reconnectsAtMint = reconnects;
    if (!won) return;
    this.minted++;
    const why = previous.redisIdentity ? 'Redis may have lost writes' : 'none was in force';
    this.logger.log(`Started epoch ${token}: ${why}`);
  }

  /** Leaves an epoch that no Redis can be trusted for, and gives its token. */
  async end(current: EpochRecord): Promise<string> {
    if (current.redisIdentity === '') return current.token;
    const token = randomUUID();
    await this.replace(current, { token, redisIdentity: '' });
    return token;
  }

  private async replace(previous: EpochRecord, next: EpochRecord): Promise<boolean> {
    const sql = 'UPDATE breakwater_epoch SET token = ?, redis_identity = ? WHERE token = ?';
    return (await this.mysql.write(sql, [next.token, next.redisIdentity, previous.token])) > 0;
  }

  private copyOf(token: string): string {
    return this.redis.key('epoch', token);
  }
}
