import { hash } from 'node:crypto';
import {
  type BeforeApplicationShutdown,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { ChangeTables } from '../stores/database/change-tables.js';
import { Database, STATEMENT_DEADLINE_MS } from '../stores/database/database.js';
import { DatabaseUnavailableError, isFromServer } from '../stores/database/errors.js';
import { queryableOf } from '../stores/database/queryable.js';
import type { FactReader } from './catalog/catalog.js';
import { addressOf, CATALOGS } from './catalog/table.js';
import { Clock } from '../support/clock.js';
import { Loop } from '../support/loop.js';
import { OnceLog, StateLog } from '../support/logs.js';
import { SharedRun } from '../support/one-at-a-time.js';
import { Freshness } from '../core/log/freshness.js';
import { Heartbeat } from '../core/log/heartbeat.js';
import { Outbox } from '../core/log/outbox.js';
import { PendingWrites } from '../core/log/pending-writes.js';
import { Recovery } from '../core/log/recovery.js';
import { Timing } from '../core/log/timing.js';
import { tableTag } from '../core/log/row-tags.js';
import { readTriggers } from './triggers/installed-triggers.js';
import { VIEWS_TAG, WatchedTables } from './watched-tables.js';

const CHECKS_PER_BOUND = 3;
/** Reading the whole plan again is rare, and may be slow in a schema with many tables. */
const PLAN_LIMIT_MS = 10_000;

/** By the wide tag of each watched table that exists, and by `VIEWS_TAG`. */
type Fingerprints = Map<string, string>;

/**
 * Notices the changes that no trigger records: a table is truncated, reloaded or swapped, a column
 * gets another type, a partition or a cascade comes or goes, a trigger is dropped. Each of them
 * changes the table's *fingerprint*, a hash of what the catalog says about it. The guard reads the
 * fingerprints a few times within each staleness bound. When one has changed, it does this:
 *
 *     1. stop trusting the copies that depend on the table
 *     2. read the plan again, and find out whether the triggers still fit
 *     3. record the table's wide tag, which outdates those copies on every instance
 *     4. store the fingerprint, so that the next boot can tell what changed while no instance ran
 *     5. trust the table again, if its triggers fit
 *
 * A step that fails is tried again by the next check. While checks fail, `Freshness` trusts no copy
 * that depends on a table.
 *
 * Installing triggers starts a new epoch, so in each epoch the guard looks once for new ones.
 */
@Injectable()
export class SchemaGuard implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly failures = new StateLog('Schema');
  private readonly advice = new OnceLog('Schema');
  private readonly logger = new Logger('Schema');
  private readonly facts: FactReader;
  private readonly stored: FingerprintTable;
  private readonly loop: Loop;
  private readonly shared = new SharedRun(() => this.checkOnce());
  /** The fingerprints for which all five steps are done, and the epoch at that time. */
  private settled: { fingerprints: Fingerprints; epoch: string | undefined } | undefined;
  /** Tags that have passed step 1, and not yet step 5. */
  private readonly unsettled = new Set<string>();
  private reported = new Map<string, string>();
  /** A new epoch was started for missing fingerprints, and they are not all stored yet. */
  private isReplacing = false;
  /** The names of the installed triggers, and the epoch in which they were read. */
  private triggers: { names: string; epoch: string | undefined } | undefined;
  private isNeeded = false;
  private isServing = false;

  constructor(
    private readonly tables: WatchedTables,
    private readonly database: Database,
    private readonly changeTables: ChangeTables,
    private readonly outbox: Outbox,
    private readonly pending: PendingWrites,
    private readonly heartbeat: Heartbeat,
    private readonly recovery: Recovery,
    private readonly freshness: Freshness,
    private readonly clock: Clock,
    timing: Timing,
  ) {
    this.facts = CATALOGS[database.dialect].factReader(database.reader);
    this.stored = new FingerprintTable(database);
    this.loop = new Loop(
      timing.boundMs / CHECKS_PER_BOUND,
      () => this.check(),
      (error) => this.reportFailure(error),
    );
  }

  /**
   * Call it before the first heartbeat, which then shows whatever this check has recorded. It throws
   * for a mistake in a declaration, but not for a schema that a migration may still change.
   */
  async firstCheck(): Promise<void> {
    this.freshness.trustSchema(-Infinity, []);
    if (this.tables.declared.size > 0) {
      await this.readPlan().catch((error: Error) => {
        // The server has refused our own login, as with too many connections. The app still has its.
        if (!(error instanceof DatabaseUnavailableError && isFromServer(error.cause))) throw error;
        return this.readPlan(queryableOf(this.database.source));
      });
    }
    await this.check().catch((error: unknown) => this.reportFailure(error));
  }

  /** Checks at once, because the app may have run its migrations since the first check. */
  async onApplicationBootstrap(): Promise<void> {
    this.isServing = true;
    if (this.triggers) this.triggers.epoch = 'of the boot';
    await this.loop.start();
  }

  /** Resolves after a check that began after this call. */
  check(): Promise<void> {
    return this.shared.run();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.loop.stop();
  }

  /**
   * An app that records its own writes relies on no trigger. On MySQL, which has no row-level
   * security, only views are then left to watch, and tables that wait for a migration.
   */
  private async hasWork(): Promise<boolean> {
    const { plan, awaitsMigration } = this.tables;
    if (!plan) return false;
    if (this.database.dialect === 'postgres' || awaitsMigration || plan.triggers.length > 0)
      return true;
    const views = await this.database.reader.query(
      'SELECT 1 FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() LIMIT 1',
    );
    return views.length > 0;
  }

  private async lookForTriggers(): Promise<void> {
    const known = this.triggers;
    const epoch = this.freshness.trustedEpoch ?? known?.epoch;
    if (known && known.epoch === epoch) return;
    const installed = await readTriggers(this.database.readerWithin(PLAN_LIMIT_MS));
    const names = installed.map(({ name }) => name).join();
    if (names !== (known?.names ?? '')) await this.readPlan();
    this.isNeeded ||= await this.hasWork();
    this.triggers = { names, epoch };
  }

  private async checkOnce(): Promise<void> {
    await this.lookForTriggers();
    if (!this.isNeeded) return this.freshness.trustSchema(Infinity, this.tables.recordedTags);
    const began = this.clock.now();
    const seen = await this.readFingerprints();
    const { settled, unsettled } = this;
    const epoch = this.freshness.trustedEpoch ?? settled?.epoch;
    const known = settled?.fingerprints ?? new Map<string, string>();
    for (const tag of [...known.keys(), ...seen.keys()]) {
      if (known.get(tag) !== seen.get(tag)) unsettled.add(tag);
    }
    this.trust(began, seen);
    // While a backup is being restored, our rows could collide with the backup's.
    if (this.recovery.isRunning) return;
    // A new epoch may mean that a test suite has emptied every table, ours included.
    if (unsettled.size > 0 || epoch !== settled?.epoch) {
      if (unsettled.size > 0) await this.readPlan();
      await this.outdateAndStore(seen);
      this.settled = { fingerprints: seen, epoch };
      unsettled.clear();
      this.trust(began, seen);
    }
    this.failures.working('The schema can be checked again');
  }

  private trust(checkedAt: number, seen: Fingerprints): void {
    const isSettled = (tag: string): boolean => seen.has(tag) && !this.unsettled.has(tag);
    this.freshness.trustSchema(checkedAt, this.cachedTags.filter(isSettled));
  }

  private get cachedTags(): string[] {
    return [VIEWS_TAG, ...this.tables.recordedTags];
  }

  private async readFingerprints(): Promise<Fingerprints> {
    const { source } = this.database;
    const learnt = [...(this.tables.plan?.tables.values() ?? [])].filter((one) => !one.isDeclared);
    const wanted = [
      ...[...this.tables.declared].map(({ target }) => addressOf(source, target)),
      ...learnt.map(({ name }) => ({ name })),
    ];
    const { tables, views } = await this.facts.read(wanted);
    const facts = new Map([[VIEWS_TAG, views]]);
    // Two tables whose names differ only in letter case share a tag.
    for (const [name, own] of tables) {
      facts.set(tableTag(name), [...(facts.get(tableTag(name)) ?? []), ...own]);
    }
    return new Map([...facts].map(([tag, all]) => [tag, hash('sha256', all.toSorted().join())]));
  }

  private async outdateAndStore(seen: Fingerprints): Promise<void> {
    const stored = await this.stored.read([...seen.keys()]);
    const differing = [...seen].filter(([tag, fingerprint]) => stored.get(tag) !== fingerprint);
    // A serving instance records a change even if another already has, because it went on storing
    // values until it noticed the change itself.
    const changed = this.isServing
      ? [...this.unsettled]
      : differing.flatMap(([tag]) => (stored.has(tag) ? tag : []));
    if (changed.length > 0) await this.record(changed);
    const isMissing = (tag: string): boolean => seen.has(tag) && !stored.has(tag);
    if (this.cachedTags.some(isMissing) && !this.isReplacing) {
      // Whatever removed a fingerprint may have removed outbox rows too.
      await this.changeTables.changeEpoch();
      // If storing keeps failing, each check must not empty every cache again.
      this.isReplacing = true;
      if (this.isServing) await this.heartbeat.beat();
    }
    for (const [tag, fingerprint] of differing) {
      // An account with other rights stores another fingerprint, and that is no news.
      if (this.unsettled.has(tag) || !stored.has(tag)) await this.stored.write(tag, fingerprint);
    }
    this.isReplacing = false;
  }

  private async record(tags: string[]): Promise<void> {
    await this.database.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      this.outbox.add(connection, tags),
    );
    // The change is older than its outbox row, so it must count at once, like a write of our own.
    if (this.isServing) this.pending.beginCommit({ tags })('committed');
  }

  private async readPlan(reader = this.database.readerWithin(PLAN_LIMIT_MS)): Promise<void> {
    const { database, tables } = this;
    const { uncached, warnings } = await tables.readSchema(database.source, reader);
    for (const warning of warnings) this.advice.warn(warning);
    const reasons = new Map([...uncached].map(([table, { why }]) => [table, why]));
    for (const [table, why] of reasons) {
      if (this.reported.get(table) === why) continue;
      this.logger.warn(`What depends on ${table} is not cached. ${why}`);
    }
    for (const table of this.reported.keys()) {
      if (!reasons.has(table) && tables.plan?.tables.has(table))
        this.logger.log(`What depends on ${table} is cached from now on`);
    }
    this.reported = reasons;
  }

  private reportFailure(error: unknown): void {
    this.failures.broken(
      'Could not check the schema, so what depends on a watched table may not be cached',
      error,
    );
  }
}

/** Far enough in the past that the row never counts as a live instance. */
const AHEAD_MS = -24 * 3_600_000;

const idOf = (tag: string): string => `@${hash('sha256', tag).slice(0, 32)}`;

/**
 * The last fingerprint of each watched table for which the table's values were outdated.
 *
 * They are rows of `breakwater_instances` whose id starts with `@`. Every app may already write to
 * that table, so they need no migration and no grant. Losing a row costs a new epoch, and no more.
 */
class FingerprintTable {
  constructor(private readonly database: Database) {}

  /** Gives the fingerprints that are stored for these tags. */
  async read(tags: string[]): Promise<Map<string, string>> {
    const rows = await this.database.reader.query<{ id: string; report: string }>(
      "SELECT id, report FROM breakwater_instances WHERE id LIKE '@%'",
    );
    const byId = new Map(rows.map(({ id, report }) => [id, report]));
    return new Map(
      tags.flatMap((tag) => (byId.has(idOf(tag)) ? [[tag, byId.get(idOf(tag))!]] : [])),
    );
  }

  async write(tag: string, fingerprint: string): Promise<void> {
    const row = { id: idOf(tag), watching: false, report: fingerprint, aheadMs: AHEAD_MS };
    await this.database.write(...this.database.server.sql.checkIn(row));
  }
}
