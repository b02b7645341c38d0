import { EntitySchema, In } from 'typeorm';

const entity = (name, texts, relations) =>
  new EntitySchema({
    name,
    columns: {
      id: { type: 'int', primary: true },
      ...Object.fromEntries(texts.map((text) => [text, { type: 'varchar' }])),
    },
    relations,
  });
const toOne = (target, name) => ({ type: 'many-to-one', target, joinColumn: { name } });

export const entities = [
  entity('users', ['name', 'bio']),
  entity('tags', ['name', 'about']),
  entity('comments', ['body'], {
    article: toOne('articles', 'article_id'),
    author: toOne('users', 'author_id'),
  }),
  entity('articles', ['slug', 'title'], {
    author: toOne('users', 'author_id'),
    comments: { type: 'one-to-many', target: 'comments', inverseSide: 'article' },
    tags: {
      type: 'many-to-many',
      target: 'tags',
      joinTable: {
        name: 'article_tags',
        joinColumn: { name: 'article_id' },
        inverseJoinColumn: { name: 'tag_id' },
      },
    },
  }),
];

export function blogOn(dataSource) {
  const articles = dataSource.getRepository('articles');
  const readsBy = (relationLoadStrategy) => {
    const one = (where, relations) => articles.findOne({ where, relations, relationLoadStrategy });
    const many = (where, relations, more) =>
      articles.find({ where, relations, relationLoadStrategy, ...more });
    return {
      toOne: (id) => one({ id }, { author: true }),
      toMany: (id) => one({ id }, { comments: true }),
      manyToMany: (id) => one({ id }, { tags: true }),
      nested: (id) => one({ id }, { author: true, tags: true, comments: { author: true } }),
      bySlug: (slug) => one({ slug }, { author: true, comments: true }),
      byIds: (ids) => many({ id: In(ids) }, { author: true, tags: true }),
      byAuthorName: (name) => many({ author: { name } }, { author: true }),
      byTagName: (name) => many({ tags: { name } }, { author: true }),
      page: (id) =>
        many(
          { author: { id } },
          { comments: true, tags: true },
          { order: { id: 'DESC' }, skip: 1, take: 2 },
        ),
    };
  };
  const counts = (id) =>
    articles
      .createQueryBuilder('article')
      .leftJoin('article.comments', 'comment')
      .select(['article.id', 'article.title'])
      .addSelect('COUNT(comment.id)', 'comments')
      .where('article.author = :id', { id })
      .groupBy('article.id')
      .getRawMany();
  return { join: { ...readsBy('join'), counts }, query: readsBy('query') };
}
