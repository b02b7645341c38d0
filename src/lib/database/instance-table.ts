import { Injectable } from '@nestjs/common';
import { Mysql } from './mysql.js';

const IS_LIVE = 'seen_at > UTC_TIMESTAMP(3) - INTERVAL 5 SECOND';

export interface InstanceRow {
  id: string;
  ageMs: number;
  report: string | null;
}

/** The SQL of `breakwater_instances`, where each instance says that it is alive. */
@Injectable()
export class InstanceTable {
  constructor(private readonly mysql: Mysql) {}

  async checkIn(id: string, watching: boolean, report: string | null): Promise<void> {
    await this.mysql.write(
      `INSERT INTO breakwater_instances (id, seen_at, watching, report)
       VALUES (?, UTC_TIMESTAMP(3), ?, ?)
       ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP(3), watching = ?, report = ?`,
      [id, watching, report, watching, report],
    );
  }

  /** The live instances, and how many of them, besides `id`, are asking for reports. */
  async count(id: string): Promise<{ live: number; watchers: number }> {
    const [row] = await this.mysql.read<{ live: string; watchers: string }>(
      `SELECT COUNT(*) AS live, SUM(watching AND id <> ?) AS watchers FROM breakwater_instances
       WHERE ${IS_LIVE}`,
      [id],
    );
    return { live: Number(row?.live), watchers: Number(row?.watchers) };
  }

  async others(id: string): Promise<InstanceRow[]> {
    const rows = await this.mysql.read<Omit<InstanceRow, 'ageMs'> & { ageUs: string }>(
      `SELECT id, TIMESTAMPDIFF(MICROSECOND, seen_at, UTC_TIMESTAMP(3)) AS ageUs, report
       FROM breakwater_instances WHERE id <> ? AND ${IS_LIVE}`,
      [id],
    );
    return rows.map(({ ageUs, ...row }) => ({ ...row, ageMs: Number(ageUs) / 1000 }));
  }

  /** Also clears away the rows of instances that died without leaving. */
  async leave(id: string): Promise<void> {
    await this.mysql.write(
      `DELETE FROM breakwater_instances
       WHERE id = ? OR seen_at < UTC_TIMESTAMP(3) - INTERVAL 1 MINUTE`,
      [id],
    );
  }
}
