export async function blogOn(db, dialect) {
  const { jsonArrayFrom, jsonObjectFrom } = await import(`kysely/helpers/${dialect}`);
  const authorOf = (table) => (eb) =>
    jsonObjectFrom(
      eb
        .selectFrom('users')
        .select(['users.name', 'users.bio'])
        .whereRef('users.id', '=', `${table}.author_id`),
    ).as('author');
  const commentsIn = (eb) =>
    eb.selectFrom('comments').whereRef('comments.article_id', '=', 'articles.id');
  const tagsIn = (eb) =>
    eb
      .selectFrom('article_tags')
      .innerJoin('tags', 'tags.id', 'article_tags.tag_id')
      .whereRef('article_tags.article_id', '=', 'articles.id')
      .select(['tags.name', 'tags.about']);

  const author = authorOf('articles');
  const tags = (eb) => jsonArrayFrom(tagsIn(eb)).as('tags');
  const commentsWith = (more) => (eb) =>
    jsonArrayFrom(commentsIn(eb).select(['comments.body', ...more])).as('comments');
  const comments = commentsWith([]);
  const articles = (...related) => db.selectFrom('articles').selectAll('articles').select(related);
  const one = (id, ...related) =>
    articles(...related)
      .where('id', '=', id)
      .executeTakeFirst();
  return {
    json: {
      toOne: (id) => one(id, author),
      toMany: (id) => one(id, comments),
      manyToMany: (id) => one(id, tags),
      nested: (id) => one(id, author, tags, commentsWith([authorOf('comments')])),
      bySlug: (slug) => articles(author, comments).where('slug', '=', slug).executeTakeFirst(),
      byIds: (ids) => articles(author, tags).where('id', 'in', ids).execute(),
      byAuthorName: (name) =>
        articles('bio')
          .innerJoin('users', 'users.id', 'author_id')
          .where('name', '=', name)
          .execute(),
      byTagName: (name) =>
        articles(author)
          .where((eb) => eb.exists(tagsIn(eb).where('tags.name', '=', name)))
          .execute(),
      page: (id) =>
        articles(comments, tags)
          .where('author_id', '=', id)
          .orderBy('id', 'desc')
          .limit(2)
          .offset(1)
          .execute(),
      counts: (id) =>
        articles((eb) => commentsIn(eb).select(eb.fn.countAll().as('count')).as('comments'))
          .where('author_id', '=', id)
          .execute(),
    },
  };
}
