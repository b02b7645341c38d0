// Looks at PostgreSQL's triggers through the outbox, with no app running to empty it.
import pg from 'pg';
import { tagsOfRow } from '../../src/lib/core/log/outbox.js';
import { fold } from '../../src/lib/core/log/spellings.js';
import { tableTag, valueTag } from '../../src/lib/core/log/row-tags.js';
import { WatchedTables } from '../../src/lib/rows/watched-tables.js';
import { installTriggers, POSTGRES_TABLES } from '../../src/lib/index.js';
import { atEndOfFile } from './cleanup.js';

/** One session, so that a `SET` lasts. */
export function sessionOn(url, username = 'postgres') {
  const connectionString = Object.assign(new URL(url), { username }).href;
  const pool = new pg.Pool({ connectionString, max: 1, idleTimeoutMillis: 0 });
  atEndOfFile(() => pool.end());
  return pool;
}

/** The tags of an outbox row, with each hash turned back into its value: `@post:authorId=1`. */
function readableTags(row): string[] {
  const { table, values = {} } = JSON.parse(row.tags);
  const readable = new Map();
  for (const [selector, all] of Object.entries(values)) {
    for (const hex of all.filter((one) => one !== null)) {
      const value = Buffer.from(hex, 'hex').toString();
      readable.set(
        valueTag(table, selector, value),
        `${tableTag(table)}:${selector}=${fold(value)}`,
      );
    }
  }
  return tagsOfRow(row).map((tag) => readable.get(tag) ?? tag);
}

/** Empties the database, and gives it this schema, Breakwater's tables and these declarations' triggers. */
export async function watchedDatabase(pool, schema, declarations) {
  await pool.query(`RESET ALL; RESET ROLE; DROP SCHEMA IF EXISTS public, other CASCADE;
    CREATE SCHEMA public; CREATE SCHEMA other; GRANT USAGE ON SCHEMA public TO PUBLIC;
    ${POSTGRES_TABLES} ${schema}`);
  await installTriggers(pool, declarations);
  /** Empties the outbox. Gives the sorted tags of each row, without the `covers` tags. */
  const takeOutbox = async () => {
    const { rows } = await pool.query('DELETE FROM public.breakwater_outbox RETURNING *');
    return rows.map((row) =>
      readableTags(row)
        .filter((tag) => !tag.includes(':covers'))
        .toSorted(),
    );
  };
  return {
    takeOutbox,
    recordOf: async (sql, parameters) => {
      await pool.query(sql, parameters);
      return takeOutbox();
    },
  };
}

/** What the boot does, but it throws if a table would not be cached. Gives its warnings, and what turns conditions into tags. */
export async function boot(source, declarations) {
  const tables = new WatchedTables();
  for (const declared of declarations) tables.add(declared);
  const { uncached, warnings } = await tables.readSchema(source);
  for (const { why } of uncached.values()) throw new Error(why);
  return { tables, warnings };
}
