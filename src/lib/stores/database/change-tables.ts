import { randomBytes, randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { Executor } from './adapter.js';
import { Database, DIALECTS } from './database.js';
import { hasCode } from './errors.js';
import type { OutboxIdentity, OwnSql, LogPosition, Skipped, Sql } from './own-sql.js';
import { type Queryable, queryableOf, type SqlSource } from './queryable.js';

const PAGE_LIMIT_MS = 2000;

export interface LogRow extends LogPosition {
  ageMs: number;
  /** A JSON list. */
  tags: string;
}

export interface OutboxRow extends OutboxIdentity {
  ageMs: number;
  /** The changed keys of each cache, as a JSON list. */
  changes: string;
  /** A JSON list of the tags that are not keys, or the JSON object that a trigger wrote. */
  tags: string | null;
}

/**
 * The three tables at one moment. Ages come from the database's clock, and the staleness bound does
 * not depend on them.
 */
export interface Snapshot {
  epoch: string | undefined;
  outbox: OutboxRow[];
  log: LogRow[];
  /** Differs after a failover. On PostgreSQL it also differs after a restart. */
  server: string;
  /** Why the tables may not show every recorded write, in words for the app's log. */
  obstacle?: string;
}

interface SnapshotRow extends Pick<OutboxRow, 'changes' | 'tags'> {
  source: 'epoch' | 'outbox' | 'log' | 'server';
  number: string;
  label: string;
  ageUs: string;
}

export function newToken(): string {
  return randomBytes(8).toString('hex');
}

/**
 * Makes every instance drop all that it has cached, within the staleness bound. It needs only the
 * database, not Redis.
 */
export async function invalidateEverything(source: SqlSource): Promise<void> {
  const database = queryableOf(source);
  await database.query(...DIALECTS[database.dialect].sql.replaceEpoch(randomUUID()));
}

function skippedOf(subjects: string[]): Skipped {
  const names = subjects.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return {
    tables: subjects.flatMap((name) => (name.startsWith('@') ? name.slice(1) : [])),
    caches: subjects.filter((name) => !name.startsWith('@')),
    otherTag: `[,\\[]\\s*"${names.map((name) => `(?!${name}[:"])`).join('')}`,
  };
}

/** The outbox, the log and the epoch. Every write but `addToOutbox` commits by itself. */
@Injectable()
export class ChangeTables {
  /** The most outbox rows that one statement reads or deletes. */
  readonly pageRows: number = 5000;
  private readonly sql: OwnSql;

  constructor(private readonly database: Database) {
    this.sql = database.server.sql;
  }

  /** Gives the id of the row. */
  async addToOutbox(transaction: Executor, changes: string, tags?: string): Promise<string> {
    const [sql, parameters] = this.sql.addToOutbox(changes, tags);
    const { insertId, rows } = await transaction.execute<{ id: string }>(
      this.database.inHome(sql),
      parameters,
    );
    return insertId ?? rows[0]!.id;
  }

  /**
   * Reads all three tables in one statement, so it sees them at one moment. A row that is being
   * moved is then in the outbox, in the log or in both. The log row at `fromPosition` comes without
   * its tags, which the caller already has.
   *
   * `except` has the wide tags of tables and caches. Outbox rows that are about nothing else are
   * left out, as far as SQL can tell cheaply. A row that is about anything else never is.
   */
  async snapshot(
    fromPosition: number,
    logRows: number,
    outboxRows: number,
    except?: ReadonlySet<string>,
  ): Promise<Snapshot> {
    const skipped = except && skippedOf([...except]);
    return this.read(
      this.database.reader,
      this.sql.snapshot(fromPosition, logRows, outboxRows, skipped),
    );
  }

  /** The oldest rows of the outbox. It does not wait for the heartbeat's connection. */
  async firstPage(): Promise<OutboxRow[]> {
    const reader = this.database.readerWithin(PAGE_LIMIT_MS);
    return (await this.read(reader, this.sql.snapshot(0, 0, this.pageRows))).outbox;
  }

  /**
   * Adds a log row after `previous`. Returns undefined if that position is taken, or if `previous`
   * is gone.
   */
  async appendToLog(previous: LogPosition, tags: string): Promise<LogPosition | undefined> {
    const token = newToken();
    try {
      const added = await this.database.write(...this.sql.appendToLog(previous, token, tags));
      return added ? { position: previous.position + 1, token } : undefined;
    } catch (error) {
      if (hasCode(error, 'ER_DUP_ENTRY')) return undefined;
      throw error;
    }
  }

  /**
   * Deletes the outbox rows, but only if the log still has the row `logged`. A failover may have
   * lost that row.
   */
  async removeFromOutbox(rows: OutboxRow[], logged: LogPosition): Promise<void> {
    await this.database.write(...this.sql.removeFromOutbox(rows, logged));
  }

  /**
   * Deletes the log rows before `kept`, but only if `kept` exists. So the newest row always stays.
   */
  async pruneLog(kept: LogPosition): Promise<void> {
    await this.database.write(...this.sql.pruneLog(kept));
  }

  /**
   * Starts a new epoch. It only updates the row, so it cannot collide with the rows of a dump that
   * is being loaded.
   */
  async changeEpoch(): Promise<void> {
    await this.database.write(...this.sql.changeEpoch(randomUUID()));
  }

  /** Starts a new epoch, and puts back the rows that these tables must have. */
  async startAgain(): Promise<void> {
    await this.database.write(...this.sql.startLog(newToken()));
    await this.database.write(...this.sql.replaceEpoch(randomUUID()));
  }

  private async read(reader: Queryable, select: Sql): Promise<Snapshot> {
    const snapshot: Snapshot = { epoch: undefined, outbox: [], log: [], server: '' };
    for (const row of await reader.query<SnapshotRow>(...select)) {
      const { source, number, label, changes, tags } = row;
      const ageMs = Number(row.ageUs) / 1000;
      if (source === 'epoch') {
        snapshot.epoch = label;
      } else if (source === 'server') {
        snapshot.server = label;
        if (tags) snapshot.obstacle = await this.obstacleOf(tags);
      } else if (source === 'outbox') {
        snapshot.outbox.push({ id: String(number), createdAt: label, ageMs, changes, tags });
      } else {
        snapshot.log.push({ position: Number(number), token: label, ageMs, tags: tags! });
      }
    }
    snapshot.log.sort((a, b) => a.position - b.position);
    return snapshot;
  }

  private async obstacleOf(doubt: string): Promise<string | undefined> {
    if (doubt === 'read-only') {
      return (
        `${this.database.server.title} is read-only, so it may be a replica that lacks the ` +
        'latest writes. Reads go to the database until Breakwater reaches the primary'
      );
    }
    const hidden = await this.database.reader.query<{ name: string }>(this.sql.hiddenTables!);
    if (hidden.length === 0) return undefined;
    return (
      `row-level security can hide rows of ${hidden.map(({ name }) => name).join(', ')} from ` +
      'this role. Disable it there, or give the role a policy with USING (true)'
    );
  }
}
