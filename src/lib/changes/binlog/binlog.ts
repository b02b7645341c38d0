import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnModuleInit,
  Optional,
} from '@nestjs/common';
import { Locks } from '../../lock/locks.js';
import { Mysql, STATEMENT_DEADLINE_MS } from '../../database/mysql.js';
import { RedisConnection } from '../../redis/redis-connection.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/state-log.js';
import { imported } from '../../nest/support/wiring.js';
import { ChangeFeed, type FeedState } from '../change-feed.js';
import type { Change } from '../change.js';
import { Caches } from '../caches.js';
import { Outbox } from '../outbox.js';
import { BEAT_PAUSE_MS, Timing } from '../timing.js';
import { Trust } from '../trust.js';
import { BinlogServer } from './binlog-server.js';
import { UnusableBinlogError } from './binlog.errors.js';
import { BINLOG_OPTIONS, type BinlogOptions } from './binlog.options.js';
import { Election } from './election.js';
import { Leader } from './leader.js';
import { Progress } from './progress.js';
import { SavedPosition } from './saved-position.js';

/** After a failure, long enough for another instance to take the lock first. */
const STAND_ASIDE_MS = 1000;
const RECHECK_PAUSE_MS = 5000;

export interface BinlogStats {
  /** `none`: the binlog is switched off or cannot be followed. */
  state: FeedState;
  leader: boolean;
  /** Missing while the state is `none`. */
  lagMs: number | undefined;
  /** Keys that this instance invalidated for the binlog. */
  events: number;
  /** Times that this instance invalidated everything, since the log could not name the keys. */
  gaps: number;
}

/** Invalidates what plain SQL changes. Every instance stands for election, and one follows. */
@Injectable()
export class Binlog implements OnModuleInit, OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly setupLog = new StateLog('Binlog');
  private readonly linkLog = new StateLog('Binlog');
  private readonly server: BinlogServer;
  private readonly progress: Progress;
  private readonly election: Election;
  private readonly leader: Leader;
  private readonly loops: Loop[];
  private usable = false;

  constructor(
    @Inject(BINLOG_OPTIONS) private readonly options: BinlogOptions,
    private readonly mysql: Mysql,
    private readonly outbox: Outbox,
    private readonly feed: ChangeFeed,
    private readonly caches: Caches,
    redis: RedisConnection,
    clock: Clock,
    timing: Timing,
    trust: Trust,
    @Optional() @Inject(Locks) locks?: Locks,
  ) {
    const mappings = options.tables.map(({ table, cache, keyColumn = 'id' }) => {
      const parseKey = (raw: string): string => caches.keyParser(cache)(raw);
      return { table, cache, keyColumn, parseKey };
    });
    // During a deploy that adds a table, the old leader must not speak for the new instances.
    const described = mappings.map((mapping) => JSON.stringify(mapping)).toSorted();
    const feedName = createHash('sha1').update(described.join()).digest('hex');

    this.server = new BinlogServer(mysql, mappings);
    this.progress = new Progress(redis, clock, timing.boundMs, feedName);
    this.election = new Election(imported(locks, 'BinlogModule', 'LockModule'), trust, feedName);
    this.leader = new Leader({
      server: this.server,
      savedPosition: new SavedPosition(mysql, feedName),
      progress: this.progress,
      clock,
      mappings,
      apply: (changes) => this.apply(changes),
    });
    // `stand` reports its own failures, and the heartbeat reports those of Redis.
    const ignore = (): void => undefined;
    this.loops = [
      new Loop(BEAT_PAUSE_MS, (stopping) => this.stand(stopping), ignore),
      new Loop(BEAT_PAUSE_MS, () => this.progress.refresh(), ignore),
    ];
  }

  stats(): BinlogStats {
    const lagMs = this.usable ? this.progress.lagMs : undefined;
    return { state: this.state(), leader: this.election.won, lagMs, ...this.leader.counts };
  }

  async onModuleInit(): Promise<void> {
    const { tables, mode = 'on' } = this.options;
    for (const { cache } of tables) {
      // Stops the boot if there is no such cache.
      this.caches.keyParser(cache);
      this.feed.attach(cache, () => this.state());
    }
    if (mode === 'off') return;
    try {
      await this.check();
    } catch (cause) {
      if (mode === 'auto') return this.report(cause);
      throw new Error(`Cannot follow the binlog: ${(cause as Error).message}`, { cause });
    }
    // A first start ends the epoch. Better now than after we have filled the cache; should it
    // fail, the leader does it.
    await this.leader.resume().catch(() => undefined);
  }

  onApplicationBootstrap(): void {
    if (this.options.mode !== 'off') for (const loop of this.loops) void loop.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()));
  }

  private state(): FeedState {
    if (!this.usable) return 'none';
    return this.progress.isCurrent ? 'current' : 'behind';
  }

  private async check(): Promise<void> {
    // Imported late, here and in `Leader`, so that an app without a binlog never loads its reader.
    const { probe } = await import('./event-stream.js');
    await probe(await this.server.check(), await this.server.head());
    this.usable = true;
    this.setupLog.working('The binlog can be followed now');
  }

  private async stand(stopping: AbortSignal): Promise<void> {
    const mended = (): void => this.linkLog.working('The binlog is followed again');
    try {
      if (!this.usable) {
        await sleep(RECHECK_PAUSE_MS, undefined, { signal: stopping });
        await this.check();
      }
      await this.election.stand(stopping, (ending) => this.leader.lead(ending, mended));
      if (this.progress.isCurrent) mended();
    } catch (error) {
      stopping.throwIfAborted();
      if (error instanceof UnusableBinlogError) this.usable = false;
      this.report(error);
      await sleep(STAND_ASIDE_MS, undefined, { signal: stopping });
    }
  }

  private report(error: unknown): void {
    if (this.usable) this.linkLog.broken('Stopped following the binlog', error);
    else this.setupLog.broken('Changes by plain SQL go unnoticed. Cannot follow the binlog', error);
  }

  /**
   * The outbox row comes first. An event can arrive before its commit is visible, and a reader
   * would then store the old value again; but MySQL commits in the order of its log, so once our
   * row has committed, so has theirs. The row is also the second delete, and the retry if Redis fails.
   */
  private async apply(changes: Change[]): Promise<void> {
    await this.mysql.withConnection(STATEMENT_DEADLINE_MS, ({ manager }) =>
      this.outbox.add(manager, changes),
    );
    await this.caches.invalidate(changes).catch(() => undefined);
  }
}
