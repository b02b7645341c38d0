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

/** Loads that read each other in a ring would otherwise go on for ever. */
const MAX_DEPTH = 32;
const RING = `Loads read each other's caches more than ${MAX_DEPTH} deep. Is there a ring?`;

/** One run of a loader or a handler, and what it has read besides its own rows. */
export class LoadScope {
  /** Its values depend on these too. */
  readonly tags = new Set<string>();
  /** When the first of the other caches' values that it read expires. */
  freshUntil = Infinity;
  /** Set if it read a value that was marked stale. Its own values are then marked too. */
  staleBecause: OriginUnavailableException['reason'] | undefined;
  /** Set if its values are right for its own caller only. */
  privateBecause: string | undefined;
  /** Whether we have heard a statement in its async context. */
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

  /** Takes in what a read of another cache gave. */
  inherit({ answer, provenance }: Landing): void {
    if (answer.source === 'stale') {
      this.staleBecause = answer.reason === 'origin-busy' ? answer.reason : 'origin-failed';
    }
    this.freshUntil = Math.min(this.freshUntil, provenance.freshUntil ?? Infinity);
    this.dependOn(provenance.tags);
  }

  /** The load may catch the error of such a read and go on. We then do not know all that it rests on. */
  noteFailedRead(cache: string, error: unknown): void {
    if (isOutage(error)) this.staleBecause = 'origin-failed';
    else this.privateBecause = `its load read "${cache}", which gave no value that can be cached`;
  }

  /** A transaction that is older than the load shows uncommitted rows, and those of an old snapshot. */
  noteStatement({ transaction, begins }: Statement): void {
    this.hasQueried = true;
    if (!transaction || this.ownTransactions.has(transaction)) return;
    if (begins) this.ownTransactions.add(transaction);
    else this.privateBecause = "it was read inside the caller's transaction";
  }
}

/** Tells any code whether it runs inside a load, and inside which. */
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
   * For a load that ran in its caller's context, and has read rows. Prisma sends all the queries of
   * one tick in the async context of the first, so we may have taken this load's for another's:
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
    // Every level retries the keys of a failed batch. If each retry went round the ring again, the
    // number of queries would multiply at each level. So the whole family stops.
    scope.family.hasRing ||= scope.depth > MAX_DEPTH;
    if (scope.family.hasRing) {
      // Its readers may have stopped waiting by now.
      this.log.warn(RING);
      throw new Error(RING);
    }
    return this.ambient.run(scope, () => load(scope));
  }
}
