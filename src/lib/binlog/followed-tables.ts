import { createHash } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { CacheRegistry } from '../caches/cache-registry.js';
import { tableTag } from '../core/log/row-tags.js';
import type { PlannedTable } from '../rows/watch-plan.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { BINLOG_OPTIONS, type BinlogOptions, type FollowedTable } from './binlog.options.js';

export interface Mapping extends Required<FollowedTable> {
  parseKey: (raw: string) => string;
  /** The table's selectors, if a `watch` declares it. */
  watched: () => PlannedTable | undefined;
}

/** Which column of which table holds the keys of which cache. */
@Injectable()
export class FollowedTables {
  readonly mappings: Mapping[];
  /** The caches that are followed, each once. */
  readonly caches: string[];
  /**
   * Identifies this list of tables, in the column `feed` of our own tables. Each list has its own
   * leader and position. During a deploy that adds a table, the old leader does not follow that
   * table, so new instances must not rely on it.
   */
  readonly id: string;

  constructor(
    @Inject(BINLOG_OPTIONS) { tables }: BinlogOptions,
    caches: CacheRegistry,
    declared: WatchedTables,
  ) {
    this.mappings = tables.map(({ table, cache, keyColumn = 'id' }) => {
      const parseKey = (raw: string): string => caches.get(cache).parseKey(raw);
      const watched = (): PlannedTable | undefined =>
        [...(declared.plan?.tables.values() ?? [])].find(
          ({ name }) => tableTag(name) === tableTag(table),
        );
      return { table, cache, keyColumn, parseKey, watched };
    });
    this.caches = [...new Set(tables.map(({ cache }) => cache))];
    const described = this.mappings.map((mapping) => JSON.stringify(mapping)).toSorted();
    this.id = createHash('sha1').update(described.join()).digest('hex');
  }
}
