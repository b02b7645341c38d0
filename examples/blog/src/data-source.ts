import { AddChangeLog1798300000000, CreateBreakwaterTables1766620800000 } from 'nestjs-breakwater'; // +
import { DataSource } from 'typeorm';
import { Article, Comment, Tag, User } from './entities';
import { env } from './env';

const migrationFiles = `${__dirname}/migrations/*.js`;

export const dataSource = new DataSource({
  type: 'mysql',
  url: env('DATABASE_URL'),
  // Without TLS, MySQL 8's first login needs the server's key.
  extra: { allowPublicKeyRetrieval: true },
  entities: [User, Tag, Article, Comment],
  migrationsRun: true,
  migrations: [migrationFiles, CreateBreakwaterTables1766620800000, AddChangeLog1798300000000], // +
});
