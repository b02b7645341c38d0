// Drizzle on PostgreSQL. First run `npx breakwater setup users articles`.
import { Injectable, Module } from '@nestjs/common';
import type { Config } from 'drizzle-kit';
import { eq } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { bigint, integer, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { BreakwaterModule, Cacheable } from 'nestjs-breakwater-core';

const url = process.env.DATABASE_URL!;

// This is your drizzle.config.ts.
export default {
  dialect: 'postgresql',
  schema: './drizzle-postgres.recipe.ts',
  dbCredentials: { url },
  // Without this line, `drizzle-kit push` drops Breakwater's tables.
  tablesFilter: ['!breakwater_!(outbox)'],
} satisfies Config;

// `push` tries to drop the sequence of a table that the filter hides, and stops there. So the one
// table of Breakwater's that has a sequence is part of your schema.
export const breakwaterOutbox = pgTable('breakwater_outbox', {
  id: bigint({ mode: 'bigint' }).primaryKey().generatedByDefaultAsIdentity(),
  created_at: timestamp({ precision: 3, withTimezone: true }).notNull(),
  changes: text().notNull(),
  tags: text(),
});

export const users = pgTable('users', {
  id: integer().primaryKey(),
  name: text().notNull(),
});

export const articles = pgTable('articles', {
  id: integer().primaryKey(),
  title: text().notNull(),
  authorId: integer('author_id').references(() => users.id),
});

const db = drizzle(url);

@Injectable()
export class ArticlesService {
  @Cacheable()
  async find(id: number) {
    const [article] = await db
      .select({ title: articles.title, author: users.name })
      .from(articles)
      .innerJoin(users, eq(users.id, articles.authorId))
      .where(eq(articles.id, id));
    return article;
  }
}

@Module({ imports: [BreakwaterModule.forRoot({ url })], providers: [ArticlesService] })
export class AppModule {}
