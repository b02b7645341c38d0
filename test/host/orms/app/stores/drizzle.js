import { eq, sql } from 'drizzle-orm';
import { Cache } from 'drizzle-orm/cache/core';
import { blogOn, schemaOf } from '../blogs/drizzle.js';

/** Drizzle ships a cache only for one vendor's Redis. This is the least that its interface asks for. */
class MapCache extends Cache {
  results = new Map();
  strategy = () => 'explicit';
  get = async (key) => this.results.get(key);
  put = async (key, result) => void this.results.set(key, result);
  onMutate = async () => this.results.clear();
}

export async function open({ dialect, url, replicaUrl }) {
  const isMysql = dialect === 'mysql';
  const { drizzle } = await import(isMysql ? 'drizzle-orm/mysql2' : 'drizzle-orm/node-postgres');
  const core = await import(isMysql ? 'drizzle-orm/mysql-core' : 'drizzle-orm/pg-core');
  const [table, integer] = isMysql ? [core.mysqlTable, core.int] : [core.pgTable, core.integer];
  const notes = table('notes', { id: integer().primaryKey(), text: core.text() });

  const schema = schemaOf(table, integer, core.text);
  const db = drizzle(url, { cache: new MapCache(), schema, mode: 'default' });
  // Without a listener, pg ends the process when an idle connection is lost.
  db.$client.on('error', () => undefined);
  const replicated = core.withReplicas(db, [drizzle(replicaUrl)]);
  const select = (id, from) => from.select().from(notes).where(eq(notes.id, id));
  const find = async (id, from = db) => (await select(id, from))[0].text;
  const findInOrmCache = async (id) => (await select(id, db).$withCache())[0].text;
  return {
    forRoot: { url },
    row: async (id) => (await select(id, db))[0],
    find,
    findOnReplica: (id) => find(id, replicated),
    write: async (id, text, to = db) => {
      await to.update(notes).set({ text }).where(eq(notes.id, id));
    },
    transaction: (work) => db.transaction(work),
    query: async (text) => db.execute(sql.raw(text)),
    blog: blogOn(db, schema),
    reads: { findBothWays: async (id) => [await find(id), await findInOrmCache(id)] },
    actions: { findInOrmCache: ({ id }) => findInOrmCache(id) },
  };
}
