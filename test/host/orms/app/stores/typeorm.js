import { DataSource, EntitySchema } from 'typeorm';

export const Note = new EntitySchema({
  name: 'notes',
  columns: { id: { type: 'int', primary: true }, text: { type: 'varchar' } },
});

export async function open({ dialect, url, replicaUrl }) {
  const connect = (options) =>
    new DataSource({ type: dialect, entities: [Note], ...options }).initialize();
  const dataSource = await connect({ url });
  const replicated = await connect({
    replication: { master: { url }, slaves: [{ url: replicaUrl }] },
  });
  const find = async (id, manager = dataSource.manager) =>
    (await manager.findOneByOrFail(Note, { id })).text;
  return {
    forRoot: { dataSource },
    find,
    findOnReplica: (id) => find(id, replicated.manager),
    write: async (id, text, manager = dataSource.manager) => {
      await manager.update(Note, id, { text });
    },
    transaction: (work) => dataSource.transaction(work),
    query: (sql) => dataSource.query(sql),
  };
}
