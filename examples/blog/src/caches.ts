import { defineCache, keys, watch } from 'nestjs-breakwater'; // +
import { dataSource } from './data-source'; // +
import { Article, Tag, User } from './entities'; // +

export const users = watch(User, { by: ['id', 'name'] }); // +
export const tags = watch(Tag, { by: ['id', 'name'] }); // +
export const articles = watch(Article, { by: ['id', 'slug', 'authorId'], exactCascades: true }); // +
export const tagging = watch('article_tags', { by: ['article_id', 'tag_id'], exactCascades: true }); // +

export const articleCache = defineCache({ // +
  name: 'article', // +
  key: keys.text, // +
  loadOne: (slug) => dataSource.manager.findOneBy(Article, { slug }), // +
  dependsOn: (slug, article) => [ // +
    articles.where({ slug }), // +
    users.where({ id: article?.authorId }), // +
    tagging.where({ article_id: article?.id }), // +
    tags.where({ id: article?.tags.map((tag) => tag.id) }), // +
  ], // +
}); // +
