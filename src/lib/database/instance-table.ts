import { Injectable } from '@nestjs/common';
import { Database } from './database.js';
import type { OwnSql } from './own-sql.js';

export interface InstanceRow {
  id: string;
  ageMs: number;
  report: string | null;
}

/** `breakwater_instances`, where each instance says that it is alive. That counts for 5 s. */
@Injectable()
export class InstanceTable {
  private readonly sql: OwnSql;

  constructor(private readonly database: Database) {
    this.sql = database.server.sql;
  }

  async checkIn(id: string, watching: boolean, report: string | null): Promise<void> {
    await this.database.write(...this.sql.checkIn(id, watching, report));
  }

  /** The live instances, and how many of them, besides `id`, are asking for reports. */
  async count(id: string): Promise<{ live: number; watchers: number }> {
    const [row] = await this.database.read<{ live: string; watchers: string }>(
      ...this.sql.countInstances(id),
    );
    return { live: Number(row?.live), watchers: Number(row?.watchers) };
  }

  async others(id: string): Promise<InstanceRow[]> {
    const rows = await this.database.read<Omit<InstanceRow, 'ageMs'> & { ageUs: string }>(
      ...this.sql.otherInstances(id),
    );
    return rows.map(({ ageUs, ...row }) => ({ ...row, ageMs: Number(ageUs) / 1000 }));
  }

  /** Also clears away the rows of instances that died without leaving. */
  async leave(id: string): Promise<void> {
    await this.database.write(...this.sql.leave(id));
  }
}
