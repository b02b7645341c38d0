import { Injectable } from '@nestjs/common';
import { Database } from './database.js';
import type { CheckIn, OwnSql } from './own-sql.js';

export interface InstanceRow {
  id: string;
  ageMs: number;
  report: string | null;
}

export interface InstanceCount {
  live: number;
  /** How many other instances are asking for reports. */
  watchers: number;
  /**
   * The age of our own row. Negative while the row is dated in the future, and undefined if the row
   * is not live.
   */
  ownAgeMs: number | undefined;
}

/**
 * `breakwater_instances`, where each instance records that it is alive. A row counts as live until
 * 5 s after its date. An idle instance dates its row in the future, so that it has to write less
 * often.
 */
@Injectable()
export class InstanceTable {
  private readonly sql: OwnSql;

  constructor(private readonly database: Database) {
    this.sql = database.server.sql;
  }

  async checkIn(row: CheckIn): Promise<void> {
    await this.database.write(...this.sql.checkIn(row));
  }

  async count(id: string): Promise<InstanceCount> {
    const [row] = await this.database.reader.query<
      Record<'live' | 'watchers' | 'ownAgeUs', string | null>
    >(...this.sql.countInstances(id));
    const { live, watchers, ownAgeUs } = row!;
    const ownAgeMs = ownAgeUs === null ? undefined : Number(ownAgeUs) / 1000;
    return { live: Number(live), watchers: Number(watchers), ownAgeMs };
  }

  async others(id: string): Promise<InstanceRow[]> {
    const rows = await this.database.reader.query<Omit<InstanceRow, 'ageMs'> & { ageUs: string }>(
      ...this.sql.otherInstances(id),
    );
    return rows.map(({ ageUs, ...row }) => ({ ...row, ageMs: Number(ageUs) / 1000 }));
  }

  /** Deletes this instance's row, and the old rows of instances that crashed, but no fingerprint. */
  async leave(id: string): Promise<void> {
    await this.database.write(...this.sql.leave(id));
  }
}
