import { Injectable, Logger } from '@nestjs/common';
import type { Connection } from '../stores/database/adapter.js';
import { invalidateEverything } from '../stores/database/change-tables.js';
import { WritePath } from '../core/write.js';
import { Outbox } from '../core/log/outbox.js';
import { tableTag } from '../core/log/row-tags.js';
import { tagsOf } from '../core/log/tags.js';
import { Database, STATEMENT_DEADLINE_MS } from '../stores/database/database.js';
import type { Position } from './binlog-server.js';
import type { Gap, ChangeSet } from './event-parser.js';
import { FollowedTables } from './followed-tables.js';

/**
 * Turns the changes in the binlog into recorded writes, like those of the application. A gap is
 * recorded as the wide tags of its cache and its table, so all other copies are kept.
 *
 * The outbox row is committed before the keys are deleted. A binlog event can arrive before its
 * commit is visible, and a reader could then store the old value again. But MySQL commits in binlog
 * order, so once our row has committed, the original write has too. The row reaches every instance,
 * with or without Redis.
 *
 * It also saves the position from which the next leader starts. A frozen leader may wake up after
 * another instance has taken over, so no write here relies on still being the leader.
 */
@Injectable()
export class Recorder {
  /** How many keys it has recorded, and how many times it recorded gaps. */
  readonly counts = { events: 0, gaps: 0 };
  private readonly logger = new Logger('Binlog');

  constructor(
    private readonly database: Database,
    private readonly tables: FollowedTables,
    private readonly outbox: Outbox,
    private readonly writes: WritePath,
  ) {}

  /** Records all that changed before `upTo`, and is not recorded yet. */
  async record(changeSet: ChangeSet, upTo: Position): Promise<void> {
    await this.database.lendUnheard(STATEMENT_DEADLINE_MS, (connection) => {
      if (changeSet.gaps.length === 0) return this.addRow(connection, changeSet);
      // With a gap, save the position in the same transaction. The next leader may invalidate a few
      // keys again, but it should not empty a cache a second time.
      return connection.transaction(async () => {
        await this.addRow(connection, changeSet);
        await connection.query(...this.advanceTo(upTo));
      });
    });
    await this.writes.deleteCopies(changeSet.changes).catch(() => undefined);
    this.report(changeSet, upTo);
  }

  /**
   * Skips the binlog between `saved` and `head`. That part may hold a change to any followed table,
   * so it records a gap for every cache. It does nothing, and gives false, if another instance has
   * moved the saved position meanwhile.
   */
  async skip(saved: Position | undefined, head: Position, cause: string): Promise<boolean> {
    const gaps = this.tables.caches.map((cache): Gap => ({ cache, cause }));
    const changeSet = { changes: [], gaps };
    const to = [head.server, head.file, head.offset, this.tables.id];
    const [statement, parameters] = saved
      ? [
          `UPDATE breakwater_binlog SET server = ?, file = ?, position = ?
           WHERE feed = ? AND server = ? AND file = ? AND position = ?`,
          [...to, saved.server, saved.file, saved.offset],
        ]
      : ['INSERT IGNORE INTO breakwater_binlog (server, file, position, feed) VALUES (?)', [to]];
    // MySQL commits in binlog order, so every skipped transaction is visible before our row is.
    const skipped = await this.database.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      connection.transaction(async () => {
        const { affected } = await connection.execute(statement, parameters);
        if (affected) await this.addRow(connection, changeSet);
        return Boolean(affected);
      }),
    );
    if (skipped) this.report(changeSet, head);
    return skipped;
  }

  async loadPosition(): Promise<Position | undefined> {
    const [row] = await this.database.reader.query<Position>(
      'SELECT server, file, position AS `offset` FROM breakwater_binlog WHERE feed = ?',
      [this.tables.id],
    );
    return row && { ...row, offset: Number(row.offset) };
  }

  /** Saves the position, unless the saved position is already further ahead. */
  async savePosition(position: Position): Promise<void> {
    await this.database.write(...this.advanceTo(position));
  }

  private advanceTo({ server, file, offset }: Position): [sql: string, parameters: unknown[]] {
    return [
      `UPDATE breakwater_binlog SET file = ?, position = ?
       WHERE feed = ? AND server = ? AND (LENGTH(file), file, position) < (?, ?, ?)`,
      [file, offset, this.tables.id, server, Buffer.byteLength(file), file, offset],
    ];
  }

  private async addRow(transaction: Connection, { changes, gaps }: ChangeSet): Promise<void> {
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

  private report({ changes, gaps }: ChangeSet, { file, offset }: Position): void {
    for (const { keys } of changes) this.counts.events += keys.length;
    if (gaps.length > 0) this.counts.gaps++;
    for (const { cache, cause } of gaps) {
      this.logger.log(`Invalidated the whole cache ${cache}, as of ${file}:${offset}: ${cause}`);
    }
  }
}
