// For TypeORM's own CLI, after a build: npx typeorm -d dist/ormconfig.js migration:show
import { DataSource } from 'typeorm';
import { loadEnvFile } from './src/tools/cli/env-file.js';
import { readDatabaseConfig } from './src/service/config/index.js';
import { dataSourceOptions } from './src/service/database/data-source.js';

loadEnvFile('.env', process.env);

export default new DataSource(dataSourceOptions(readDatabaseConfig(process.env)));
