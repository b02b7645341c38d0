import { AddChangeLog1798300000000, CreateBreakwaterTables1766620800000 } from 'nestjs-breakwater'; // +
import { DataSource } from 'typeorm';
import { Article } from './article.entity';
import { CreateArticles1700000000000 } from './create-articles.migration';
import { env } from './env';

export const dataSource = new DataSource({
  type: 'mysql',
  url: env('DATABASE_URL'),
  // Without TLS, MySQL 8's first login needs the server's key.
  extra: { allowPublicKeyRetrieval: true },
  entities: [Article],
  migrationsRun: true,
  migrations: [
    CreateArticles1700000000000,
    CreateBreakwaterTables1766620800000, // +
    AddChangeLog1798300000000, // +
  ],
});
