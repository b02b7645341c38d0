import { and, count, desc, eq, exists, inArray, relations } from 'drizzle-orm';

export function schemaOf(table, integer, text) {
  const id = () => integer().primaryKey();
  const users = table('users', { id: id(), name: text(), bio: text() });
  const tags = table('tags', { id: id(), name: text(), about: text() });
  const articles = table('articles', {
    id: id(),
    slug: text(),
    title: text(),
    authorId: integer('author_id'),
  });
  const comments = table('comments', {
    id: id(),
    body: text(),
    articleId: integer('article_id'),
    authorId: integer('author_id'),
  });
  const links = table('article_tags', {
    articleId: integer('article_id'),
    tagId: integer('tag_id'),
  });
  const by = (column, target) => [target, { fields: [column], references: [target.id] }];
  return {
    users,
    tags,
    articles,
    comments,
    links,
    ofArticles: relations(articles, ({ one, many }) => ({
      author: one(...by(articles.authorId, users)),
      comments: many(comments),
      tags: many(links),
    })),
    ofComments: relations(comments, ({ one }) => ({
      article: one(...by(comments.articleId, articles)),
      author: one(...by(comments.authorId, users)),
    })),
    ofLinks: relations(links, ({ one }) => ({
      article: one(...by(links.articleId, articles)),
      tag: one(...by(links.tagId, tags)),
    })),
  };
}

export function blogOn(db, { users, tags, articles, comments, links }) {
  const one = (where, related) => db.query.articles.findFirst({ where, with: related });
  const many = (where, related, more) =>
    db.query.articles.findMany({ where, with: related, ...more });
  const withTags = { with: { tag: true } };
  const isOwnComment = eq(comments.articleId, articles.id);
  const withAuthor = () =>
    db.select().from(articles).leftJoin(users, eq(users.id, articles.authorId));
  const taggedWith = (name, condition) =>
    db
      .select({ id: links.articleId })
      .from(links)
      .innerJoin(tags, eq(tags.id, links.tagId))
      .where(and(eq(tags.name, name), condition));
  const named = (name) => db.select({ id: users.id }).from(users).where(eq(users.name, name));
  return {
    query: {
      toOne: (id) => one(eq(articles.id, id), { author: true }),
      toMany: (id) => one(eq(articles.id, id), { comments: true }),
      manyToMany: (id) => one(eq(articles.id, id), { tags: withTags }),
      nested: (id) =>
        one(eq(articles.id, id), {
          author: true,
          tags: withTags,
          comments: { with: { author: true }, orderBy: desc(comments.id), limit: 10 },
        }),
      bySlug: (slug) => one(eq(articles.slug, slug), { author: true, comments: true }),
      byIds: (ids) => many(inArray(articles.id, ids), { author: true, tags: withTags }),
      byAuthorName: (name) => many(inArray(articles.authorId, named(name)), { author: true }),
      byTagName: (name) => many(inArray(articles.id, taggedWith(name)), { author: true }),
      page: (id) =>
        many(
          eq(articles.authorId, id),
          { comments: true, tags: withTags },
          { orderBy: desc(articles.id), offset: 1, limit: 2 },
        ),
      counts: (id) =>
        db
          .select({ title: articles.title, comments: db.$count(comments, isOwnComment) })
          .from(articles)
          .where(eq(articles.authorId, id)),
    },
    select: {
      toOne: (id) => withAuthor().where(eq(articles.id, id)),
      toMany: (id) =>
        db.select().from(articles).leftJoin(comments, isOwnComment).where(eq(articles.id, id)),
      byAuthorName: (name) => withAuthor().where(eq(users.name, name)),
      byTagName: (name) =>
        withAuthor().where(exists(taggedWith(name, eq(links.articleId, articles.id)))),
      counts: (id) =>
        db
          .select({ title: articles.title, comments: count(comments.id) })
          .from(articles)
          .leftJoin(comments, isOwnComment)
          .where(eq(articles.authorId, id))
          .groupBy(articles.id),
    },
  };
}
