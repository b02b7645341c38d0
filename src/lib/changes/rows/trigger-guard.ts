import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Database } from '../../database/database.js';
import { readTriggers } from '../../database/triggers/installed-triggers.js';
import type { InstalledTrigger } from '../../database/triggers/trigger.js';
import { Clock } from '../../support/clock.js';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/state-log.js';
import { Freshness } from '../freshness.js';
import { Outbox } from '../outbox.js';
import { BEAT_PAUSE_MS } from '../timing.js';
import { tableTag } from './row-tags.js';
import { describeMissing, missingTriggers } from './watch-checks.js';
import { WatchedTables } from './watched-tables.js';

const CHECK_EVERY_MS = 10_000;

/**
 * Checks that the triggers still exist. They can disappear while an instance runs: a newer release
 * no longer watches the table, a tool replaces the table with a copy, or on PostgreSQL someone
 * disables them or adds a partition. Writes are then not recorded, so values that depend on that
 * table are served uncached.
 *
 * It also checks as soon as a new epoch starts, because every trigger migration starts one.
 */
@Injectable()
export class TriggerGuard implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly log = new StateLog('Triggers');
  // Errors are ignored, because the heartbeat logs database failures.
  private readonly loop = new Loop(
    BEAT_PAUSE_MS,
    () => this.checkIfDue(),
    () => undefined,
  );
  private last: { epoch: string; at: number; installed: InstalledTrigger[] } | undefined;

  constructor(
    private readonly tables: WatchedTables,
    private readonly database: Database,
    private readonly outbox: Outbox,
    private readonly freshness: Freshness,
    private readonly clock: Clock,
  ) {}

  onApplicationBootstrap(): void {
    if (this.tables.plan?.triggers.length) void this.loop.start();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.loop.stop();
  }

  private async checkIfDue(): Promise<void> {
    const { last, tables, database } = this;
    const [epoch, at] = [this.freshness.trustedEpoch, this.clock.now()];
    if (!epoch || (last?.epoch === epoch && at - last.at < CHECK_EVERY_MS)) return;
    const installed = await readTriggers(database.reader);
    const missing = missingTriggers(tables.plan!, installed);
    tables.unrecorded = new Set(missing.map(({ table, cascadesTo }) => cascadesTo ?? table));
    if (tables.unrecorded.size === 0) {
      this.log.working('Every watched table has its triggers again');
    } else {
      this.log.broken(
        `The triggers for ${[...tables.unrecorded].join(', ')} are gone or incomplete, so what ` +
          `depends on them is not cached. ${describeMissing(missing, installed)}`,
      );
    }
    // This outdates the copies that were made before we noticed.
    const tags = [...tables.unrecorded, ...revised(last?.installed ?? [], installed)].map(tableTag);
    if (tags.length > 0) {
      await database.lend(CHECK_EVERY_MS, (connection) => this.outbox.add(connection, tags));
    }
    this.last = { epoch, at, installed };
  }
}

/**
 * Gives the tables whose triggers were altered between two checks. Both checks found the triggers,
 * but writes in between may not have been recorded.
 */
function revised(before: InstalledTrigger[], now: InstalledTrigger[]): string[] {
  return now
    .filter(({ name, revision }) =>
      before.some((one) => one.name === name && one.revision !== revision),
    )
    .map(({ table }) => table);
}
