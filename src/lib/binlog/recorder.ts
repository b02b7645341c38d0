import { Injectable, Logger } from '@nestjs/common';
import type { Connection } from '../stores/database/adapter.js';
import { BinlogServer } from './mysql/binlog-server.js';
import type { Position } from './mysql/position.js';
import { SavedPosition } from './mysql/saved-position.js';
import { invalidateEverything } from '../stores/database/change-tables.js';
import { Caches } from '../core/log/caches.js';
import { Outbox } from '../core/log/outbox.js';
import { tableTag } from '../core/log/row-tags.js';
import { tagsOf } from '../core/log/tags.js';
import { FollowedTables } from './followed-tables.js';
import type { Batch, Gap } from './key-set.js';

/**
 * Turns the changes in the binlog into recorded writes, like those of the application. A gap is
 * recorded as the wide tags of its cache and its table, so all other copies are kept.
 *
 * The outbox row is committed before the keys are deleted. A binlog event can arrive before its
 * commit is visible, and a reader could then store the old value again. But MySQL commits in binlog
 * order, so once our row has committed, the original write has too. The row reaches every instance,
 * with or without Redis.
 */
@Injectable()
export class Recorder {
  /** How many keys it has recorded, and how many times it recorded gaps. */
  readonly counts = { events: 0, gaps: 0 };
  private readonly logger = new Logger('Binlog');

  constructor(
    private readonly server: BinlogServer,
    private readonly savedPosition: SavedPosition,
    private readonly tables: FollowedTables,
    private readonly outbox: Outbox,
    private readonly caches: Caches,
  ) {}

  /** Records all that changed before `upTo`, and is not recorded yet. */
  async record(batch: Batch, upTo: Position): Promise<void> {
    const addRow = (transaction: Connection): Promise<void> => this.addRow(transaction, batch);
    // With a gap, save the position in the same transaction. The next leader may invalidate a few
    // keys again, but it should not empty a cache a second time.
    if (batch.gaps.length > 0) await this.savedPosition.advanceWith(upTo, addRow);
    else await this.server.commit(addRow);
    await this.caches.invalidate(batch.changes).catch(() => undefined);
    this.report(batch, upTo);
  }

  /**
   * Skips the binlog between `saved` and `head`. That part may hold a change to any followed table,
   * so it records a gap for every cache. It does nothing, and gives false, if another instance has
   * moved the saved position meanwhile.
   */
  async skip(saved: Position | undefined, head: Position, cause: string): Promise<boolean> {
    const gaps = this.tables.caches.map((cache): Gap => ({ cache, cause }));
    const batch = { changes: [], gaps };
    const addRow = (transaction: Connection): Promise<void> => this.addRow(transaction, batch);
    const skipped = await this.savedPosition.skip(saved, head, addRow);
    if (skipped) this.report(batch, head);
    return skipped;
  }

  private async addRow(transaction: Connection, { changes, gaps }: Batch): Promise<void> {
    const tags = [
      ...tagsOf(changes),
      ...changes.flatMap(({ rowTags }) => rowTags),
      ...this.tables.mappings
        .filter((mapping) => gaps.some(({ cache }) => cache === mapping.cache))
        .flatMap(({ cache, table }) => [cache, tableTag(table)]),
    ];
    const { outboxId } = await this.outbox.add(transaction, tags);
    // The `outbox` defence is off. Keys are still deleted, but only an epoch can cover a gap.
    if (gaps.length > 0 && !outboxId) await invalidateEverything(transaction);
  }

  private report({ changes, gaps }: Batch, { file, offset }: Position): void {
    for (const { keys } of changes) this.counts.events += keys.length;
    if (gaps.length > 0) this.counts.gaps++;
    for (const { cache, cause } of gaps) {
      this.logger.log(`Invalidated the whole cache ${cache}, as of ${file}:${offset}: ${cause}`);
    }
  }
}
