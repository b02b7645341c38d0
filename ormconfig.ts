// For TypeORM's own CLI, after a build: npx typeorm -d dist/ormconfig.js migration:show
import { existsSync } from 'node:fs';
import { DataSource } from 'typeorm';
import { readDatabaseConfig } from './src/config/index.js';
import { dataSourceOptions } from './src/database/data-source.js';

if (existsSync('.env')) process.loadEnvFile();

export default new DataSource(dataSourceOptions(readDatabaseConfig(process.env)));
