// All that the cache's tests know about MySQL. Their own SQL is standard, with `?` for a value.
import { freshDatabase } from '../../support/index.js';

export interface BlogDatabase {
  url: string;
  /** On a connection that no instance knows of. */
  query<Row>(sql: string, values?: unknown[]): Promise<Row[]>;
  breaksConstraint(error: unknown): boolean;
  /** Whether a query for one name may find the other. */
  isSameName(this: void, one: string, other: string): boolean;
}

const letters = new Intl.Collator('en', { sensitivity: 'base' });

export async function blogOnMysql(): Promise<BlogDatabase> {
  const database = await freshDatabase();
  return {
    url: database.url,
    query: (sql, values) => database.query(sql, values),
    breaksConstraint: (error) => (error as { sqlState?: string }).sqlState === '23000',
    isSameName: (one, other) => letters.compare(one.trimEnd(), other.trimEnd()) === 0,
  };
}
