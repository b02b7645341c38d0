import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Mysql } from '../database/mysql.js';
import { chunks } from '../support/chunks.js';
import { Switches } from '../support/defences.js';
import type { Change } from './change.js';
import { type EpochRecord, invalidateEverything } from './epoch.js';
import { Timing } from './timing.js';

/** Past either of these, a new epoch is quicker than applying the backlog. */
const MAX_DUE_ROWS = 2000;
const MAX_DUE_KEYS = 20_000;
const ROWS_PER_PURGE = 20_000;

export interface OutboxSnapshot {
  epoch: EpochRecord;
  due: { kind: 'rows'; ids: string[]; changes: Change[]; lagMs: number } | { kind: 'too-many' };
}

interface SnapshotRow extends EpochRecord {
  id: string | null;
  changes: string;
  ageUs: string;
}

/**
 * A row commits with each write and stays until Redis has confirmed its second delete. It is both
 * the delay and the retry queue, so neither lives in a timer that a crash would lose.
 */
@Injectable()
export class Outbox {
  constructor(
    private readonly mysql: Mysql,
    private readonly timing: Timing,
    private readonly switches: Switches,
  ) {}

  async add(transaction: EntityManager, changes: Change[]): Promise<void> {
    if (changes.length === 0 || !this.switches.isOn('outbox')) return;
    await transaction.query(
      'INSERT INTO breakwater_outbox (created_at, changes) VALUES (UTC_TIMESTAMP(3), ?)',
      [JSON.stringify(changes)],
    );
  }

  /**
   * One statement, so that the epoch and the rows come from one snapshot. Rows are chosen by age,
   * never by a cursor: ids commit out of order. A row from the future means that the clock was set
   * back, and is due now.
   */
  async snapshot(): Promise<OutboxSnapshot> {
    const rows = await this.mysql.read<SnapshotRow>(
      `SELECT e.token, e.redis_identity AS redisIdentity, o.id, o.changes,
              TIMESTAMPDIFF(MICROSECOND, o.created_at, UTC_TIMESTAMP(3)) AS ageUs
       FROM breakwater_epoch e
       LEFT JOIN breakwater_outbox o ON o.created_at
         NOT BETWEEN UTC_TIMESTAMP(3) - INTERVAL ? MICROSECOND
                 AND UTC_TIMESTAMP(3) + INTERVAL 20000 MICROSECOND
       LIMIT ?`,
      [this.timing.secondDeleteDelayMs * 1000, MAX_DUE_ROWS + 1],
    );
    if (!rows[0]) {
      await invalidateEverything(this.mysql.dataSource);
      throw new Error('the row of breakwater_epoch was missing');
    }
    const epoch = { token: rows[0].token, redisIdentity: rows[0].redisIdentity };
    const due = rows.filter((row) => row.id !== null);
    const changes = due.flatMap((row) => JSON.parse(row.changes) as Change[]);
    const keys = changes.reduce((sum, change) => sum + change.keys.length, 0);
    // One row is applied whatever its size, so that a large write alone never empties the cache.
    if (due.length > MAX_DUE_ROWS || (due.length > 1 && keys > MAX_DUE_KEYS)) {
      return { epoch, due: { kind: 'too-many' } };
    }
    const oldestMs = Math.max(0, ...due.map((row) => Number(row.ageUs) / 1000));
    const lagMs = Math.max(0, oldestMs - this.timing.secondDeleteDelayMs);
    return { epoch, due: { kind: 'rows', ids: due.map((row) => row.id!), changes, lagMs } };
  }

  /** As many rows, due or not, as one beat should retire. */
  async backlog(): Promise<string[]> {
    const sql = 'SELECT id FROM breakwater_outbox LIMIT ?';
    return (await this.mysql.read<{ id: string }>(sql, [ROWS_PER_PURGE])).map((row) => row.id);
  }

  /** Deletes rows, unless the epoch has changed: they were not applied to the new one's Redis. */
  async retire(ids: string[], epoch: string): Promise<void> {
    for (const some of chunks(ids, MAX_DUE_ROWS)) {
      // A table scan would wait for the row of any writer that stalled before its COMMIT.
      await this.mysql.write(
        `DELETE o FROM breakwater_outbox o FORCE INDEX (PRIMARY)
         JOIN breakwater_epoch e ON e.token = ? WHERE o.id IN (?)`,
        [epoch, some],
      );
    }
  }
}
