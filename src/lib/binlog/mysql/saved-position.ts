import type { Connection } from '../../stores/database/adapter.js';
import { type Database, STATEMENT_DEADLINE_MS } from '../../stores/database/database.js';
import type { Position } from './position.js';

type Write = (transaction: Connection) => Promise<void>;

/**
 * The position up to which the binlog has been applied. A frozen leader may wake up after another
 * instance has taken over, so no write here relies on holding the lease.
 */
export class SavedPosition {
  constructor(
    private readonly database: Database,
    private readonly feed: string,
  ) {}

  async load(): Promise<Position | undefined> {
    const [row] = await this.database.reader.query<Position>(
      'SELECT server, file, position AS `offset` FROM breakwater_binlog WHERE feed = ?',
      [this.feed],
    );
    return row && { ...row, offset: Number(row.offset) };
  }

  /** Saves the position, unless the saved position is already further ahead. */
  async advance(position: Position): Promise<void> {
    await this.database.write(...this.advanceTo(position));
  }

  /** Commits `record` and the new position together. */
  advanceWith(position: Position, record: Write): Promise<void> {
    return this.inTransaction(async (connection) => {
      await record(connection);
      await connection.query(...this.advanceTo(position));
    });
  }

  /**
   * Moves the position to `head` and commits `record` with it, unless the saved position is no
   * longer `saved`. MySQL commits in the order of its binlog, so every skipped transaction is
   * visible before the record is.
   */
  skip(saved: Position | undefined, head: Position, record: Write): Promise<boolean> {
    const to = [head.server, head.file, head.offset, this.feed];
    const [statement, parameters] = saved
      ? [
          `UPDATE breakwater_binlog SET server = ?, file = ?, position = ?
           WHERE feed = ? AND server = ? AND file = ? AND position = ?`,
          [...to, saved.server, saved.file, saved.offset],
        ]
      : ['INSERT IGNORE INTO breakwater_binlog (server, file, position, feed) VALUES (?)', [to]];
    return this.inTransaction(async (connection) => {
      const { affected } = await connection.execute(statement, parameters);
      if (affected) await record(connection);
      return Boolean(affected);
    });
  }

  private advanceTo({ server, file, offset }: Position): [sql: string, parameters: unknown[]] {
    return [
      `UPDATE breakwater_binlog SET file = ?, position = ?
       WHERE feed = ? AND server = ? AND (LENGTH(file), file, position) < (?, ?, ?)`,
      [file, offset, this.feed, server, Buffer.byteLength(file), file, offset],
    ];
  }

  private inTransaction<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.database.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      connection.transaction(() => work(connection)),
    );
  }
}
