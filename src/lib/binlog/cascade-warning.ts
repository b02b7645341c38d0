import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { Database } from '../stores/database/database.js';
import { queryableOf } from '../stores/database/queryable.js';
import { parentsOf, readCascades } from '../rows/catalog/cascades.js';
import { FollowedTables } from './followed-tables.js';

/** Warns at boot of each followed table whose rows can change without showing in the binlog. */
@Injectable()
export class CascadeWarning implements OnModuleInit {
  constructor(
    private readonly database: Database,
    private readonly tables: FollowedTables,
  ) {}

  async onModuleInit(): Promise<void> {
    // It is only a warning, and no reason to fail a boot.
    const cascades = await readCascades(queryableOf(this.database.source)).catch(() => []);
    for (const table of new Set(this.tables.mappings.map((mapping) => mapping.table))) {
      const parents = parentsOf(table, cascades);
      if (parents.length === 0) continue;
      new Logger('Binlog').warn(
        `A foreign key cascades from ${parents.join(', ')} to ${table}, and the binlog does not ` +
          'show the rows that it changes. Invalidate them in your code, or watch() the table.',
      );
    }
  }
}
