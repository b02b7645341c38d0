import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { Clock } from '../support/clock.js';
import { BEAT_PAUSE_MS } from '../core/log/timing.js';
import type { Applier } from './applier.js';
import { BinlogServer, gapBetween, GapError, isBefore, type Position } from './binlog-server.js';
import type { Term } from './election.js';
import { EventParser } from './event-parser.js';
import { FollowedTables } from './followed-tables.js';
import { Recorder } from './recorder.js';

const CATCH_UP_PAUSE_MS = 10;
const SAVE_PAUSE_MS = 1000;
/**
 * Saving the position adds to the binlog too. So if only other tables have changed, the position is
 * saved only after this many bytes. Otherwise each save would cause the next one.
 */
const BYTES_WORTH_SAVING = 64 * 1024;

/** One connection to the binlog, from its opening until it fails or the term ends. */
interface Following {
  term: Term;
  applier: Applier;
  savedUpTo: Position;
}

/**
 * What the elected instance does: follow the binlog, prove that it keeps up, and save its position.
 * The head is the current end of the binlog.
 *
 *     ──── savedUpTo ───────── appliedUpTo ───────── parsedUpTo ───────── head
 *          the next leader     the `Applier` has     the `EventParser`    MySQL has
 *          starts here         invalidated           has the keys         committed
 */
@Injectable()
export class Leader {
  private readonly logger = new Logger('Binlog');
  private lastSave = { at: -Infinity, events: 0 };

  constructor(
    private readonly server: BinlogServer,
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
    const { recorder, server } = this;
    // Read the saved position first. A position in this binlog then cannot be ahead of the head.
    const position = await recorder.loadPosition();
    const head = await server.head();
    const gap = knownGap ?? (position ? gapBetween(position, head) : 'no position is saved yet');
    if (!gap) return position!;
    // If another instance moved the position first, start again. Either it has recorded the gap, or
    // the next attempt finds the gap again.
    return (await recorder.skip(position, head, gap)) ? head : this.resume();
  }

  private async follow(term: Term): Promise<void> {
    const { server, tables, recorder, clock } = this;
    // Imported on demand, because it loads zongji.
    const { Applier } = await import('./applier.js');
    const source = await server.check();
    const savedUpTo = await this.resume();
    this.logger.log(`Following the binlog from ${savedUpTo.file}:${savedUpTo.offset}`);
    const parser = new EventParser(source.database, tables.mappings, savedUpTo);
    const following = { term, applier: new Applier(source, parser, recorder, clock), savedUpTo };
    try {
      while (!term.ending.aborted) {
        await this.proveCurrent(following);
        await this.waitAndSave(following, BEAT_PAUSE_MS);
      }
    } finally {
      following.applier.close();
    }
  }

  /** Reads the head, waits until it is applied, and leaves the proof for the term's next renewal. */
  private async proveCurrent(following: Following): Promise<void> {
    const { server, clock } = this;
    const { term, applier } = following;
    // Note this before reading the head. By the time the head arrives, the applier may be past it.
    const { appliedUpTo } = applier;
    const at = await server.now();
    const head = await server.head();
    const gap = gapBetween(appliedUpTo, head);
    if (gap) throw new GapError(gap);

    const readAt = clock.now();
    while (isBefore(applier.appliedUpTo, head)) {
      if (term.ending.aborted) return;
      await this.waitAndSave(following, CATCH_UP_PAUSE_MS);
    }
    term.proof = { at, lagMs: Math.round(clock.now() - readAt) };
  }

  /** The applier runs by itself. Every wait looks for its failure and saves, even in a long catch-up. */
  private async waitAndSave(following: Following, ms: number): Promise<void> {
    const { term, applier, savedUpTo } = following;
    await sleep(ms, undefined, { signal: term.ending }).catch(() => undefined);
    applier.throwIfBroken();
    following.savedUpTo = await this.saveIfDue(savedUpTo, applier.appliedUpTo);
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
    await this.recorder.savePosition(appliedUpTo);
    return appliedUpTo;
  }
}
