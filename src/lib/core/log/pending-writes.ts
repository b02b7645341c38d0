import { Injectable } from '@nestjs/common';
import type { OutboxRow } from '../../stores/database/change-tables.js';
import { Clock } from '../../support/clock.js';
import { History } from './history.js';
import { type RecordedWrite, tagsOfRow } from './outbox.js';
import type { Reader } from './reader.js';
import { anyTagOf, subjectOf } from './tags.js';
import { Timing } from './timing.js';

/**
 * Normally a heartbeat removes this instance's own writes. If heartbeats fail and more than this
 * many collect, those that are older than the staleness bound are dropped.
 */
const MAX_OWN_WRITES = 10_000;

export type EndCommit = (ending: 'committed' | 'unknown') => void;

interface PendingWrite {
  tags: string[];
  /** When it is logged, it will be after this position. */
  position: number;
  /** A query that this instance began after this time has seen the write. */
  seenAt: number;
  /** When some instance will move it to the log, if it is known to be in the outbox. */
  dueAt: number;
  /** Whether it may be one of the writes that the reader must see. */
  countsFor(reader: Reader): boolean;
}

interface OwnWrite extends PendingWrite {
  ended: boolean;
  /** Set once the database has confirmed the commit. */
  outboxId?: string;
}

/** The writes that are not in the log yet: the rows of the outbox, and this instance's own. */
@Injectable()
export class PendingWrites {
  /** Rises whenever a write is added, or a flood is seen. */
  version = 0;
  /** When this instance last began or ended the commit of a write. */
  lastOwnCommitAt = -Infinity;
  /** During a flood, the subjects whose rows the last heartbeat left out. See `flood.ts`. */
  flooded: ReadonlySet<string> | undefined;
  private rows = new Map<string, PendingWrite>();
  private readonly own = new Set<OwnWrite>();
  private readonly byTag = new Map<string, Set<PendingWrite>>();
  private lastBeat = { began: -Infinity, position: 0 };
  /** The last heartbeat that left out no row. */
  private lastWholeBeat = this.lastBeat;

  constructor(
    private readonly history: History,
    private readonly timing: Timing,
    private readonly clock: Clock,
  ) {}

  get size(): number {
    return this.rows.size;
  }

  /**
   * Whether a copy with this tag, queried at this time, may lack a write that the reader must see.
   */
  outdates(tag: string, queriedAt: number, reader: Reader): boolean {
    return this.some(tag, (write) => write.seenAt >= queriedAt && write.countsFor(reader));
  }

  names(tag: string): boolean {
    return this.some(tag, () => true);
  }

  /** Whether the outbox may hold writes of this tag that the last heartbeat did not read. */
  isFlooded(tag: string): boolean {
    return this.flooded?.has(subjectOf(tag)) ?? false;
  }

  /** Whether a write of this tag may have reached the log since the last heartbeat. */
  mayBeLogged(tag: string): boolean {
    return this.some(tag, ({ dueAt }) => dueAt <= this.clock.now());
  }

  /** Call it just before COMMIT, and call what it returns as soon as COMMIT has ended. */
  beginCommit({ tags, outboxId }: RecordedWrite): EndCommit {
    if (tags.length === 0) return () => undefined;
    const began = (this.lastOwnCommitAt = this.clock.now());
    const write: OwnWrite = {
      tags,
      position: this.history.stamp.position,
      seenAt: began,
      dueAt: Infinity,
      countsFor: (reader) => began <= reader.at,
      ended: false,
    };
    this.own.add(this.index(write));
    for (const oldest of this.own) {
      if (this.own.size <= MAX_OWN_WRITES || !this.isPastBound(oldest)) break;
      this.own.delete(oldest);
      this.unindex(oldest);
    }
    return (ending) => {
      // A query that began during the COMMIT may have missed the write.
      write.seenAt = this.lastOwnCommitAt = this.clock.now();
      write.ended = true;
      if (ending === 'committed') write.outboxId = outboxId;
    };
  }

  /**
   * Updates the pending writes from the outbox, as read by one heartbeat: all of it, but for the
   * rows of the `flooded` subjects. `History` must have followed that heartbeat first. A write
   * leaves the outbox only by moving to the log, so if it is in neither, the database has lost it.
   */
  follow(
    outbox: OutboxRow[],
    beatBegan: number,
    flooded?: ReadonlySet<string>,
  ): 'consistent' | 'lost-a-write' {
    const gone = this.replaceRows(outbox, flooded);
    if (flooded && flooded.size !== this.flooded?.size) this.version++;
    this.flooded = flooded;
    gone.push(...this.removeOwn(outbox, beatBegan));
    for (const write of gone) this.unindex(write);
    this.lastBeat = { began: beatBegan, position: this.history.stamp.position };
    if (!flooded) this.lastWholeBeat = this.lastBeat;
    const isLost = ({ tags, position }: PendingWrite): boolean =>
      tags.some((tag) => !this.history.mayHaveChangedAfter(position, tag) && !this.names(tag));
    return gone.some(isLost) ? 'lost-a-write' : 'consistent';
  }

  /**
   * Call it when the log is read from its start again, because the old positions are then invalid.
   */
  forgetPositions(): void {
    const { lastBeat, lastWholeBeat, rows, own } = this;
    for (const noted of [lastBeat, lastWholeBeat, ...rows.values(), ...own]) noted.position = 0;
  }

  /** Gives the writes that have left the outbox. */
  private replaceRows(outbox: OutboxRow[], flooded?: ReadonlySet<string>): PendingWrite[] {
    const rows = new Map<string, PendingWrite>();
    for (const row of outbox) {
      const identity = `${row.id} ${row.createdAt}`;
      rows.set(identity, this.rows.get(identity) ?? this.firstSight(row));
    }
    // Index the rows only after all were parsed, so that a malformed row leaves nothing half done.
    for (const [identity, write] of rows) if (!this.rows.has(identity)) this.index(write);
    for (const [identity, write] of this.rows)
      if (mayBeLeftOut(write.tags, flooded)) rows.set(identity, write);
    const gone = [...this.rows].flatMap(([identity, write]) => (rows.has(identity) ? [] : write));
    this.rows = rows;
    return gone;
  }

  private firstSight(row: OutboxRow): PendingWrite {
    const tags = tagsOfRow(row);
    const lacking = mayBeLeftOut(tags, this.flooded) ? this.lastWholeBeat : this.lastBeat;
    const { began: committedAfter, position } = lacking;
    const now = this.clock.now();
    return {
      tags,
      position,
      seenAt: now,
      dueAt: now + this.timing.secondDeleteDelayMs - row.ageMs,
      // That heartbeat would have read the row, so the write committed after it began.
      countsFor: (reader) => committedAfter < reader.since,
    };
  }

  /** Gives the own writes that had committed before the heartbeat, and are not in its outbox. */
  private removeOwn(outbox: OutboxRow[], beatBegan: number): PendingWrite[] {
    const ids = new Set(outbox.map(({ id }) => id));
    const gone: PendingWrite[] = [];
    for (const write of this.own) {
      if (write.outboxId === undefined) {
        if (!this.isPastBound(write)) continue;
        this.unindex(write);
      } else {
        if (write.seenAt >= beatBegan || ids.has(write.outboxId)) continue;
        if (mayBeLeftOut(write.tags, this.flooded)) continue;
        gone.push(write);
      }
      this.own.delete(write);
    }
    return gone;
  }

  /** A write older than the bound needs no special handling: it is covered like any other write. */
  private isPastBound({ ended, seenAt }: OwnWrite): boolean {
    return ended && seenAt + this.timing.boundMs < this.clock.now();
  }

  private some(tag: string, test: (write: PendingWrite) => boolean): boolean {
    if (this.byTag.size === 0) return false;
    const isListed = (named: string): boolean => {
      const writes = this.byTag.get(named);
      if (writes) for (const write of writes) if (test(write)) return true;
      return false;
    };
    return isListed(tag) || this.history.coverage.widerThan(tag).some(isListed);
  }

  private index<Write extends PendingWrite>(write: Write): Write {
    this.history.coverage.note(write.tags);
    for (const tag of listedUnder(write)) {
      this.byTag.set(tag, (this.byTag.get(tag) ?? new Set<PendingWrite>()).add(write));
    }
    this.version++;
    return write;
  }

  private unindex(write: PendingWrite): void {
    for (const tag of listedUnder(write)) {
      const writes = this.byTag.get(tag);
      writes?.delete(write);
      if (writes?.size === 0) this.byTag.delete(tag);
    }
  }
}

/** If so, a heartbeat that lacks the write's row does not show that the row is gone. */
function mayBeLeftOut(tags: string[], flooded: ReadonlySet<string> | undefined): boolean {
  return flooded !== undefined && tags.every((tag) => flooded.has(subjectOf(tag)));
}

function listedUnder({ tags }: PendingWrite): string[] {
  return [...tags, ...new Set(tags.map(anyTagOf))];
}
