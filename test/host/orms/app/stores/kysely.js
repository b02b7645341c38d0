import DataLoader from 'dataloader';
import { Kysely, MysqlDialect, PostgresDialect, sql } from 'kysely';
import { blogOn } from '../blogs/kysely.js';

export async function open({ dialect, url, replicaUrl }) {
  const { default: driver } = await import(dialect === 'mysql' ? 'mysql2' : 'pg');
  function connect(to) {
    const pool =
      dialect === 'mysql' ? driver.createPool(to) : new driver.Pool({ connectionString: to });
    // Without a listener, pg ends the process when a connection is lost.
    pool.on('error', () => undefined);
    pool.on('connect', (client) => client.on('error', () => undefined));
    const Dialect = dialect === 'mysql' ? MysqlDialect : PostgresDialect;
    return [new Kysely({ dialect: new Dialect({ pool }) }), pool];
  }
  const [db, pool] = connect(url);
  const [replica] = connect(replicaUrl);
  const row = (id, from = db) =>
    from.selectFrom('notes').selectAll().where('id', '=', id).executeTakeFirst();
  const find = async (id, from) => (await row(id, from)).text;

  const memo = new Map();
  const newLoader = () =>
    new DataLoader(async (ids) => {
      const rows = await db.selectFrom('authors').selectAll().where('id', 'in', ids).execute();
      return ids.map((id) => rows.find((author) => author.id === id).text);
    });
  const authors = newLoader();
  return {
    forRoot: { pool },
    row,
    find,
    findOnReplica: (id) => find(id, replica),
    async write(id, text, to = db) {
      await to.updateTable('notes').set({ text }).where('id', '=', id).execute();
    },
    transaction: (work) => db.transaction().execute(work),
    query: (text) => sql.raw(text).execute(db),
    blog: await blogOn(db, dialect),
    reads: {
      fromMemo: async (id) => memo.get(id),
      fromLoader: (id) => authors.load(id),
      withSharedLoader: async (id) => [await find(id), await authors.load(id)],
      withOwnLoader: async (id) => [await find(id), await newLoader().load(id)],
    },
    actions: {
      async remember({ id }) {
        memo.set(id, await find(id));
        await authors.clear(id).load(id);
      },
    },
  };
}
