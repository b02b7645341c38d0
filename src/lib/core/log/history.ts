import { type LogRow, newToken } from '../../stores/database/change-tables.js';
import type { LogPosition } from '../../stores/database/own-sql.js';
import { Coverage, isUnhashed, withoutUnhashed } from './row-tags.js';
import { NO_STAMP, type Stamp } from './stamp.js';
import { anyTagOf, isWide, wideTagOf } from './tags.js';

export interface HistoryLimits {
  /** Rows whose tokens are remembered. A busy fleet adds about five a second. */
  rows: number;
  /** Tags that are remembered, over all those rows. */
  tags: number;
}

const LIMITS: HistoryLimits = { rows: 10_000, tags: 200_000 };
/** A table or a cache with no more than this share of the tags is quiet. */
const QUIET_SHARE = 0.2;
const PAST_EPOCHS = 100;

/**
 * What this instance remembers of the log, in bounded memory:
 *
 *     ── unknown ──┬── tokens only ──┬── tokens and tags ──┐
 *                first           firstWithTags       stamp.position
 *
 * When it forgets the tags of a row, it records a change of their wide tags at that row. So
 * forgetting can cause a miss but never an old value. It keeps the tags of quiet tables and caches
 * for as long as the tokens, so that a busy one does not cause misses in them.
 */
export class History {
  /** The newest position in the log that this instance has read. */
  stamp = NO_STAMP;
  /** The database's epoch. The stamp has another one while stamps are private. */
  epoch = NO_STAMP.epoch;
  /** Increases whenever the result of one of the methods below may have changed. */
  version = 0;
  /** The position of the last row that holds values of columns in plain text, or 0. */
  lastUnhashed = 0;
  readonly coverage = new Coverage();
  private readonly rows = new Map<number, { token: string; tags: string[] }>();
  private readonly lastChanges = new Map<string, number>();
  private first = 0;
  private firstWithTags = 0;
  /** How many tags are remembered from `firstWithTags` on, and before it. */
  private tagCount = 0;
  private spared = 0;
  private readonly countsByWideTag = new Map<string, number>();
  private pastEpochs: string[] = [];
  private privateEpoch: string | undefined;

  constructor(private readonly limits = LIMITS) {}

  /** The oldest row whose tags are remembered. The log need not keep the rows before it. */
  get oldest(): LogPosition | undefined {
    const row = this.rows.get(this.firstWithTags);
    return row && { position: this.firstWithTags, token: row.token };
  }

  get newestTags(): readonly string[] {
    return this.rows.get(this.stamp.position)?.tags ?? [];
  }

  /** Whether the stamp has this epoch, and matches a log row that this instance remembers. */
  knows({ epoch, position, token }: Stamp): boolean {
    const known = position === this.stamp.position ? this.stamp : this.rows.get(position);
    return epoch === this.stamp.epoch && token === known?.token;
  }

  isAhead({ epoch, position }: Stamp): boolean {
    return epoch === this.stamp.epoch && position > this.stamp.position;
  }

  /** Whether a row after `position` names exactly this tag. */
  changedAfter(position: number, tag: string): boolean {
    return (this.lastChanges.get(tag) ?? 0) > position;
  }

  /**
   * Whether a row after `position` names the tag or its wide tag. It is also true if some of those
   * rows have been forgotten.
   */
  mayHaveChangedAfter(position: number, tag: string): boolean {
    return (
      position < this.first ||
      this.changedAfter(position, tag) ||
      this.changedAfter(position, wideTagOf(tag))
    );
  }

  /**
   * Gives the tags of the rows after a known stamp, and the stamp of the last row included. It
   * stops once it has `enough` tags.
   */
  after({ epoch, position, token }: Stamp, enough: number): { tags: string[]; stamp: Stamp } {
    const tags: string[] = [];
    while (position < this.stamp.position && tags.length < enough) {
      const row = this.rows.get(++position)!;
      tags.push(...row.tags);
      token = row.token;
    }
    return { tags, stamp: { epoch, position, token } };
  }

  /**
   * Compares the log, read from our position on, with what this instance read earlier. If they
   * conflict, the database has gone back in time, and this gives the reason.
   */
  contradiction(epoch: string, [row]: LogRow[]): string | undefined {
    const { position, token } = this.stamp;
    if (!row) return `the log ends before position ${Math.max(1, position)}`;
    if (row.position === position && row.token !== token) {
      return `position ${position} of the log has another token`;
    }
    return this.pastEpochs.includes(epoch) ? 'an epoch that had ended is back' : undefined;
  }

  /** Adds the new rows of the log, which was read from our position on. */
  follow(epoch: string, log: LogRow[]): void {
    if (epoch !== this.epoch) {
      this.pastEpochs = [...this.pastEpochs, this.epoch].slice(-PAST_EPOCHS);
      this.epoch = epoch;
      this.moveTo(this.stamp);
    }
    for (const row of log) if (row.position > this.stamp.position) this.append(row);
  }

  /**
   * Gives the stamps from now on an epoch that no other instance knows. Call it when a load may lack
   * what the log says, as on a replica. Such a value is then never taken as current later.
   */
  makeStampsPrivate(): void {
    if (this.privateEpoch) return;
    this.privateEpoch = newToken();
    this.moveTo(this.stamp);
  }

  shareStamps(): void {
    if (!this.privateEpoch) return;
    this.privateEpoch = undefined;
    this.moveTo(this.stamp);
  }

  /** Forgets everything, so that the log is read from its start again. */
  reset(): void {
    this.forgetBefore(0);
    this.pastEpochs = [];
    this.lastUnhashed = 0;
    this.epoch = NO_STAMP.epoch;
    this.moveTo(NO_STAMP);
  }

  private append({ position, token, tags: json }: LogRow): void {
    const stored = JSON.parse(json) as string[];
    const hasUnhashed = stored.some(isUnhashed);
    const tags = hasUnhashed ? withoutUnhashed(stored) : stored;
    if (hasUnhashed) this.lastUnhashed = position;
    // The rows in between were pruned before we read them.
    if (position !== this.stamp.position + 1 || this.rows.size === 0) this.forgetBefore(position);
    this.rows.set(position, { token, tags });
    this.tagCount += tags.length;
    for (const tag of tags) {
      this.lastChanges.set(tag, position).set(anyTagOf(tag), position);
      this.count(wideTagOf(tag), 1);
    }
    this.coverage.note(tags);
    this.moveTo({ position, token });

    if (this.rows.size > this.limits.rows) this.forgetOldestRow();
    while (this.tagCount > this.limits.tags && this.firstWithTags < position) {
      this.forgetOldestTags();
    }
  }

  /** Spares the tags of quiet subjects, while they take little room. */
  private forgetOldestTags(): void {
    const position = this.firstWithTags++;
    const share = this.limits.tags * QUIET_SHARE;
    const { tags } = this.rows.get(position)!;
    this.tagCount -= tags.length;
    for (const tag of tags.splice(0)) {
      const wide = wideTagOf(tag);
      if (this.spared < share && this.countsByWideTag.get(wide)! <= share) {
        tags.push(tag);
        this.spared++;
      } else {
        this.forget(tag, position);
      }
    }
  }

  private forgetOldestRow(): void {
    if (this.firstWithTags === this.first) this.forgetOldestTags();
    const { tags } = this.rows.get(this.first)!;
    for (const tag of tags) this.forget(tag, this.first);
    this.spared -= tags.length;
    this.rows.delete(this.first++);
  }

  private forget(tag: string, position: number): void {
    const wide = wideTagOf(tag);
    this.count(wide, -1);
    if (!this.changedAfter(position, wide)) this.lastChanges.set(wide, position);
    if (!isWide(tag) && !this.changedAfter(position, tag)) this.lastChanges.delete(tag);
  }

  private count(wide: string, more: number): void {
    this.countsByWideTag.set(wide, (this.countsByWideTag.get(wide) ?? 0) + more);
  }

  private forgetBefore(position: number): void {
    this.rows.clear();
    this.lastChanges.clear();
    this.countsByWideTag.clear();
    this.tagCount = this.spared = 0;
    this.first = this.firstWithTags = position;
  }

  private moveTo({ position, token }: LogPosition): void {
    this.stamp = { epoch: this.privateEpoch ?? this.epoch, position, token };
    this.version++;
  }
}
