import { Injectable, Logger } from '@nestjs/common';
import { ChangeTables } from '../../stores/database/change-tables.js';
import { Clock } from '../../support/clock.js';
import { History } from './history.js';

/** Log rows with one of these tags change nothing. No cache or table has such a name. */
const STARTING = '(starting)';
const STOPPED = '(stopped)';
/** A running instance answers at its next heartbeat, so this leaves time for a very busy one. */
const ANSWER_WAIT_MS = 2000;

/**
 * Decides whether an instance that starts may use the entries that are already in Redis. An entry
 * can hold a write that is newer than its stamp, and only that write's log row outdates it:
 *
 *     log:      41 ── backup ── write ──────────────── 42 ── restore: the log ends at 41 again
 *     entry:                      stamp 41, load, store                ...and it looks current
 *
 * A running instance notices that row 42 is gone. One that starts afterwards cannot, so it needs
 * one of two proofs that the database has not gone back unseen:
 *
 * - A running instance adds a row to the log. The new one asks for that with a `STARTING` row.
 * - The log ends in a `STOPPED` row, which an instance adds when it shuts down. No running instance
 *   leaves that row at the end, so a backup that ends in it was made while none ran. Entries from
 *   later runs have later stamps, which the restored log does not know.
 *
 * With neither, the last instance has crashed or the database was restored. Nobody can tell which,
 * so the instance starts a new epoch.
 */
@Injectable()
export class Handover {
  /** Until then, this instance must have no trust, and add no row that others take as proof. */
  isDone = false;
  private start: { at: number; epoch: string; position: number } | undefined;
  private answering: Promise<unknown> | undefined;

  constructor(
    private readonly tables: ChangeTables,
    private readonly history: History,
    private readonly clock: Clock,
  ) {}

  /** Takes the next step. Call it after each read of the log, until `isDone`. */
  async proceed(): Promise<void> {
    const { epoch, stamp } = this.history;
    const start = (this.start ??= { at: this.clock.now(), epoch, position: stamp.position });
    if (this.saysNobodyRuns) {
      this.isDone = await this.append();
    } else if (epoch !== start.epoch || (stamp.position > start.position && !this.isAsking)) {
      this.isDone = true;
    } else if (!this.isAsking) {
      await this.append(STARTING);
    } else if (this.clock.now() - start.at >= ANSWER_WAIT_MS) {
      await this.tables.changeEpoch();
      this.isDone = true;
      new Logger('Trust').log(
        'Starting with an empty cache, because the last instance did not sign off or the database ' +
          'was restored. An instance signs off in app.close(), which enableShutdownHooks() calls',
      );
    }
  }

  /** Call it after each heartbeat that gave trust. If the row is not added, the next one tries. */
  answer(): void {
    if (!this.isAsking && !this.saysNobodyRuns) return;
    this.answering ??= this.append()
      .catch(() => undefined)
      .finally(() => (this.answering = undefined));
  }

  /** Call it after a last heartbeat that gave trust. Gives false if the log has grown since. */
  async signOff(): Promise<boolean> {
    await this.answering;
    return this.append(STOPPED);
  }

  private get isAsking(): boolean {
    return this.history.newestTags[0] === STARTING;
  }

  /** The first row counts as `STOPPED`, because it is made together with the tables. */
  private get saysNobodyRuns(): boolean {
    return this.history.newestTags[0] === STOPPED || this.history.stamp.position === 1;
  }

  private async append(...tags: string[]): Promise<boolean> {
    return (await this.tables.appendToLog(this.history.stamp, JSON.stringify(tags))) !== undefined;
  }
}
