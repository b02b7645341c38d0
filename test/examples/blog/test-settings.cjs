// Node loads this before the blog, so that the tests can change its settings and not its source.
const { createRequire } = require('node:module');

const requireInBlog = createRequire(`${process.cwd()}/`);
const library = requireInBlog('nestjs-breakwater');
const { BreakwaterModule, CacheService } = library;

/** Longer than any test, so that on a slow machine nothing times out or expires. */
const LONG_MS = 600_000;
const tuning = {
  consistency: 'strong',
  timeoutMs: 60_000,
  ttlMs: LONG_MS,
  localTtlMs: LONG_MS,
  absentTtlMs: LONG_MS,
};

const forRoot = BreakwaterModule.forRoot.bind(BreakwaterModule);
BreakwaterModule.forRoot = (options) =>
  forRoot({
    ...options,
    redis: { ...options.redis, timeoutMs: 10_000 },
    secondDeleteDelayMs: 0,
    originMaxQps: 100_000,
    // Audits and the warming of hot keys send queries that would look like misses.
    auditPerSecond: 0,
    disable: ['hotKeys'],
  });

const isCached = process.env.BLOG_CACHE !== 'off';
requireInBlog.cache[requireInBlog.resolve('nestjs-breakwater')].exports = {
  ...library,
  Cacheable: (options) => (isCached ? library.Cacheable({ ...options, ...tuning }) : () => {}),
};

// The blog has no route for `explain()`.
const { NestFactory } = requireInBlog('@nestjs/core');
const create = NestFactory.create.bind(NestFactory);
NestFactory.create = async (module) => {
  const app = await create(module);
  return app.use('/explain', (_, response) => response.json(app.get(CacheService).explain()));
};
