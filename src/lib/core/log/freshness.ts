// The log tells every instance of every write, so that each can tell which copies are outdated:
//
//     write ──► outbox ──► log ────► heartbeat ────► memory ───────────► the check
//               outbox.ts  mover.ts  heartbeat.ts    history.ts          this file
//                                                    pending-writes.ts
//
// Begin with `check` below, and read `heartbeat.ts` next. `tags.ts` says how a write names what it
// changed. `flood.ts`, `recovery.ts` and `handover.ts` are for imports, restores and restarts.
import { Injectable } from '@nestjs/common';
import { Clock } from '../../support/clock.js';
import { Switches } from '../../support/defences.js';
import { History } from './history.js';
import { PendingWrites } from './pending-writes.js';
import { type Consistency, type Reader, readerOf } from './reader.js';
import { NO_STAMP, type Stamp } from './stamp.js';
import { isOfTable, wideTagOf } from './tags.js';
import { Timing } from './timing.js';

/** How many of its earlier stamps an instance remembers. A busy fleet adds about five a second. */
const PAST_STAMPS = 1000;

/** Parsing more statements than this would take a read longer than waiting for a heartbeat. */
const MAX_POSSIBLE_WRITES = 16;

/** All that the check needs to know about a copy. */
export interface Stamped {
  stamp: Stamp;
  /**
   * What the copy depends on. A write to a wider tag, such as the cache's wide tag, also counts.
   */
  tags: readonly string[];
  /** When this instance began the copy's query, or -Infinity if another instance did. */
  queriedAt: number;
  /**
   * The sum of the versions of the history, the pending writes and the schema when the copy last
   * passed the check.
   */
  passedUnder?: number;
}

/**
 * - `current`: the copy may be served unmarked.
 * - `changed`: something that it depends on was written. It is not served, even marked.
 * - `ahead`: it comes from an instance that has read more of the log. Catch up and ask again.
 * - `unproven`: this instance cannot tell. It is a miss, and may be served marked.
 */
export type CheckResult = 'current' | 'changed' | 'ahead' | 'unproven';

/**
 * Decides whether a copy is current. Other comments call this "the check". Every copy goes through
 * it before it is served: local copies, entries from Redis, the Bloom filter's "no", and the value
 * of a shared flight. It uses only memory and the monotonic clock.
 */
@Injectable()
export class Freshness {
  /** Every write that committed before this time is in `history` or `pending`, or is in a flood. */
  private provedAt = -Infinity;
  /** When this instance last committed a write whose tags it can learn only from the outbox. */
  private wroteAt = -Infinity;
  /** The same, for a write that may have touched anything. */
  private wroteAnythingAt = -Infinity;
  /** The same, for each table. Readers hold this map, so it is replaced and never changed. */
  private wrote: Reader['wrote'];
  /** Later statements that may have been such a write, oldest first. */
  private readonly possibleWrites: { at: number; tables: () => string[]; sql?: string }[] = [];
  /** The stamps that this instance has had, each with a time at which it already had it. */
  private readonly pastStamps: { stamp: Stamp; at: number }[] = [];
  /** When the last check of the schema began, and the tables that it could vouch for. */
  private schema: { checkedAt: number; vouched?: Set<string>; version: number } = {
    checkedAt: Infinity,
    version: 0,
  };
  private readonly checksTags: boolean;
  private readonly trustRunsOut: boolean;

  constructor(
    private readonly history: History,
    private readonly pending: PendingWrites,
    private readonly timing: Timing,
    private readonly clock: Clock,
    switches: Switches,
  ) {
    this.checksTags = switches.isOn('logCheck');
    this.trustRunsOut = switches.isOn('heartbeat');
  }

  /** The epoch in force, or nothing while this instance has no trust. */
  get trustedEpoch(): string | undefined {
    return this.trusts(this.reader()) ? this.history.stamp.epoch : undefined;
  }

  reader(consistency: Consistency = 'bounded', at = this.clock.now()): Reader {
    return {
      at,
      since: consistency === 'strong' ? at : at - this.timing.boundMs,
      wrote: undefined,
    };
  }

  /** A client's read. Unlike background work, it must also see what this instance wrote. */
  clientReader(consistency: Consistency, at = this.clock.now()): Reader {
    const since = at - this.timing.boundMs;
    if (consistency === 'strong' || this.lastWriteAt() <= since)
      return this.reader(consistency, at);
    return { at, since: Math.max(since, this.wroteAnythingAt), wrote: this.wrote };
  }

  /**
   * Like `clientReader`, but as of the time when the request began. If this instance has written
   * since then, the write may be the request's own, so the current time is used.
   */
  requestReader(consistency: Consistency, beganAt = Infinity): Reader {
    const now = this.clock.now();
    const hasWrittenSince = Math.max(this.lastWriteAt(), this.pending.lastOwnCommitAt) >= beganAt;
    return this.clientReader(consistency, hasWrittenSince ? now : Math.min(beganAt, now));
  }

  /**
   * Call it after committing a write whose tags only the outbox holds, such as one that a trigger
   * recorded. The next reads of its tables then wait for a heartbeat that shows the write.
   *
   * `tables` gives their wide tags. It may have to parse the write, so it is called only if a read
   * follows, and only once for repeats of the same `sql`. Without it, the write may touch anything.
   */
  noteOwnWrite(tables?: () => string[], sql?: string): void {
    const at = this.clock.now();
    const { possibleWrites } = this;
    if (!tables) return this.noteWriteOfAnything(at);
    const same = sql === undefined ? -1 : possibleWrites.findIndex((other) => other.sql === sql);
    if (same >= 0) possibleWrites.splice(same, 1);
    if (possibleWrites.push({ at, tables, sql }) > MAX_POSSIBLE_WRITES) {
      this.noteWriteOfAnything(possibleWrites.shift()!.at);
    }
  }

  /**
   * Whether the reader needs an extra heartbeat, because it must see writes that are newer than
   * both the bound and the last heartbeat. `tags` are what its value is likely to depend on, if
   * that is known. A wrong guess can only cost a load, since the check has the copy's own tags.
   */
  isBehind(reader: Reader, tags: readonly string[] | undefined): boolean {
    const since = tags ? readerOf(tags, reader).since : latestToSee(reader);
    return since > reader.at - this.timing.boundMs && this.provedAt < since;
  }

  /**
   * Call it before the query. A stamp taken afterwards could include a write that the query missed.
   */
  beforeQuery(tags: readonly string[]): Stamped {
    return { stamp: this.history.stamp, tags, queriedAt: this.clock.now() };
  }

  /** What `beforeQuery` would have given at an earlier time. */
  asOf(time: number): Omit<Stamped, 'tags'> {
    const stamp = this.pastStamps.findLast(({ at }) => at <= time)?.stamp ?? NO_STAMP;
    return { stamp, queriedAt: time };
  }

  /** Whether a query that began at this time saw every write that the reader must see. */
  isLateEnough(queriedAt: number, reader: Reader): boolean {
    return queriedAt >= latestToSee(reader) && queriedAt > this.pending.lastOwnCommitAt;
  }

  /** Whether this instance knows of every write from before `reader.since`. That is called trust. */
  trusts(reader: Reader): boolean {
    return this.provedAt >= reader.since || (!this.trustRunsOut && this.provedAt > -Infinity);
  }

  check({ stamp, tags, queriedAt }: Stamped, asking: Reader): CheckResult {
    const reader = readerOf(tags, asking);
    const { history, pending } = this;
    const checked = this.checksTags ? tags : [];
    for (const tag of checked) {
      if (history.changedAfter(stamp.position, tag)) return 'changed';
      if (pending.outdates(tag, queriedAt, reader)) return 'changed';
    }
    if (!history.knows(stamp)) return history.isAhead(stamp) ? 'ahead' : 'unproven';
    for (const tag of checked) {
      for (const wider of history.coverage.widerThan(tag))
        if (history.changedAfter(stamp.position, wider)) return 'unproven';
    }
    // Without trust, there may be writes that this instance does not know of. A copy then passes
    // only if its query began late enough to see every write that the reader must see.
    const isTrusted = this.trusts(reader) && this.trustsSubjectsOf(checked, reader);
    return isTrusted || queriedAt >= reader.since ? 'current' : 'unproven';
  }

  /**
   * The check for a local copy. It skips the tags if this instance has learnt of no write since the
   * copy last passed.
   */
  recheck(copy: Stamped, reader: Reader): boolean {
    const version = this.history.version + this.pending.version + this.schema.version;
    if (copy.passedUnder === version && this.knowsSchema(reader)) {
      const knowsOwnWrites = this.provedAt >= this.wroteAt;
      if (this.trusts(knowsOwnWrites ? reader : readerOf(copy.tags, reader))) return true;
    }
    if (this.check(copy, reader) !== 'current') return false;
    // No later log row names the copy's tags, so it can take the current stamp. It then stays valid
    // when `History` forgets old rows.
    copy.stamp = this.history.stamp;
    // A pending write that did not count for this reader may count for the next.
    const isPending = copy.tags.some((tag) => this.pending.names(tag));
    if (!isPending && this.trustsSubjectsOf(copy.tags, reader)) copy.passedUnder = version;
    return true;
  }

  /** Whether a copy that another instance loaded just now could pass for this reader. */
  acceptsOthersLoad(tags: readonly string[], reader: Reader): boolean {
    const copy = { stamp: this.history.stamp, tags, queriedAt: -Infinity };
    return this.check(copy, reader) === 'current';
  }

  /** Call it after a successful heartbeat, with the time at which that heartbeat began. */
  extendTrust(beatBegan: number): void {
    this.provedAt = beatBegan;
    const { stamp } = this.history;
    if (stamp === this.pastStamps.at(-1)?.stamp) return;
    if (this.pastStamps.push({ stamp, at: this.clock.now() }) > PAST_STAMPS)
      this.pastStamps.shift();
  }

  endTrust(): void {
    this.provedAt = -Infinity;
    // The database may now lack what these stamps stand for, so no later load may take one.
    this.pastStamps.length = 0;
  }

  /**
   * Call it after a check of the schema, with the time at which that check began. `tables` has the
   * wide tags of the tables whose changes are all recorded. No copy of another table is trusted.
   */
  trustSchema(checkedAt: number, tables: string[]): void {
    const { vouched: before, version } = this.schema;
    const vouched = new Set(tables);
    const isNews = !before || [...before].some((tag) => !vouched.has(tag));
    this.schema = { checkedAt, vouched, version: version + Number(isNews) };
  }

  private lastWriteAt(): number {
    if (this.possibleWrites.length === 0) return this.wroteAt;
    const wrote = new Map(this.wrote);
    for (const { at, tables } of this.possibleWrites.splice(0)) {
      for (const table of tables()) {
        wrote.set(table, at);
        this.wroteAt = Math.max(this.wroteAt, at);
      }
    }
    this.wrote = wrote;
    return this.wroteAt;
  }

  private noteWriteOfAnything(at: number): void {
    this.wroteAnythingAt = Math.max(this.wroteAnythingAt, at);
    this.wroteAt = Math.max(this.wroteAt, at);
  }

  /** A change of the schema is no recorded write, so even a strong read allows it the bound. */
  private knowsSchema(reader: Reader): boolean {
    return this.schema.checkedAt >= reader.at - this.timing.boundMs;
  }

  private trustsSubjectsOf(tags: readonly string[], reader: Reader): boolean {
    if (tags.some((tag) => this.pending.isFlooded(tag))) return false;
    if (!this.knowsSchema(reader)) return !tags.some(isOfTable);
    const { vouched } = this.schema;
    return !vouched || tags.every((tag) => !isOfTable(tag) || vouched.has(wideTagOf(tag)));
  }
}

/** What `since` is for a value that may depend on any table. */
function latestToSee({ since, wrote }: Reader): number {
  return Math.max(since, ...(wrote?.values() ?? []));
}
