import { Option } from 'commander';

export interface DatabaseOptions {
  dataSource?: string;
  url?: string;
}

export const dataSourceOption = new Option(
  '-d, --data-source <file>',
  'a built JavaScript file that exports your TypeORM DataSource',
);

export const urlOption = new Option(
  '--url <url>',
  'or the postgres:// or mysql:// URL of your database (default: DATABASE_URL)',
).conflicts('dataSource');
