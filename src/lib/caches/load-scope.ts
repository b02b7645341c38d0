import { HttpException, Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { WatchedTables } from '../rows/watched-tables.js';
import { Timing } from '../core/log/timing.js';
import { Database, type DatabaseRead, readListeners } from '../stores/database/database.js';
import { DatabaseUnavailableError, isConnectionFailure } from '../stores/database/errors.js';
import { type CallerContextOptions, CallerContexts } from '../host/async-contexts.js';
import type { ConnectionWait } from '../host/hearing.js';
import { HostStatements } from '../host/host-statements.js';
import {
  NotForOthers,
  type SentStatement,
  sentStatement,
  type ValueSources,
  LoadInspector,
} from '../host/load-inspector.js';
import { Ambient } from '../support/ambient.js';
import { Clock } from '../support/clock.js';
import { OnceLog } from '../support/logs.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import type { Slot } from '../core/avalanche/gate.js';
import type { StampedAnswer } from '../core/copies/copy.js';
import { isOutage, type OriginUnavailableException } from '../core/errors.js';

/** Stops loads that read each other's caches in a cycle. */
const MAX_DEPTH = 32;
const RING = `Loads read each other's caches more than ${MAX_DEPTH} deep. Is there a ring?`;

/** One run of a loader or a handler. It collects the run's statements, and its reads of other caches. */
export class LoadScope {
  /** Further tags that the loaded values depend on. */
  readonly tags = new Set<string>();
  /** The same, from reads whose tags are still being narrowed. */
  readonly provisional: { tags: readonly string[]; narrowerTags: Promise<readonly string[]> }[] =
    [];
  /** The earliest expiry of the values that the load read from other caches. */
  expiresAt = Infinity;
  /** Set if it read a value that was marked stale. Its own values are then marked too. */
  staleBecause: OriginUnavailableException['reason'] | undefined;
  /** Set if the loaded values are correct only for this load's caller, and must not be cached. */
  privateBecause: string | undefined;
  /** Set if it may have got rows from a statement that was sent in another caller's name. */
  unheardBecause: string | undefined;
  /** True for a method or a handler. A loader runs in no caller's async context. */
  isInCallersContext = false;
  /** Set if a loader has looked for the tenant in the async context, where it found none. */
  lacksTenant = false;
  /** The tables that the `dependsOn` of a method has named. It stays unset for `() => []`. */
  declaredTables: Set<string> | undefined;
  /** Set if a method with no `dependsOn` has run in it. */
  derives = false;
  readonly sent: SentStatement[] = [];
  readonly waits: ConnectionWait[] = [];
  hasReadCache = false;
  /** Set if `Database.read`, or a read of another cache, has met an outage in this load. */
  outage: unknown;
  /** What the statements read. It is set when the load has ended. */
  sources: ValueSources | undefined;
  /** If the load has read the clock, its values expire at this time. */
  clockLastsUntil = Infinity;
  readonly depth: number;
  /** Shared by a load and all the loads inside it. */
  readonly family: { hasRing: boolean };

  constructor(
    readonly beganAt: number,
    /** Missing if the load did not pass the gate. */
    readonly slot?: Slot,
    outer?: LoadScope,
  ) {
    this.depth = (outer?.depth ?? 0) + 1;
    this.family = outer?.family ?? { hasRing: false };
  }

  dependOn(tags: readonly string[]): void {
    for (const tag of tags) this.tags.add(tag);
  }

  /** Adopts the tags, the expiry and any stale mark of a value that was read from another cache. */
  inherit({ answer, stamped, narrowerTags }: StampedAnswer): void {
    if (answer.source === 'stale') {
      this.staleBecause = answer.reason === 'origin-busy' ? answer.reason : 'origin-failed';
    }
    this.expiresAt = Math.min(this.expiresAt, stamped.expiresAt ?? Infinity);
    if (narrowerTags) this.provisional.push({ tags: stamped.tags, narrowerTags });
    else this.dependOn(stamped.tags);
    this.hasReadCache = true;
  }

  /**
   * Call it when a read inside this load fails. The load may catch the error and continue. We then
   * do not know everything that its value depends on, so that value must not be cached.
   */
  noteFailedRead(cache: string, error: unknown): void {
    if (isOutage(error)) [this.staleBecause, this.outage] = ['origin-failed', error];
    else this.privateBecause = `its load read "${cache}", which gave no value that can be cached`;
  }

  /**
   * Gives the error that the load has really failed with. An ORM or the app may have wrapped or
   * replaced the error of a lost connection, but we have heard it at the driver.
   */
  explain(thrown: unknown): unknown {
    // The load has coped, perhaps by asking another server, and this is its answer to the client.
    if (thrown instanceof HttpException && thrown.getStatus() < 500) return thrown;
    const heard = [...this.waits, ...this.sent.map(({ statement }) => statement)];
    const lost = heard.map(({ error }) => error).find(isConnectionFailure);
    return lost ? DatabaseUnavailableError.from(lost) : (this.outage ?? thrown);
  }
}

/** A route's handler or a decorated method: a way to load one key, for one caller. */
export interface Handler {
  (scope: LoadScope): Promise<unknown>;
  /** Set if what it returns is right for this caller only. */
  unsharedBecause?: string;
  /** Set if its caller can hand it data that is not in its key, as through a closure. */
  seesMoreThanKey?: boolean;
}

/** Keeps track of which load, if any, the calling code is running in, and tells it what is heard. */
@Injectable()
export class LoadScopes implements OnApplicationShutdown {
  private readonly ambient = new Ambient<LoadScope>();
  private readonly contexts: CallerContexts;
  private readonly logger = new OnceLog('Cache');
  private readonly noteRead = ({ source, select: sql, parameters, rows }: DatabaseRead): void => {
    const { current } = this;
    if (!current) return;
    const statement: SentStatement['statement'] = { sql, parameters, outcome: 'running' };
    const facts = source === this.database.source ? 'primary' : undefined;
    current.sent.push(sentStatement(statement, facts));
    rows.then(
      () => (statement.outcome = 'succeeded'),
      (error: unknown) => {
        statement.outcome = 'failed';
        if (isOutage(error)) current.outage = error;
      },
    );
  };

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: CallerContextOptions,
    statements: HostStatements,
    private readonly database: Database,
    private readonly inspector: LoadInspector,
    private readonly tables: WatchedTables,
    private readonly timing: Timing,
    private readonly clock: Clock,
  ) {
    this.contexts = new CallerContexts(options, () => this.current);
    statements.add({
      isInLoad: () => this.current !== undefined,
      sending: (statement) => {
        const { current } = this;
        return current && !statement.isSetUp ? inspector.note(current, statement) : undefined;
      },
      waiting: (wait) => void this.current?.waits.push(wait),
    });
  }

  get current(): LoadScope | undefined {
    return this.ambient.current;
  }

  async run<T>(
    outer: LoadScope | undefined,
    slot: Slot | undefined,
    load: (scope: LoadScope) => Promise<T>,
  ): Promise<T> {
    const scope = new LoadScope(this.clock.now(), slot, outer);
    // Every level of nesting retries the keys of a failed batch. If each retry followed the cycle
    // again, the queries would multiply at each level. So all the nested loads stop together.
    scope.family.hasRing ||= scope.depth > MAX_DEPTH;
    if (scope.family.hasRing) {
      // Log it too, because the readers may have stopped waiting and would not see the error.
      this.logger.warn(RING);
      throw new Error(RING);
    }
    this.contexts.hearNamespaces();
    const result = await this.ambient
      .run(scope, () => load(scope))
      .catch((error: unknown) => {
        throw scope.explain(error);
      });
    if (!scope.privateBecause) await this.examine(scope);
    return result;
  }

  /** Call it at the end of the boot. If a boot fails, Nest calls no hook that would undo it. */
  start(): void {
    this.contexts.start();
    readListeners.add(this.noteRead);
  }

  onApplicationShutdown(): void {
    this.contexts.stop();
    readListeners.delete(this.noteRead);
  }

  private async examine(scope: LoadScope): Promise<void> {
    try {
      scope.sources = await this.inspector.sourcesOf(scope, this.tables.plan?.tables);
      if (scope.sources.readsClock) scope.clockLastsUntil = scope.beganAt + this.timing.boundMs;
    } catch (error) {
      scope.privateBecause =
        error instanceof NotForOthers
          ? error.message
          : 'the database did not say what its statements read';
    }
  }
}
