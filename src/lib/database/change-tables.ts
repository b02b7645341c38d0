import { randomBytes, randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { hasCode } from './mysql-errors.js';
import { Mysql } from './mysql.js';

/** A DataSource, or the manager of an open transaction. */
export type Queryable = Pick<DataSource, 'query'>;

/** One row of the log. After a restore a position is used again, but never with the same token. */
export interface Place {
  position: number;
  token: string;
}

export interface LogRow extends Place {
  ageMs: number;
  /** A JSON list. */
  tags: string;
}

export interface OutboxRow {
  id: string;
  /** After a restore an id is used again, so a row is known by its id and this time together. */
  createdAt: string;
  ageMs: number;
  /** A JSON list of keys by cache. Release 1 writes and reads this column too. */
  changes: string;
  /** A JSON list of the tags that are not keys, or the JSON object that a trigger wrote. */
  tags: string | null;
}

/** The three tables at one moment. Ages are by the database's clock, and no proof depends on them. */
export interface Snapshot {
  epoch: string | undefined;
  outbox: OutboxRow[];
  log: LogRow[];
}

interface SnapshotRow extends Pick<OutboxRow, 'changes' | 'tags'> {
  source: 'epoch' | 'outbox' | 'log';
  number: string;
  label: string;
  ageUs: string;
}

const AGE = 'TIMESTAMPDIFF(MICROSECOND, created_at, UTC_TIMESTAMP(3))';
/** Tables that were created at different times may differ in collation, which a UNION refuses. */
const text = (value: string): string => `CONVERT(${value} USING utf8mb4)`;

const SNAPSHOT = `
  SELECT 'epoch' AS source, NULL AS number, ${text('token')} AS label, NULL AS ageUs,
         NULL AS changes, NULL AS tags
  FROM breakwater_epoch
  UNION ALL (SELECT 'outbox', id, ${text('created_at')}, ${AGE}, changes, ${text('tags')}
             FROM breakwater_outbox ORDER BY id LIMIT ?)
  UNION ALL (SELECT 'log', position, ${text('token')}, ${AGE}, NULL,
                    ${text("IF(position = ?, '[]', tags)")}
             FROM breakwater_log WHERE position >= ? ORDER BY position LIMIT ?)`;

export function newToken(): string {
  return randomBytes(8).toString('hex');
}

const REPLACE_EPOCH = `REPLACE INTO breakwater_epoch VALUES (1, ?, '')`;

/** Gives an empty log a first row, for the next one to follow. Takes the row's token. */
export const START_LOG = `
  INSERT IGNORE INTO breakwater_log (position, token, created_at, tags)
  SELECT 1, ?, UTC_TIMESTAMP(3), '[]' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM breakwater_log)`;

/** Makes every instance drop all that it has cached, within the bound. Needs only MySQL. */
export async function invalidateEverything(mysql: Queryable): Promise<void> {
  await mysql.query(REPLACE_EPOCH, [randomUUID()]);
}

/** The SQL of the outbox, the log and the epoch. Each statement but the first commits alone. */
@Injectable()
export class ChangeTables {
  constructor(private readonly mysql: Mysql) {}

  /** Gives the id of the row. */
  async addToOutbox(transaction: Queryable, changes: string, tags?: string): Promise<string> {
    try {
      const { insertId } = await transaction.query(
        `INSERT INTO breakwater_outbox (created_at, changes${tags ? ', tags' : ''})
         VALUES (UTC_TIMESTAMP(3), ?)`,
        [tags ? [changes, tags] : [changes]],
      );
      return String(insertId);
    } catch (error) {
      if (!tags || !hasCode(error, 'ER_BAD_FIELD_ERROR')) throw error;
      // A rollback to release 1 has removed the column. Release 1 needs only the keys. Instances of
      // this release have no trust until the migration has run again, and that ends the epoch.
      return this.addToOutbox(transaction, changes);
    }
  }

  /**
   * One statement sees one moment, so a row that is being moved is in the outbox, in the log or in
   * both. The row at `fromPosition` comes without its tags, which the caller already has.
   */
  async snapshot(fromPosition: number, logRows: number, outboxRows: number): Promise<Snapshot> {
    const parameters = [outboxRows, fromPosition, fromPosition, logRows];
    const snapshot: Snapshot = { epoch: undefined, outbox: [], log: [] };
    for (const row of await this.mysql.read<SnapshotRow>(SNAPSHOT, parameters)) {
      const { source, number, label, changes, tags } = row;
      const ageMs = Number(row.ageUs) / 1000;
      if (source === 'epoch') {
        snapshot.epoch = label;
      } else if (source === 'outbox') {
        snapshot.outbox.push({ id: String(number), createdAt: label, ageMs, changes, tags });
      } else {
        snapshot.log.push({ position: Number(number), token: label, ageMs, tags: tags! });
      }
    }
    snapshot.log.sort((a, b) => a.position - b.position);
    return snapshot;
  }

  /** Adds the row after `previous`. Gives nothing if that place is taken, or `previous` is gone. */
  async appendToLog(previous: Place, tags: string): Promise<Place | undefined> {
    const token = newToken();
    try {
      const added = await this.mysql.write(
        `INSERT INTO breakwater_log (position, token, created_at, tags)
         SELECT position + 1, ?, UTC_TIMESTAMP(3), ? FROM breakwater_log
         WHERE position = ? AND token = ?`,
        [token, tags, previous.position, previous.token],
      );
      return added ? { position: previous.position + 1, token } : undefined;
    } catch (error) {
      if (hasCode(error, 'ER_DUP_ENTRY')) return undefined;
      throw error;
    }
  }

  /** Deletes nothing unless the log still has `logged`. A failover may have lost that row. */
  async removeFromOutbox(rows: OutboxRow[], logged: Place): Promise<void> {
    const identities = rows.map(({ id, createdAt }) => [BigInt(id), createdAt]);
    // A table scan would wait for the row of any writer that stalled before its COMMIT.
    await this.mysql.write(
      `DELETE o FROM breakwater_outbox o FORCE INDEX (PRIMARY)
       JOIN breakwater_log l ON l.position = ? AND l.token = ?
       WHERE o.id IN (?) AND (o.id, o.created_at) IN (?)`,
      [logged.position, logged.token, identities.map(([id]) => id), identities],
    );
  }

  /** Deletes the rows before `kept`, and only if that row is there. So the newest always stays. */
  async pruneLog(kept: Place): Promise<void> {
    await this.mysql.write(
      `DELETE old FROM breakwater_log old
       JOIN breakwater_log kept ON kept.position = ? AND kept.token = ?
       WHERE old.position < ?`,
      [kept.position, kept.token, kept.position],
    );
  }

  /** It inserts nothing, so it cannot collide with the rows of a dump that is being loaded. */
  async changeEpoch(): Promise<void> {
    await this.mysql.write('UPDATE breakwater_epoch SET token = ?', [randomUUID()]);
  }

  /** Starts a new epoch, and puts back the rows that these tables must have. */
  async startAgain(): Promise<void> {
    await this.mysql.write(START_LOG, [newToken()]);
    await this.mysql.write(REPLACE_EPOCH, [randomUUID()]);
  }
}
