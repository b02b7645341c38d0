import { EntitySchema } from '@mikro-orm/core';

const entity = (name, texts, relations) =>
  new EntitySchema({
    name,
    tableName: `${name.toLowerCase()}s`,
    properties: {
      id: { type: 'number', primary: true },
      ...Object.fromEntries(texts.map((text) => [text, { type: 'string' }])),
      ...relations,
    },
  });
const author = () => ({ kind: 'm:1', entity: 'User' });

export const entities = [
  entity('User', ['name', 'bio']),
  entity('Tag', ['name', 'about']),
  entity('Comment', ['body'], { author: author(), article: { kind: 'm:1', entity: 'Article' } }),
  entity('Article', ['slug', 'title'], {
    author: author(),
    comments: { kind: '1:m', entity: 'Comment', mappedBy: 'article' },
    tags: {
      kind: 'm:n',
      entity: 'Tag',
      pivotTable: 'article_tags',
      joinColumn: 'article_id',
      inverseJoinColumn: 'tag_id',
    },
  }),
];

export function blogOn(em) {
  const readsBy = (strategy) => {
    const one = (where, populate) => em.findOne('Article', where, { populate, strategy });
    const many = (where, populate, more) =>
      em.find('Article', where, { populate, strategy, ...more });
    return {
      toOne: (id) => one(id, ['author']),
      toMany: (id) => one(id, ['comments']),
      manyToMany: (id) => one(id, ['tags']),
      nested: (id) => one(id, ['author', 'tags', 'comments.author']),
      bySlug: (slug) => one({ slug }, ['author', 'comments']),
      byIds: (ids) => many(ids, ['author', 'tags']),
      byAuthorName: (name) => many({ author: { name } }, ['author']),
      byTagName: (name) => many({ tags: { name } }, ['author'], { limit: 10 }),
      page: (id) =>
        many({ author: id }, ['comments', 'tags'], {
          orderBy: { id: 'desc' },
          offset: 1,
          limit: 2,
        }),
    };
  };
  async function counts(id) {
    const articles = await em.find('Article', { author: id });
    return Promise.all(articles.map(async (one) => [one.title, await one.comments.loadCount()]));
  }
  return { joined: { ...readsBy('joined'), counts }, selectIn: readsBy('select-in') };
}
