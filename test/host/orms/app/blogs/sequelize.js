import { col, DataTypes, fn } from 'sequelize';

export function blogOn(sequelize) {
  const define = (name, ...texts) =>
    sequelize.define(name, Object.fromEntries(texts.map((text) => [text, DataTypes.STRING])), {
      timestamps: false,
      underscored: true,
    });
  const User = define('user', 'name', 'bio');
  const Tag = define('tag', 'name', 'about');
  const Article = define('article', 'slug', 'title');
  const Comment = define('comment', 'body');
  Article.belongsTo(User, { as: 'author' });
  Comment.belongsTo(User, { as: 'author' });
  Article.hasMany(Comment);
  Article.belongsToMany(Tag, { through: 'article_tags', timestamps: false });

  const one = (where, include) => Article.findOne({ where, include });
  const many = (where, include, more) => Article.findAll({ where, include, ...more });
  const readsWithComments = (separate) => {
    const comments = (include = []) => ({ model: Comment, separate, include });
    return {
      toMany: (id) => one({ id }, [comments()]),
      nested: (id) => one({ id }, ['author', 'tags', comments(['author'])]),
      bySlug: (slug) => one({ slug }, ['author', comments()]),
      page: (authorId) =>
        many({ authorId }, [comments(), 'tags'], { order: [['id', 'DESC']], offset: 1, limit: 2 }),
    };
  };
  return {
    join: {
      ...readsWithComments(false),
      toOne: (id) => Article.findByPk(id, { include: ['author'] }),
      manyToMany: (id) => one({ id }, ['tags']),
      byIds: (id) => many({ id }, ['author', 'tags']),
      byAuthorName: (name) => many({}, [{ association: 'author', where: { name } }]),
      // With a limit, Sequelize moves the filter into a subquery.
      byTagName: (name) => many({}, ['author', { model: Tag, where: { name } }], { limit: 10 }),
      counts: (authorId) =>
        many({ authorId }, [{ model: Comment, attributes: [] }], {
          attributes: ['id', 'title', [fn('COUNT', col('comments.id')), 'count']],
          group: ['article.id'],
        }),
    },
    separate: readsWithComments(true),
  };
}
