import { Injectable } from '@nestjs/common';
import { ChangeTables, type LogRow, type OutboxRow } from '../../stores/database/change-tables.js';
import type { LogPosition } from '../../stores/database/own-sql.js';
import { toAsciiJson } from './outbox.js';
import { chunks } from '../../support/chunks.js';
import { StateLog } from '../../support/logs.js';
import { WritePath } from '../write.js';
import { collapse, isFlood, subjectsOfFlood } from './flood.js';
import { History } from './history.js';
import { changesOf, condense } from './tags.js';
import { BEAT_PAUSE_MS, Timing } from './timing.js';

/** No instance moves rows this soon after another did, so a fleet adds about five rows a second. */
const PACE_MS = BEAT_PAUSE_MS - 20;
/** A row seems this far in the future only if the database's clock was set back. */
const FUTURE_MS = 20;
const TAGS_PER_LOG_ROW = 1000;
const ROWS_WORTH_PRUNING = 100;

/**
 * Moves outbox rows to the log. Outbox ids commit out of order, so an instance cannot follow the
 * outbox by id. The log has one order for all instances. Every instance runs these steps, with no
 * leader and no lock:
 *
 *     1. add the rows' tags to the log, if no other instance has taken the next position
 *     2. delete the rows from the outbox
 *     3. delete the keys from Redis again: the delayed second delete
 *
 * Each step commits separately, so a frozen instance blocks no other. After a crash between the
 * first two steps, the rows are logged twice, which costs one more load.
 */
@Injectable()
export class Mover {
  /** The other rows that a heartbeat found during a flood. They do not wait for its end. */
  besideFlood: OutboxRow[] = [];
  /** A shutdown does not wait for the end of a flood either. */
  isStopping = false;
  private moving: Promise<void> | undefined;
  private prunedBefore = 0;
  private readonly logger = new StateLog('Outbox');

  constructor(
    private readonly tables: ChangeTables,
    private readonly history: History,
    private readonly writes: WritePath,
    private readonly timing: Timing,
  ) {}

  /** Resolves when the move in progress has ended. */
  async idle(): Promise<void> {
    await this.moving;
  }

  /** Starts to move the rows that are due. */
  consider(outbox: OutboxRow[], newest: LogRow): void {
    if (isYoungerThan(PACE_MS, newest)) return;
    const { secondDeleteDelayMs } = this.timing;
    const due = outbox.filter((row) => !isYoungerThan(secondDeleteDelayMs, row));
    if (due.length > 0 || this.history.lastUnhashed > 0) this.start(() => this.move(due, newest));
  }

  /**
   * Starts to move a page of rows, due or not, and then the rest of the flood. It deletes only rows
   * that it has read. Deleting all the rows of a subject would be faster, but could lose a write:
   *
   *     mover:   log `@orders` ............................. delete every row about `orders`
   *     reader:                 stamp, load v1, store                     v1 looks current
   *     writer:                                 commit v2
   */
  hurry(page: OutboxRow[], newest: LogPosition): void {
    const { pageRows } = this.tables;
    this.start(async () => {
      let last: LogPosition | undefined = newest;
      while (!this.isStopping) {
        const flooded = isFlood(page, pageRows) ? subjectsOfFlood(page) : [];
        last = await this.move([...page, ...this.besideFlood.splice(0)], last, flooded);
        if (!last || page.length < pageRows) return;
        page = await this.tables.firstPage();
        if (page.length < pageRows) return;
      }
    });
  }

  private start(work: () => Promise<unknown>): void {
    this.moving ??= work()
      .then(
        () => this.logger.working('Outbox rows reach the log again'),
        (error: unknown) => this.logger.broken('Could not move outbox rows to the log', error),
      )
      .finally(() => (this.moving = undefined));
  }

  /** Gives the last row that it added to the log, or nothing if another instance was first. */
  private async move(
    rows: OutboxRow[],
    newest: LogPosition,
    flooded: string[] = [],
  ): Promise<LogPosition | undefined> {
    const tags = condense(collapse(rows, flooded));
    let last: LogPosition | undefined = newest;
    for (const some of tags.length > 0 ? chunks(tags, TAGS_PER_LOG_ROW) : [[]]) {
      last = await this.tables.appendToLog(last, toAsciiJson(some));
      if (!last) return undefined;
    }
    if (rows.length > 0) await this.tables.removeFromOutbox(rows, last);
    this.writes.delayedSecondDelete(changesOf(tags));
    await (this.history.lastUnhashed > 0 ? this.pruneUnhashed(last) : this.prune());
    return last;
  }

  /**
   * Deletes the rows that hold values in plain text, which could stay for years in a quiet log. The
   * log must never be empty, so the move has added a row, even if it had no tags for it.
   */
  private async pruneUnhashed(added: LogPosition): Promise<void> {
    await this.tables.pruneLog(added);
    if (this.history.lastUnhashed < added.position) this.history.lastUnhashed = 0;
  }

  /**
   * Deletes old log rows. It keeps as many as an instance remembers, so that a new instance can
   * check the entries that are already in Redis.
   */
  private async prune(): Promise<void> {
    const { oldest } = this.history;
    if (!oldest || Math.abs(oldest.position - this.prunedBefore) < ROWS_WORTH_PRUNING) return;
    await this.tables.pruneLog(oldest);
    this.prunedBefore = oldest.position;
  }
}

function isYoungerThan(ms: number, { ageMs }: { ageMs: number }): boolean {
  return ageMs > -FUTURE_MS && ageMs < ms;
}
