// Drizzle on MySQL. First run `npx breakwater setup users articles`.
import { Injectable, Module } from '@nestjs/common';
import type { Config } from 'drizzle-kit';
import { eq } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/mysql2';
import { int, mysqlTable, text } from 'drizzle-orm/mysql-core';
import { BreakwaterModule, Cacheable } from 'nestjs-breakwater-core';

const url = process.env.DATABASE_URL!;

// This is your drizzle.config.ts.
export default {
  dialect: 'mysql',
  schema: './drizzle-mysql.recipe.ts',
  dbCredentials: { url },
  // Without this line, `drizzle-kit push` drops Breakwater's tables.
  tablesFilter: ['!breakwater_*'],
} satisfies Config;

export const users = mysqlTable('users', {
  id: int().primaryKey(),
  name: text().notNull(),
});

export const articles = mysqlTable('articles', {
  id: int().primaryKey(),
  title: text().notNull(),
  authorId: int('author_id').references(() => users.id),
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
