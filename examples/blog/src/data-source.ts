import { DataSource } from 'typeorm';
import { Article, Comment, Tag, User } from './entities';
import { env } from './env';

export const dataSource = new DataSource({
  type: 'mysql',
  url: env('DATABASE_URL'),
  // Without TLS, MySQL 8's first login needs the server's key.
  extra: { allowPublicKeyRetrieval: true },
  entities: [User, Tag, Article, Comment],
  migrationsRun: true,
  migrations: [`${__dirname}/migrations/*.js`],
});
