import { Injectable } from '@nestjs/common';
import {
  HostStatements,
  type HostTransaction,
  type Statement,
} from '../database/host-statements.js';
import { Ambient } from '../support/ambient.js';
import { Clock } from '../support/clock.js';
import { OnceLog } from '../support/once-log.js';
import type { Slot } from './avalanche/slot.js';
import type { Landing } from './breakdown/single-flight.js';
import { isOutage, type OriginUnavailableException } from './outage.js';

/** Stops loads that read each other's caches in a cycle. */
const MAX_DEPTH = 32;
const RING = `Loads read each other's caches more than ${MAX_DEPTH} deep. Is there a ring?`;

/** One run of a loader or a handler. It collects what the run has read from other caches. */
export class LoadScope {
  /** Further tags that the loaded values depend on. */
  readonly tags = new Set<string>();
  /** The earliest expiry of the values that the load read from other caches. */
  freshUntil = Infinity;
  /** Set if it read a value that was marked stale. Its own values are then marked too. */
  staleBecause: OriginUnavailableException['reason'] | undefined;
  /** Set if the loaded values are correct only for this load's caller, and must not be cached. */
  privateBecause: string | undefined;
  /** Whether any SQL statement was seen in this load's async context. */
  hasQueried = false;
  private readonly ownTransactions = new Set<HostTransaction>();
  readonly depth: number;
  /** Shared by a load and all the loads inside it. */
  readonly family: { hasRing: boolean };

  constructor(
    readonly beganAt: number,
    /** Missing if the load did not pass the gate. */
    readonly slot?: Slot,
    outer?: LoadScope,
    /** How many statements the host's ORM had sent in transactions when the load began. */
    readonly statementsBefore = 0,
  ) {
    this.depth = (outer?.depth ?? 0) + 1;
    this.family = outer?.family ?? { hasRing: false };
  }

  dependOn(tags: readonly string[]): void {
    for (const tag of tags) this.tags.add(tag);
  }

  /** Adopts the tags, the expiry and any stale mark of a value that was read from another cache. */
  inherit({ answer, provenance }: Landing): void {
    if (answer.source === 'stale') {
      this.staleBecause = answer.reason === 'origin-busy' ? answer.reason : 'origin-failed';
    }
    this.freshUntil = Math.min(this.freshUntil, provenance.freshUntil ?? Infinity);
    this.dependOn(provenance.tags);
  }

  /**
   * Call it when a read inside this load fails. The load may catch the error and continue. We then
   * do not know everything that its value depends on, so that value must not be cached.
   */
  noteFailedRead(cache: string, error: unknown): void {
    if (isOutage(error)) this.staleBecause = 'origin-failed';
    else this.privateBecause = `its load read "${cache}", which gave no value that can be cached`;
  }

  /**
   * A transaction that began before the load can see uncommitted rows, or an old snapshot. So a
   * value that is read in such a transaction must not be cached.
   */
  noteStatement({ transaction, begins }: Statement): void {
    this.hasQueried = true;
    if (!transaction || this.ownTransactions.has(transaction)) return;
    if (begins) this.ownTransactions.add(transaction);
    else this.privateBecause = "it was read inside the caller's transaction";
  }
}

/** Keeps track of which load, if any, the calling code is running in. */
@Injectable()
export class LoadScopes {
  private readonly ambient = new Ambient<LoadScope>();
  private readonly log = new OnceLog('Cache');
  private statementsInTransactions = 0;

  constructor(
    statements: HostStatements,
    private readonly clock: Clock,
  ) {
    statements.onStatement((statement) => {
      const { transaction, connection } = statement;
      if (transaction && connection.isOverheard) this.statementsInTransactions++;
      this.current?.noteStatement(statement);
    });
  }

  get current(): LoadScope | undefined {
    return this.ambient.current;
  }

  /**
   * Call it for a load that ran in its caller's async context and has read rows. Prisma sends all
   * the queries of one tick in the async context of the first query. So this load's query may have
   * been attributed to another load:
   *
   *     load A asks in the caller's transaction
   *     load B asks in the caller's transaction
   *     Prisma sends both as A, so only A is known to hold uncommitted rows
   */
  doubtIfUnheard(scope: LoadScope): void {
    if (scope.hasQueried || scope.statementsBefore === this.statementsInTransactions) return;
    scope.privateBecause =
      "its query was sent with another's, and may have run inside the caller's transaction";
  }

  async run<T>(
    outer: LoadScope | undefined,
    slot: Slot | undefined,
    load: (scope: LoadScope) => Promise<T>,
  ): Promise<T> {
    const scope = new LoadScope(this.clock.now(), slot, outer, this.statementsInTransactions);
    // Every level of nesting retries the keys of a failed batch. If each retry followed the cycle
    // again, the queries would multiply at each level. So all the nested loads stop together.
    scope.family.hasRing ||= scope.depth > MAX_DEPTH;
    if (scope.family.hasRing) {
      // Log it too, because the readers may have stopped waiting and would not see the error.
      this.log.warn(RING);
      throw new Error(RING);
    }
    return this.ambient.run(scope, () => load(scope));
  }
}
