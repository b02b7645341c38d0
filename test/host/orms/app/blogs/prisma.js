/** `joining` is a client with the preview feature relationJoins, which sends one statement for a read. */
export function blogOn(prisma, joining) {
  return { query: readsBy(prisma.article), join: readsBy(joining.article) };
}

function readsBy(articles) {
  const one = (where, include) => articles.findUnique({ where, include });
  const many = (where, include, more) => articles.findMany({ where, include, ...more });
  const tags = { include: { tag: true } };
  return {
    toOne: (id) => one({ id }, { author: true }),
    toMany: (id) => one({ id }, { comments: true }),
    manyToMany: (id) => one({ id }, { tags }),
    nested: (id) => one({ id }, { author: true, tags, comments: { include: { author: true } } }),
    bySlug: (slug) => one({ slug }, { author: true, comments: true }),
    byIds: (ids) => many({ id: { in: ids } }, { author: true, tags }),
    byAuthorName: (name) => many({ author: { name } }, { author: true }),
    byTagName: (name) => many({ tags: { some: { tag: { name } } } }, { author: true }),
    page: (authorId) =>
      many({ authorId }, { comments: true, tags }, { orderBy: { id: 'desc' }, skip: 1, take: 2 }),
    counts: (authorId) => many({ authorId }, { _count: { select: { comments: true } } }),
  };
}
