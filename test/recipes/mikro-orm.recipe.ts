// MikroORM on PostgreSQL. On MySQL, only the driver's package differs.
// First run `npx breakwater setup users articles`.
import { Entity, ManyToOne, PrimaryKey, Property } from '@mikro-orm/core';
import { defineConfig, MikroORM } from '@mikro-orm/postgresql';
import { Injectable, Module } from '@nestjs/common';
import { BreakwaterModule, Cacheable } from 'nestjs-breakwater-core';

const url = process.env.DATABASE_URL!;

@Entity({ tableName: 'users' })
export class User {
  @PrimaryKey() id!: number;
  @Property() name!: string;
}

@Entity({ tableName: 'articles' })
export class Article {
  @PrimaryKey() id!: number;
  @Property() title!: string;
  @ManyToOne(() => User) author!: User;
}

// This is your mikro-orm.config.ts.
const config = defineConfig({
  clientUrl: url,
  entities: [User, Article],
  // Without this line, `mikro-orm schema:update` drops Breakwater's tables.
  // From MikroORM 7.1, add `ignoreTriggers: true` and `ignoreRoutines: true`, for its triggers.
  schemaGenerator: { skipTables: [/^breakwater_/] },
});
export default config;

@Injectable()
export class ArticlesService {
  constructor(private readonly orm: MikroORM) {}

  // A value is not stored if it holds an entity, or comes from one that the request read earlier.
  // So the method reads through a fork, and returns plain data.
  @Cacheable()
  async find(id: number) {
    const article = await this.orm.em.fork().findOne(Article, id, { populate: ['author'] });
    return article && { title: article.title, author: article.author.name };
  }
}

@Module({
  imports: [BreakwaterModule.forRoot({ url })],
  providers: [ArticlesService, { provide: MikroORM, useFactory: () => MikroORM.init(config) }],
})
export class AppModule {}
