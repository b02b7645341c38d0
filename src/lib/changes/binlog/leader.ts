import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { Clock } from '../../support/clock.js';
import type { Change } from '../change.js';
import { BEAT_PAUSE_MS } from '../timing.js';
import type { BinlogServer } from './binlog-server.js';
import { GapError } from './binlog.errors.js';
import type { Follower } from './follower.js';
import { LogReader, type Mapping } from './log-reader.js';
import { gapBetween, isBefore, type Position } from './position.js';
import type { Progress } from './progress.js';
import type { SavedPosition } from './saved-position.js';

const CATCH_UP_PAUSE_MS = 10;
const SAVE_PAUSE_MS = 1000;
/** A save is itself logged, so less than this of other tables' events must not call for one. */
const BYTES_WORTH_SAVING = 64 * 1024;

export interface LeaderParts {
  server: BinlogServer;
  savedPosition: SavedPosition;
  progress: Progress;
  clock: Clock;
  mappings: Mapping[];
  apply: (changes: Change[]) => Promise<void>;
}

/**
 * What the elected instance does: follow the log, prove that it keeps up, and save its place.
 *
 *     ──── savedUpTo ───────── appliedUpTo ───────── readUpTo ───────── head
 *          a successor         the `Follower` has    the `LogReader`    MySQL has
 *          starts here         invalidated           has the keys       committed
 */
export class Leader {
  /** Keys invalidated, and epochs ended because the log could not name the keys. */
  readonly counts = { events: 0, gaps: 0 };
  private readonly logger = new Logger('Binlog');
  private lastSave = { at: -Infinity, events: 0 };

  constructor(private readonly parts: LeaderParts) {}

  /** Resolves when `ending` aborts. Rejects if MySQL fails, so that another instance may try. */
  async lead(ending: AbortSignal, onCurrent: () => void): Promise<void> {
    while (!ending.aborted) {
      try {
        await this.follow(ending, onCurrent);
      } catch (error) {
        if (!(error instanceof GapError)) throw error;
        await this.resume(error.message);
      }
    }
  }

  /** Where to read from: the saved position, or else the head, in a new epoch. */
  async resume(knownGap?: string): Promise<Position> {
    const { savedPosition, server } = this.parts;
    // In this order, so that a position of this log can never be ahead of the head.
    const position = await savedPosition.load();
    const head = await server.head();
    const gap = knownGap ?? (position ? gapBetween(position, head) : 'no position is saved yet');
    if (position && !gap) return position;
    // Whoever moved the position first has dealt with the gap, or else we shall meet it again.
    if (!(await savedPosition.skip(position, head))) return this.resume();
    this.counts.gaps++;
    this.logger.log(`Invalidated everything and went on from ${head.file}:${head.offset}: ${gap}`);
    return head;
  }

  private async follow(ending: AbortSignal, onCurrent: () => void): Promise<void> {
    const { server, mappings, clock } = this.parts;
    const { Follower } = await import('./follower.js');
    const source = await server.check();
    let savedUpTo = await this.resume();
    this.logger.log(`Following the binlog from ${savedUpTo.file}:${savedUpTo.offset}`);
    const reader = new LogReader(source.database, mappings, savedUpTo);
    const follower = new Follower(source, reader, (changes) => this.apply(changes), clock);
    // The follower runs by itself. Every wait checks on it and saves, even during a long catch-up.
    const waitAndSave = async (ms: number): Promise<void> => {
      await sleep(ms, undefined, { signal: ending }).catch(() => undefined);
      follower.throwIfBroken();
      savedUpTo = await this.saveIfDue(savedUpTo, follower.appliedUpTo);
    };
    try {
      while (!ending.aborted) {
        if (await this.reachHead(follower, waitAndSave, ending)) onCurrent();
        await waitAndSave(BEAT_PAUSE_MS);
      }
    } finally {
      follower.close();
    }
  }

  /** Reads the head, waits until it is applied, and tells the fleet. False if the term ends first. */
  private async reachHead(
    follower: Follower,
    waitAndSave: (ms: number) => Promise<void>,
    ending: AbortSignal,
  ): Promise<boolean> {
    const { server, progress, clock } = this.parts;
    // Before the head is read: later, the follower may rightly have passed it.
    const { appliedUpTo } = follower;
    const prove = await progress.begin();
    const head = await server.head();
    const gap = gapBetween(appliedUpTo, head);
    if (gap) throw new GapError(gap);

    const readAt = clock.now();
    while (isBefore(follower.appliedUpTo, head)) {
      if (ending.aborted) return false;
      await waitAndSave(CATCH_UP_PAUSE_MS);
    }
    await prove(clock.now() - readAt);
    return true;
  }

  private async apply(changes: Change[]): Promise<void> {
    await this.parts.apply(changes);
    for (const { keys } of changes) this.counts.events += keys.length;
  }

  /** Gives the position that is saved afterwards. A successor repeats what lies past it. */
  private async saveIfDue(savedUpTo: Position, appliedUpTo: Position): Promise<Position> {
    const now = { at: this.parts.clock.now(), events: this.counts.events };
    const worthIt =
      now.events !== this.lastSave.events ||
      appliedUpTo.file !== savedUpTo.file ||
      appliedUpTo.offset - savedUpTo.offset >= BYTES_WORTH_SAVING;
    if (!worthIt || now.at - this.lastSave.at < SAVE_PAUSE_MS) return savedUpTo;
    this.lastSave = now;
    await this.parts.savedPosition.advance(appliedUpTo);
    return appliedUpTo;
  }
}
