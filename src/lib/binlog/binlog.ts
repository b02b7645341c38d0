// A write by plain SQL, or by another program, does not tell the cache. But MySQL puts every commit
// into its binlog. One instance, the leader, follows the binlog as a replica does, and invalidates
// what has changed. If the binlog cannot say which keys those are, that is a gap, and the whole
// cache is invalidated.
//
// This file starts and stops that work. A change then passes through:
//
//     event-stream.ts   the replication connection
//     event-parser.ts   events become keys and gaps (with rows-event.ts and statement.ts)
//     recorder.ts       keys and gaps become an outbox row, as for a write of the app
//
// Around them:
//
//     applier.ts        runs those three, for one connection
//     leader.ts         chooses where to start, proves that it keeps up, and saves its position
//     election.ts       chooses the leader, and carries its proof to the other instances
//     binlog-server.ts  asks MySQL for its settings, and for the end of its binlog
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnModuleInit,
} from '@nestjs/common';
import { Loop } from '../support/loop.js';
import { importPeer } from '../support/packages.js';
import { StateLog } from '../support/logs.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { ChangeFeed, type FeedState } from '../core/penetration/existing-keys.js';
import { BEAT_PAUSE_MS } from '../core/log/timing.js';
import { BinlogServer, UnusableBinlogError } from './binlog-server.js';
import { BINLOG_OPTIONS, type BinlogOptions } from './binlog.options.js';
import { Election } from './election.js';
import { Leader } from './leader.js';

/** After a failure, an instance waits this long, so that another can become the leader first. */
const RETRY_PAUSE_MS = 1000;
const RECHECK_PAUSE_MS = 5000;

export interface BinlogStats {
  /** `none`: the binlog is switched off or cannot be followed. */
  state: FeedState;
  leader: boolean;
  /** Missing while the state is `none`. */
  lagMs: number | undefined;
  /** Keys that this instance invalidated for the binlog. */
  events: number;
  /** How often this instance invalidated whole caches, because the binlog did not show the keys. */
  gaps: number;
}

/**
 * Invalidates the rows that plain SQL changes. The instances elect one leader to read the binlog.
 */
@Injectable()
export class Binlog implements OnModuleInit, OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly setupLog = new StateLog('Binlog');
  private readonly linkLog = new StateLog('Binlog');
  private readonly loops: Loop[];
  private usable = false;

  constructor(
    @Inject(BINLOG_OPTIONS) private readonly options: BinlogOptions,
    private readonly server: BinlogServer,
    private readonly election: Election,
    private readonly leader: Leader,
    private readonly feed: ChangeFeed,
    private readonly caches: CacheRegistry,
  ) {
    // `leadIfNeeded` reports every failure that matters.
    const ignore = (): void => undefined;
    this.loops = [
      new Loop(BEAT_PAUSE_MS, (stopping) => this.leadIfNeeded(stopping), ignore),
      new Loop(BEAT_PAUSE_MS, () => this.watchLeader(), ignore),
    ];
  }

  stats(): BinlogStats {
    const lagMs = this.usable ? this.election.lagMs : undefined;
    return { state: this.state(), leader: this.election.isLeader, lagMs, ...this.leader.counts };
  }

  async onModuleInit(): Promise<void> {
    await Promise.all([this.prepare(), this.server.warnOfCascades()]);
  }

  onApplicationBootstrap(): void {
    if (this.options.mode !== 'off') for (const loop of this.loops) void loop.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()));
  }

  private async prepare(): Promise<void> {
    const { tables, mode = 'on' } = this.options;
    for (const { cache } of tables) {
      // Stops the boot if there is no such cache.
      this.caches.get(cache);
      this.feed.attach(cache, () => this.state());
    }
    if (mode === 'off') return;
    try {
      await this.verify();
    } catch (cause) {
      if (mode === 'auto') return this.report(cause);
      throw new Error(`Cannot follow the binlog: ${(cause as Error).message}`, { cause });
    }
    // On the first start no position is saved, which counts as a gap. Recording the gap now stops
    // even the first reads from using older copies. If this fails, the leader records it later.
    await this.leader.resume().catch(() => undefined);
  }

  private state(): FeedState {
    if (!this.usable) return 'none';
    return this.election.isCurrent ? 'current' : 'behind';
  }

  private async verify(): Promise<void> {
    const { probe } = await importPeer('@vlasky/zongji', () => import('./event-stream.js'));
    await probe(await this.server.check(), await this.server.head());
    this.usable = true;
    this.setupLog.working('The binlog can be followed now');
  }

  private async watchLeader(): Promise<void> {
    if (!this.usable) return;
    await this.election.refresh();
    const { hasLeader, isCurrent } = this.election;
    if (hasLeader && isCurrent) this.linkLog.working('The binlog is followed again');
  }

  private async leadIfNeeded(stopping: AbortSignal): Promise<void> {
    try {
      if (!this.usable) {
        await sleep(RECHECK_PAUSE_MS, undefined, { signal: stopping });
        await this.verify();
      }
      if (this.election.hasLeader) return;
      const term = await this.election.tryToLead(stopping);
      if (term) await this.leader.lead(term).finally(() => term.end());
    } catch (error) {
      stopping.throwIfAborted();
      if (error instanceof UnusableBinlogError) this.usable = false;
      this.report(error);
      await sleep(RETRY_PAUSE_MS, undefined, { signal: stopping });
    }
  }

  private report(error: unknown): void {
    if (this.usable) this.linkLog.broken('Stopped following the binlog', error);
    else this.setupLog.broken('Changes by plain SQL go unnoticed. Cannot follow the binlog', error);
  }
}
