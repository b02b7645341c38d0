import { DataSource, EntitySchema } from 'typeorm';
import { blogOn, entities } from '../blogs/typeorm.js';

export const Note = new EntitySchema({
  name: 'notes',
  columns: { id: { type: 'int', primary: true }, text: { type: 'varchar' } },
});

/** Like TypeORM's cache on Redis, it answers with no statement. */
function mapCache() {
  const results = new Map();
  const nothing = async () => undefined;
  const provider = () => ({
    connect: nothing,
    disconnect: nothing,
    getFromCache: async ({ query }) => results.get(query),
    storeInCache: async (entry) => void results.set(entry.query, entry),
    isExpired: () => false,
  });
  return { provider };
}

export async function open({ dialect, url, replicaUrl }) {
  const connect = (options) =>
    new DataSource({ type: dialect, entities: [Note, ...entities], ...options }).initialize();
  const dataSource = await connect({ url, cache: mapCache() });
  const replicated = await connect({
    replication: { master: { url }, slaves: [{ url: replicaUrl }] },
  });
  const find = async (id, manager = dataSource.manager) =>
    (await manager.findOneByOrFail(Note, { id })).text;
  const findInOrmCache = async (id, from = dataSource) =>
    (await from.manager.findOne(Note, { where: { id }, cache: true })).text;
  const second = await connect({ url, cache: mapCache() });
  return {
    forRoot: { dataSource },
    row: (id) => dataSource.manager.findOneBy(Note, { id }),
    find,
    findOnReplica: (id) => find(id, replicated.manager),
    write: async (id, text, manager = dataSource.manager) => {
      await manager.update(Note, id, { text });
    },
    transaction: (work) => dataSource.transaction(work),
    query: (sql) => dataSource.query(sql),
    blog: blogOn(dataSource),
    reads: {
      findBothWays: async (id) => [await find(id), await findInOrmCache(id)],
      findBothWaysOnSecond: async (id) => [await find(id), await findInOrmCache(id, second)],
    },
    actions: {
      findInOrmCache: ({ id }) => findInOrmCache(id),
      findInSecondCache: ({ id }) => findInOrmCache(id, second),
    },
  };
}
