import { copiesOf } from '../../support/packages.js';
import { wrap } from '../drivers/wrap.js';
import { currentLoad } from './loads.js';

const PREPARED_QUERIES = { 'pg-core': 'PgPreparedQuery', 'mysql-core': 'MySqlPreparedQuery' };

/**
 * Drizzle's own cache knows only of the writes that Drizzle makes. If it answered a load, we would
 * store an old row as fresh. So a load's queries pass it by.
 */
export async function hookDrizzle(): Promise<void> {
  for (const [folder, name] of Object.entries(PREPARED_QUERIES)) {
    const specifier = `drizzle-orm/${folder}`;
    for (const copy of await copiesOf(specifier, `${specifier}/session.cjs`)) {
      wrap<object>(copy[name]?.prototype, 'queryWithCache', (original) => {
        return function (...args) {
          // Other callers may share a prepared query, so we must not change the query itself.
          const query = currentLoad() ? Object.create(this, { cacheConfig: {} }) : this;
          return original.apply(query, args);
        };
      });
    }
  }
}
