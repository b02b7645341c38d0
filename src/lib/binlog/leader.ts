import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { BinlogServer } from './mysql/binlog-server.js';
import { GapError } from './mysql/binlog.errors.js';
import type { Proof } from './mysql/leader-lease.js';
import { gapBetween, isBefore, type Position } from './mysql/position.js';
import { SavedPosition } from './mysql/saved-position.js';
import { Clock } from '../support/clock.js';
import { BEAT_PAUSE_MS } from '../core/log/timing.js';
import type { Term } from './election.js';
import { FollowedTables } from './followed-tables.js';
import type { Follower } from './follower.js';
import { LogReader } from './log-reader.js';
import { Recorder } from './recorder.js';

const CATCH_UP_PAUSE_MS = 10;
const SAVE_PAUSE_MS = 1000;
/**
 * Saving the position adds to the binlog too. So if only other tables have changed, the position is
 * saved only after this many bytes. Otherwise each save would cause the next one.
 */
const BYTES_WORTH_SAVING = 64 * 1024;

/**
 * What the elected instance does: follow the binlog, prove that it keeps up, and save its position.
 * The head is the current end of the binlog.
 *
 *     ──── savedUpTo ───────── appliedUpTo ───────── readUpTo ───────── head
 *          a successor         the `Follower` has    the `LogReader`    MySQL has
 *          starts here         invalidated           has the keys       committed
 */
@Injectable()
export class Leader {
  private readonly logger = new Logger('Binlog');
  private lastSave = { at: -Infinity, events: 0 };

  constructor(
    private readonly server: BinlogServer,
    private readonly savedPosition: SavedPosition,
    private readonly tables: FollowedTables,
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {}

  get counts(): { events: number; gaps: number } {
    return { ...this.recorder.counts };
  }

  /** Resolves when the term ends. Rejects if MySQL fails, so that another instance may try. */
  async lead(term: Term): Promise<void> {
    while (!term.ending.aborted) {
      try {
        await this.follow(term);
      } catch (error) {
        if (!(error instanceof GapError)) throw error;
        await this.resume(error.message);
      }
    }
  }

  /**
   * Gives the position to read from. That is the saved position if it is usable. Otherwise it
   * records a gap, and gives the head.
   */
  async resume(knownGap?: string): Promise<Position> {
    const { savedPosition, server } = this;
    // Read the saved position first. A position in this binlog then cannot be ahead of the head.
    const position = await savedPosition.load();
    const head = await server.head();
    const gap = knownGap ?? (position ? gapBetween(position, head) : 'no position is saved yet');
    if (!gap) return position!;
    // If another instance moved the position first, start again. Either it has recorded the gap, or
    // the next attempt finds the gap again.
    return (await this.recorder.skip(position, head, gap)) ? head : this.resume();
  }

  private async follow({ ending, prove }: Term): Promise<void> {
    const { server, tables, recorder, clock } = this;
    const { Follower } = await import('./follower.js');
    const source = await server.check();
    let savedUpTo = await this.resume();
    this.logger.log(`Following the binlog from ${savedUpTo.file}:${savedUpTo.offset}`);
    const reader = new LogReader(source.database, tables.mappings, savedUpTo);
    const follower = new Follower(source, reader, recorder.record.bind(recorder), clock);
    // The follower runs by itself. Every wait checks on it and saves, even during a long catch-up.
    const waitAndSave = async (ms: number): Promise<void> => {
      await sleep(ms, undefined, { signal: ending }).catch(() => undefined);
      follower.throwIfBroken();
      savedUpTo = await this.saveIfDue(savedUpTo, follower.appliedUpTo);
    };
    try {
      while (!ending.aborted) {
        const proof = await this.reachHead(follower, waitAndSave, ending);
        if (proof) prove(proof);
        await waitAndSave(BEAT_PAUSE_MS);
      }
    } finally {
      follower.close();
    }
  }

  /** Reads the head and waits until it is applied. Gives no proof if the term ends first. */
  private async reachHead(
    follower: Follower,
    waitAndSave: (ms: number) => Promise<void>,
    ending: AbortSignal,
  ): Promise<Proof | undefined> {
    const { server, clock } = this;
    // Note this before reading the head. Afterwards, the follower may have validly passed it.
    const { appliedUpTo } = follower;
    const at = await server.now();
    const head = await server.head();
    const gap = gapBetween(appliedUpTo, head);
    if (gap) throw new GapError(gap);

    const readAt = clock.now();
    while (isBefore(follower.appliedUpTo, head)) {
      if (ending.aborted) return undefined;
      await waitAndSave(CATCH_UP_PAUSE_MS);
    }
    return { at, lagMs: Math.round(clock.now() - readAt) };
  }

  /** Gives the saved position, new or unchanged. The next leader reads again from there. */
  private async saveIfDue(savedUpTo: Position, appliedUpTo: Position): Promise<Position> {
    const now = { at: this.clock.now(), events: this.recorder.counts.events };
    const worthIt =
      now.events !== this.lastSave.events ||
      appliedUpTo.file !== savedUpTo.file ||
      appliedUpTo.offset - savedUpTo.offset >= BYTES_WORTH_SAVING;
    if (!worthIt || now.at - this.lastSave.at < SAVE_PAUSE_MS) return savedUpTo;
    this.lastSave = now;
    await this.savedPosition.advance(appliedUpTo);
    return appliedUpTo;
  }
}
