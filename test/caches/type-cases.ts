// Never run. `types.spec.ts` compiles it, and each `@ts-expect-error` must meet its error.
import {
  Cacheable,
  type CacheService,
  defineCache,
  keys,
  Locked,
  ThrottleModule,
  type Transaction,
  watch,
} from '../../src/lib/index.js';

declare class Writer {
  id: number;
}
declare class Article {
  id: number;
  slug: string;
  writtenAt: Date;
  writer: Writer;
  publish(): void;
}
declare class Articles {
  bySlugs(slugs: string[]): Promise<Map<string, Article>>;
}
declare const caches: CacheService;
declare const tx: Transaction;
type Same<A, B> = [A, B] extends [B, A] ? true : false;
declare function is<Wanted>(): <Given>(
  given: Given,
  ...same: Same<Given, Wanted> extends true ? [] : [never]
) => void;

const articles = watch(Article, { by: ['slug', 'writer'] });
articles.where({ slug: ['a', 'b'], writer: 7 });
articles.where({ writer: { id: 7 } });
// @ts-expect-error A column that the entity lacks.
watch(Article, { by: ['title'] });
// @ts-expect-error A column that is not declared.
articles.where({ id: 1 });
// @ts-expect-error A value of another type.
articles.where({ slug: 1 });
watch('article_tags', { by: ['tagId'] }).where({ tagId: 1 });

const article = defineCache({
  name: 'article',
  key: keys.text,
  inject: [Articles],
  load: (slugs, repository) => repository.bySlugs(slugs),
  dependsOn: (slug, value) => [articles.where({ slug }), articles.where({ writer: value?.writer })],
});
const slugLength = defineCache({
  name: 'length',
  key: keys.object({ tenant: keys.uuid, id: keys.integer }),
  inject: ['TOKEN'],
  loadOne: async ({ id }, given: Articles) => (await given.bySlugs([id.toFixed()])).get(''),
  serialize: ({ slug }) => slug.length,
  dependsOn: () => [],
});
// @ts-expect-error Two loaders.
defineCache({
  name: 'a',
  key: keys.text,
  load: async () => [],
  loadOne: async () => 1,
  dependsOn: () => [],
});
defineCache({ name: 'a', key: keys.text, loadOne: async () => 1 });
// @ts-expect-error A loader of many keys needs dependsOn.
defineCache({ name: 'a', key: keys.text, load: async () => [] });
// @ts-expect-error No key.
defineCache({ name: 'a', loadOne: async () => 1, dependsOn: () => [] });

export async function reads(): Promise<void> {
  type Json = { id: number; slug: string; writtenAt: string; writer: { id: number } };
  is<Json | undefined>()(await caches.get(article, 'a'));
  is<(number | undefined)[]>()(await caches.getMany(slugLength, [{ tenant: 'a', id: 1 }]));
  is<Date>()(await caches.getOrLoad({ name: 'a', dependsOn: () => [] }, async () => new Date()));
  // @ts-expect-error A key of another type.
  await caches.get(article, 1);
  // @ts-expect-error A key that lacks a part.
  await caches.get(slugLength, { id: 1 });
  tx.invalidate(article, 'a');
  // @ts-expect-error A key of another type.
  tx.invalidate(article, 1);
  tx.updated(articles, { slug: 'a' }, { slug: 'b' });
  // @ts-expect-error A column that the entity lacks.
  tx.inserted(articles, { title: 'a' });
}

declare class Review {
  stars: number;
  readonly id: number;
  article: Promise<Article>;
  writer?: Promise<Writer> | null;
  replies: Review[];
  extra: ReturnType<typeof JSON.parse>;
  deletedAt: null;
}
const ofReviews = { key: keys.integer, loadOne: async () => new Review(), dependsOn: () => [] };
const review = defineCache({ name: 'review', ...ofReviews });

export async function fieldsThatJsonLeavesOut(): Promise<unknown[]> {
  const found = (await caches.get(review, 1))!;
  is<number>()(found.stars);
  is<number>()(found.replies[0]!.id);
  return [
    found.extra.anything,
    found.deletedAt,
    // @ts-expect-error A lazy relation.
    found.article,
    // @ts-expect-error A lazy relation that may be missing.
    found.writer,
  ];
}

export class Service {
  @Cacheable({ dependsOn: ([slug], found) => [articles.where({ slug, writer: found[0]?.writer })] })
  async find(slug: string): Promise<Article[]> {
    return [...(await new Articles().bySlugs([slug])).values()];
  }

  @Cacheable()
  async bare(id: number): Promise<number> {
    return id;
  }

  // @ts-expect-error An argument of another type.
  @Cacheable({ dependsOn: ([id]) => [articles.where({ slug: id })] })
  async byId(id: number): Promise<number> {
    return id;
  }

  // @ts-expect-error A method that is not async.
  @Cacheable({ dependsOn: () => [] })
  now(): number {
    return 1;
  }
}

// A lock's key function gets the HTTP request, unless it names another type.
Locked('article', { key: (request) => request.params.slug });
Locked('article', { key: (payload: Article) => payload.id });
// @ts-expect-error A request has no such field.
Locked('article', { key: (request) => request.slug });
// @ts-expect-error An object is no key.
Locked('article', { key: (payload: Article) => payload.writer });
ThrottleModule.forRoot({ policies: {}, clientOfCall: (payload: Article) => payload.writer.id });
