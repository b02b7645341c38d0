import { hash } from 'node:crypto';
import type { Database } from '../stores/database/database.js';

/** Far enough in the past that the row never counts as a live instance. */
const AHEAD_MS = -24 * 3_600_000;

const idOf = (tag: string): string => `@${hash('sha256', tag).slice(0, 32)}`;

/**
 * The last fingerprint of each watched table for which the table's values were outdated.
 *
 * They are rows of `breakwater_instances` whose id starts with `@`. Every app may already write to
 * that table, so they need no migration and no grant. Losing a row costs a new epoch, and no more.
 */
export class FingerprintTable {
  constructor(private readonly database: Database) {}

  /** Gives the fingerprints that are stored for these tags. */
  async read(tags: string[]): Promise<Map<string, string>> {
    const rows = await this.database.reader.query<{ id: string; report: string }>(
      "SELECT id, report FROM breakwater_instances WHERE id LIKE '@%'",
    );
    const byId = new Map(rows.map(({ id, report }) => [id, report]));
    return new Map(
      tags.flatMap((tag) => (byId.has(idOf(tag)) ? [[tag, byId.get(idOf(tag))!]] : [])),
    );
  }

  async write(tag: string, fingerprint: string): Promise<void> {
    const row = { id: idOf(tag), watching: false, report: fingerprint, aheadMs: AHEAD_MS };
    await this.database.write(...this.database.server.sql.checkIn(row));
  }
}
