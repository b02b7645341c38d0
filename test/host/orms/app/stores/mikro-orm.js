import { EntitySchema, RequestContext } from '@mikro-orm/core';
import * as blog from '../blogs/mikro-orm.js';

class Note {}
class Author {}

const columns = () => ({ id: { type: 'number', primary: true }, text: { type: 'string' } });
const entities = [
  new EntitySchema({
    class: Author,
    tableName: 'authors',
    properties: { ...columns(), notes: { kind: '1:m', entity: () => Note, mappedBy: 'author' } },
  }),
  new EntitySchema({
    class: Note,
    tableName: 'notes',
    properties: { ...columns(), author: { kind: 'm:1', entity: () => Author } },
  }),
];

export async function open({ dialect, url, replicaUrl }) {
  const driver = dialect === 'mysql' ? '@mikro-orm/mysql' : '@mikro-orm/postgresql';
  const { MikroORM } = await import(driver);
  const { em } = await MikroORM.init({
    entities: [...entities, ...blog.entities],
    clientUrl: url,
    replicas: [{ clientUrl: replicaUrl }],
    preferReadReplicas: false,
  });
  const find = async (id, options) => (await em.findOneOrFail(Note, id, options)).text;
  const findApart = (id, options) => find(id, { disableIdentityMap: true, ...options });
  const findInOrmCache = (id) => findApart(id, { cache: 600_000 });
  const authorOf = async (id) => (await em.findOneOrFail(Author, id)).text;
  return {
    forRoot: { url },
    // As MikroORM's middleware does for each request.
    inContext: (work) => RequestContext.create(em, work),
    row: (id) => em.findOneOrFail(Note, id),
    find: (id) => find(id),
    findOnReplica: (id) => find(id, { connectionType: 'read' }),
    write: (id, text) => em.nativeUpdate(Note, id, { text }),
    transaction: (work) => em.transactional(work),
    query: (sql) => em.execute(sql),
    blog: blog.blogOn(em),
    reads: {
      findBothWays: async (id) => [await findApart(id), await findInOrmCache(id)],
      withAuthor: async (id) => [await find(id), await authorOf(id)],
      withAuthorApart: async (id) => [await findApart(id), await authorOf(id)],
      async withRelations(id) {
        const note = await em.findOneOrFail(Note, id, { populate: ['author.notes'] });
        return [note.author.notes[0].text, await authorOf(id)];
      },
      entity: (id) => em.findOneOrFail(Note, id),
      ifVisible: async (id) => (await em.findOne(Note, id))?.text ?? null,
    },
    actions: {
      findInOrmCache: ({ id }) => findInOrmCache(id),
      /** As a guard would, the request reads the note first. Then another program changes it. */
      async readAfterGuard({ method, id }, cached) {
        await find(id);
        await em.fork().nativeUpdate(Note, id, { text: 'new' });
        return cached[method](id);
      },
      async readAfterUnsavedChange({ method, id }, cached) {
        // By default, the next query would save the change.
        em.setFlushMode('commit');
        (await em.findOneOrFail(Note, id)).text = 'unsaved';
        return cached[method](id);
      },
      async changeAndFlush({ id, text }, cached) {
        const { text: note } = await cached.entity(id);
        note.text = text;
        await em.flush();
      },
      readWithSchema({ id, schema, inFork }, cached) {
        if (inFork) return RequestContext.create(em, () => cached.ifVisible(id), { schema });
        em.schema = schema;
        return cached.ifVisible(id);
      },
      readWithFilter({ id, author }, cached) {
        em.addFilter('ofAuthor', { author }, [Note]);
        return cached.ifVisible(id);
      },
    },
  };
}
